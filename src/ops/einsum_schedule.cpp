#include "ops/einsum_schedule.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "ops/einsum_pair.h"

namespace raddle::ops {
namespace {

/// What a processor does in the time that it takes to write an element, and to read it again.
constexpr double flops_per_element = 48;

/// Puts the steps of one group after another into a schedule.
class Sequencer {
 public:
  Sequencer(const Network& network, const std::vector<std::int64_t>& extents)
      : extents_(extents), uses_(extents.size()) {
    for (const std::vector<int>& axes : network.axes) schedule.legs.push_back(legs_of(axes));
    for (const int index : legs_of(network.output_axes)) ++uses_[index];
    for (const Legs& legs : schedule.legs) count(legs, 1);
    for (Legs& legs : schedule.legs) std::erase_if(legs, [&](int index) { return uses_[index] == 1; });
  }

  /// Returns the number of their product.
  int add_group(std::vector<int> tensors, const StepCost& cost, double effort) {
    for (const auto [a, b] : find_order(problem_of(tensors, cost), effort))
      tensors.push_back(add_step(tensors[a], tensors[b]));
    return tensors.back();
  }

  Schedule schedule;

 private:
  void count(const Legs& legs, int change) {
    for (const int index : legs) uses_[index] += change;
  }

  /// Numbers the indices anew, in the order in which they appear.
  OrderProblem problem_of(const std::vector<int>& tensors, const StepCost& cost) {
    OrderProblem problem{.cost = cost};
    std::unordered_map<int, int> numbers;
    for (const int tensor : tensors) count(schedule.legs[tensor], -1);
    for (const int tensor : tensors) {
      std::vector<int> own;
      for (const int index : schedule.legs[tensor]) {
        const auto [entry, is_new] = numbers.try_emplace(index, numbers.size());
        own.push_back(entry->second);
        if (is_new) problem.extents.push_back(static_cast<double>(extents_[index]));
        if (is_new && uses_[index] > 0) problem.output.push_back(entry->second);
      }
      problem.tensors.push_back(legs_of(std::move(own)));
    }
    for (const int tensor : tensors) count(schedule.legs[tensor], 1);
    return problem;
  }

  int add_step(int a, int b) {
    for (const int tensor : {a, b}) count(schedule.legs[tensor], -1);
    Legs kept = united(schedule.legs[a], schedule.legs[b]);
    std::erase_if(kept, [&](int index) { return uses_[index] == 0; });
    count(kept, 1);
    schedule.legs.push_back(std::move(kept));
    schedule.steps.push_back({{a, b}});
    return static_cast<int>(schedule.legs.size()) - 1;
  }

  const std::vector<std::int64_t>& extents_;
  std::vector<int> uses_;  ///< By the tensors that are left, and by the output.
};

Schedule sequence(const Network& network, const Groups& groups, const std::vector<std::int64_t>& extents,
                  const StepCost& cost, double effort) {
  Sequencer sequencer(network, extents);
  std::vector<int> tensors(network.operands());
  std::iota(tensors.begin(), tensors.end(), 0);
  for (std::vector<int> group : groups) {
    for (int& member : group) member = tensors[member];
    tensors.push_back(sequencer.add_group(std::move(group), cost, effort));
  }
  return std::move(sequencer.schedule);
}

/// Halves indices until a schedule fits. Sizes count elements.
class Slicer {
 public:
  Slicer(const Network& network, Schedule schedule, DType dtype, Device device, double limit_bytes)
      : network_(network),
        schedule_(std::move(schedule)),
        dtype_(dtype),
        device_(device),
        limit_(limit_bytes / size_of(dtype)),
        largest_(static_cast<double>(runtime::Backend::of(device).capabilities().max_buffer_bytes) /
                 size_of(dtype)),
        output_(legs_of(network.output_axes)) {
    schedule_.chunks = network.extents;
  }

