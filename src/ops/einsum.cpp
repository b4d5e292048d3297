#include "raddle/einsum.h"

#include <algorithm>
#include <bit>
#include <list>
#include <mutex>
#include <numeric>

#include "ops/einsum_run.h"
#include "ops/pointwise.h"

namespace raddle {
namespace {

using ops::OperationScope;
using ops::Schedule;

Digest key_of(const Subscripts& subscripts, const std::vector<Shape>& shapes, DType dtype, Device device,
              const EinsumPlanOptions& options) {
  const runtime::Backend& backend = runtime::Backend::of(device);
  std::vector<std::int64_t> words = {static_cast<int>(dtype),
                                     backend.id(),
                                     backend.capabilities().compute_units,
                                     options.memory_limit.value_or(0),
                                     static_cast<int>(options.minimize),
                                     std::bit_cast<std::int64_t>(options.effort),
                                     options.path.has_value(),
                                     SubscriptsAccess::output(subscripts).has_value()};
  const auto add = [&](const auto& list) {
    words.push_back(std::ssize(list));
    words.insert(words.end(), list.begin(), list.end());
  };
  const auto add_all = [&](const auto& lists) {
    words.push_back(std::ssize(lists));
    for (const auto& list : lists) add(list);
  };
  add_all(SubscriptsAccess::inputs(subscripts));
  add_all(SubscriptsAccess::groups(subscripts));
  add_all(shapes);
  if (SubscriptsAccess::output(subscripts)) add(*SubscriptsAccess::output(subscripts));
  if (options.path) add_all(*options.path);
  return digest_of(words.data(), words.size() * sizeof(std::int64_t));
}

/// The most recently used.
template <typename Plan>
class PlanCache {
 public:
  std::shared_ptr<const Plan> find(const Digest& key) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(entries_, key, &Entry::first);
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return found->second;
  }

  void keep(const Digest& key, std::shared_ptr<const Plan> plan) {
    constexpr std::size_t most_plans = 512;
    const std::lock_guard lock(mutex_);
    entries_.emplace_front(key, std::move(plan));
    if (entries_.size() > most_plans) entries_.pop_back();
  }

 private:
  using Entry = std::pair<Digest, std::shared_ptr<const Plan>>;

  std::mutex mutex_;
  std::list<Entry> entries_;
};

/// A number never widens a tensor, but it can make integers floats, and floats complex.
DType beside(DType dtype, const std::optional<Scalar>& number) {
  if (!number || is_complex(dtype)) return dtype;
  if (number->kind() == DTypeKind::complex) return complex_dtype_of(dtype);
  if (number->kind() == DTypeKind::floating) return ops::floating_dtype(dtype);
  return dtype == bool_ ? ops::default_dtype(*number) : dtype;
}

DType dtype_of_result(const std::vector<Tensor>& operands, const EinsumOptions& options) {
  if (operands.empty()) fail<ValueError>("einsum: needs at least one operand.");
  DType dtype = operands[0].dtype();
  for (const Tensor& operand : operands) dtype = result_type(dtype, operand.dtype());
  if (options.addend.defined()) dtype = result_type(dtype, options.addend.dtype());
  return beside(beside(dtype, options.alpha), options.beta);
}

void check_options(const EinsumOptions& options, DType dtype, const Shape& shape) {
  if (options.semiring != Semiring::plus_times && is_complex(dtype))
    fail<TypeError>("einsum: {} has no order, so only the semiring plus_times takes it.", dtype);
  if (dtype == bool_ && (options.semiring == Semiring::max_plus || options.semiring == Semiring::min_plus))
    fail<TypeError>(
        "einsum: max_plus and min_plus are not defined for bool. Cast to a number dtype with astype.");
  if (options.beta && !options.addend.defined()) fail<ValueError>("einsum: beta needs an addend to scale.");
  if (options.addend.defined() && !broadcasts_to(options.addend.shape(), shape)) {
    fail<ValueError>("einsum: an addend of shape {} does not broadcast to the result's, {}.",
                     options.addend.shape(), shape);
  }
}

}  // namespace

struct EinsumPlan::State {
  std::vector<Shape> shapes;
  DType dtype;
  Device device;
  ops::Network network;
  Schedule schedule;
};