  std::optional<Schedule> run() {
    constexpr double most_slices = 0x1p62;
    for (measure(); is_over_; measure()) {
      const int index = choose_index();
      if (index < 0 || schedule_.slices > most_slices / 2) return {};
      const std::int64_t extent = network_.extents[index];
      schedule_.chunks[index] = ceil_div(extent, ceil_div(extent, ceil_div(schedule_.chunks[index], 2)));
    }
    return std::move(schedule_);
  }

 private:
  double size_of_slice(const Legs& legs) const {
    double size = 1;
    for (const int index : legs) size *= static_cast<double>(schedule_.chunks[index]);
    return size;
  }

  /// An operand takes memory only if it first sums some indices by itself.
  double held_by(int tensor) const {
    const bool is_given =
        tensor < network_.operands() && legs_of(network_.axes[tensor]) == schedule_.legs[tensor];
    return is_given ? 0 : size_of_slice(schedule_.legs[tensor]);
  }

  PairSizes sizes_of(const Legs& a, const Legs& b, const Legs& kept) const {
    PairSizes sizes;
    for (const int index : united(a, b)) {
      const auto is_in = [index](const Legs& legs) { return std::ranges::binary_search(legs, index); };
      (!is_in(kept) ? sizes.k
       : !is_in(b)  ? sizes.m
       : !is_in(a)  ? sizes.n
                    : sizes.batch) *= static_cast<double>(schedule_.chunks[index]);
    }
    return sizes;
  }

  /// What is held while the steps run: the sum of the slices so far, and the result that it is a part of.
  double measure_slices() {
    bool cuts_sum = false;
    bool cuts_output = output_.size() + std::ranges::count(network_.output_axes, Network::no_index) <
                       network_.output_axes.size();
    schedule_.slices = 1;
    for (int index = 0; index < std::ssize(network_.extents); ++index) {
      if (schedule_.chunks[index] == network_.extents[index]) continue;
      schedule_.slices *= static_cast<double>(ceil_div(network_.extents[index], schedule_.chunks[index]));
      (std::ranges::binary_search(output_, index) ? cuts_output : cuts_sum) = true;
    }
    return (cuts_sum ? size_of_slice(output_) : 0) +
           (cuts_output ? static_cast<double>(element_count(network_.output_shape)) : 0);
  }

  void measure() {
    double held = measure_slices();
    double peak = held + held_by(static_cast<int>(schedule_.legs.size()) - 1);
    double worst = peak / limit_;
    double flops = 0;
    tightest_ = std::ssize(schedule_.steps) - 1;
    for (int operand = 0; operand < network_.operands(); ++operand)
      flops += held_by(operand) > 0 ? size_of_slice(legs_of(network_.axes[operand])) : 0;
    for (int number = 0; number < std::ssize(schedule_.steps); ++number) {
      Schedule::Step& step = schedule_.steps[number];
      const auto [a, b] = step.tensors;
      const PairSizes sizes =
          sizes_of(schedule_.legs[a], schedule_.legs[b], schedule_.legs[network_.operands() + number]);
      step.size = sizes.batch * sizes.m * sizes.n;
      step.flops = StepCost()(step.size * sizes.k, step.size);
      flops += step.flops;
      for (const int tensor : step.tensors) held += tensor < network_.operands() ? held_by(tensor) : 0;
      held += step.size;
      const double workspace = pair_workspace(sizes, dtype_, device_);
      step.has_room = held + workspace <= limit_ && workspace <= largest_;
      peak = std::max(peak, held + (step.has_room ? workspace : 0));
      if (const double share = std::max(held / limit_, step.size / largest_); share > worst) {
        worst = share;
        tightest_ = number;
      }
      held -= held_by(a) + held_by(b);
    }
    is_over_ = !(worst <= 1);
    schedule_.flops = flops * schedule_.slices;
    schedule_.peak_bytes = peak * size_of(dtype_);
  }

  /// Of the indices that take memory in the tightest step, the one that shrinks the large tensors most for
  /// the work that it repeats. -1 if there is none.
  int choose_index() const {
    const int operands = network_.operands();
    std::vector<double> bulk(network_.extents.size());
    std::vector<double> work(bulk.size());
    std::vector<bool> is_held(bulk.size());
    double all_work = 0;
    double largest = 1;
    for (const Schedule::Step& step : schedule_.steps) largest = std::max(largest, step.size);
    const auto hold = [&](const Legs& legs) {
      for (const int index : legs) is_held[index] = true;
    };
    hold(schedule_.legs[operands + tightest_]);
    for (int number = 0; number < std::ssize(schedule_.steps); ++number) {
      const Schedule::Step& step = schedule_.steps[number];
      all_work += step.flops;
      for (const int index : united(schedule_.legs[step.tensors[0]], schedule_.legs[step.tensors[1]]))
        work[index] += step.flops;
      for (const int index : schedule_.legs[operands + number])
        bulk[index] += std::pow(step.size / largest, 2);
      for (const int tensor : step.tensors) {
        const bool is_live =
            tensor < operands ? number == tightest_ : tensor - operands < tightest_ && number >= tightest_;
        if (is_live && held_by(tensor) > 0) hold(schedule_.legs[tensor]);
      }
    }
    int best = -1;
    const auto merit = [&](int index) {
      return bulk[index] / (1.02 - work[index] / std::max(all_work, 1.0));
    };
    for (int index = 0; index < std::ssize(bulk); ++index) {
      if (is_held[index] && schedule_.chunks[index] > 1 && (best < 0 || merit(index) > merit(best)))
        best = index;
    }
    return best;
  }

  const Network& network_;
  Schedule schedule_;
  DType dtype_;
  Device device_;
  double limit_;
  double largest_;  ///< That one buffer holds.
  Legs output_;
  bool is_over_ = false;
  std::ptrdiff_t tightest_ = -1;
};

}  // namespace

Schedule make_schedule(const Network& network, const Groups& groups, DType dtype, Device device,
                       const EinsumPlanOptions& options) {
  const std::int64_t memory = device.info().memory_bytes;
  const std::int64_t limit = options.memory_limit.value_or(memory > 0 ? memory / 4 * 3 : INT64_MAX / 2);
  const auto result_bytes = static_cast<double>(element_count(network.output_shape)) * size_of(dtype);
  const auto sliced = [&](Schedule schedule) {
    return Slicer(network, std::move(schedule), dtype, device, static_cast<double>(limit)).run();
  };
  StepCost cost{.per_element = options.minimize == EinsumGoal::time ? flops_per_element : 0};
  std::optional<Schedule> best;
  if (result_bytes <= static_cast<double>(limit) || network.operands() == 1)
    best = sliced(sequence(network, groups, network.extents, cost, options.effort));
  if (!best) {
    fail<MemoryError>("einsum: no slicing fits in {} bytes. The result alone, of shape {}, takes {:.0f}.",
                      limit, network.output_shape, result_bytes);
  }
  // The best order for the slices is another one.
  const bool has_choice = std::ranges::any_of(groups, [](const auto& group) { return group.size() > 2; });
  for (int round = 0; round < 2 && has_choice && best->slices > 1 && options.effort > 0; ++round) {
    cost.largest_size = std::ranges::max(best->steps, {}, &Schedule::Step::size).size;
    std::optional<Schedule> other =
        sliced(sequence(network, groups, round == 0 ? network.extents : best->chunks, cost, options.effort));
    if (other && other->flops < best->flops) best = std::move(other);
  }
  return *std::move(best);
}

EinsumPath path_of(const Schedule& schedule) {
  if (schedule.steps.empty()) return {{0}};
  std::vector<int> list(schedule.legs.size());
  std::iota(list.begin(), list.end(), 0);
  EinsumPath path;
  for (const Schedule::Step& step : schedule.steps) {
    const auto position = [&](int tensor) { return std::ranges::lower_bound(list, tensor) - list.begin(); };
    const auto [low, high] = std::minmax({position(step.tensors[0]), position(step.tensors[1])});
    list.erase(list.begin() + high);
    list.erase(list.begin() + low);
    path.push_back({low, high});
  }
  return path;
}

}  // namespace raddle::ops