EinsumPlan::EinsumPlan(const Subscripts& subscripts, const std::vector<Shape>& shapes, DType dtype,
                       Device device, const EinsumPlanOptions& options) {
  constexpr double most_effort = 1e6;
  const OperationScope scope("einsum");
  if (options.memory_limit && *options.memory_limit <= 0)
    fail<ValueError>("einsum: memory_limit counts bytes and must be positive, not {}.",
                     *options.memory_limit);
  if (!(options.effort >= 0 && options.effort <= most_effort))
    fail<ValueError>("einsum: effort must be from 0 to {}, not {}.", most_effort, options.effort);
  fusion::require_dtype(dtype, device);
  // Never destroyed: another thread may still be working at exit.
  static auto* cache = new PlanCache<State>;
  const Digest key = key_of(subscripts, shapes, dtype, device, options);
  state_ = cache->find(key);
  if (state_) return;
  ops::Network network(subscripts, shapes);
  Schedule schedule = ops::make_schedule(network, ops::groups_of(subscripts, options.path),
                                         ops::einsum_dtype(dtype), device, options);
  state_ = std::make_shared<State>(State{shapes, dtype, device, std::move(network), std::move(schedule)});
  cache->keep(key, state_);
}

Tensor EinsumPlan::operator()(std::vector<Tensor> operands, const EinsumOptions& options) const {
  const OperationScope scope("einsum");
  if (operands.size() != state_->shapes.size())
    fail<ValueError>("einsum: the plan is for {} operands, not {}.", state_->shapes.size(), operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].device() != device()) {
      fail<ValueError>("einsum: operand {} is on {}, not on {}. Move it with to_device.", i,
                       operands[i].device().name(), device().name());
    }
    if (operands[i].shape() != state_->shapes[i])
      fail<ValueError>("einsum: the plan is for operand {} of shape {}, not {}.", i, state_->shapes[i],
                       operands[i].shape());
  }
  if (const DType given = dtype_of_result(operands, options); result_type(given, dtype()) != dtype())
    fail<TypeError>("einsum: the plan is for {}, which cannot hold {}.", dtype(), given);
  check_options(options, dtype(), shape());
  return ops::run_schedule(state_->network, state_->schedule, std::move(operands), dtype(), options);
}

const Shape& EinsumPlan::shape() const { return state_->network.output_shape; }
DType EinsumPlan::dtype() const { return state_->dtype; }
Device EinsumPlan::device() const { return state_->device; }
double EinsumPlan::flops() const { return state_->schedule.flops; }
std::int64_t EinsumPlan::peak_bytes() const { return static_cast<std::int64_t>(state_->schedule.peak_bytes); }
std::int64_t EinsumPlan::slices() const { return static_cast<std::int64_t>(state_->schedule.slices); }
EinsumPath EinsumPlan::path() const { return ops::path_of(state_->schedule); }

std::string to_string(const EinsumPlan& plan) {
  constexpr std::size_t most_lines = 10;
  const Schedule& schedule = plan.state_->schedule;
  const auto bytes = [](double count) {
    constexpr std::array units = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    const int unit = std::clamp(std::ilogb(std::max(count, 1.0)) / 10, 0, 4);
    return text("{:.4g} {}", std::ldexp(count, -10 * unit), units[unit]);
  };
  std::string lines = text("einsum of {} operands to {} {} on {}\nflops {:.4g}, peak memory {}, slices {}",
                           plan.state_->shapes.size(), plan.dtype(), plan.shape(), plan.device().name(),
                           plan.flops(), bytes(schedule.peak_bytes), plan.slices());
  std::vector<std::size_t> shown(schedule.steps.size());
  std::iota(shown.begin(), shown.end(), 0);
  std::ranges::stable_sort(shown, std::greater(),
                           [&](std::size_t step) { return schedule.steps[step].flops; });
  shown.resize(std::min(shown.size(), most_lines));
  std::ranges::sort(shown);
  const EinsumPath path = plan.path();
  for (const std::size_t step : shown) {
    lines += text("\n  step {} ({}, {}): flops {:.4g}, result {}", step, path[step][0], path[step][1],
                  schedule.steps[step].flops, bytes(schedule.steps[step].size * size_of(plan.dtype())));
  }
  if (shown.size() < path.size()) lines += text("\n  and {} cheaper steps", path.size() - shown.size());
  return lines;
}

Tensor einsum(const Subscripts& subscripts, std::vector<Tensor> operands, const EinsumOptions& options,
              const EinsumPlanOptions& plan) {
  const OperationScope scope("einsum");
  const DType dtype = dtype_of_result(operands, options);
  std::vector<Shape> shapes;
  shapes.reserve(operands.size());
  for (const Tensor& operand : operands) shapes.push_back(operand.shape());
  const EinsumPlan chosen(subscripts, shapes, dtype, operands[0].device(), plan);
  return chosen(std::move(operands), options);
}

}  // namespace raddle
