#include <algorithm>

#include "core/arithmetic.h"
#include "core/format.h"
#include "core/numbers.h"
#include "kernels/row/block_transposing_map.h"
#include "kernels/row/paired_halves.h"
#include "kernels/row/row_kernel.h"
#include "kernels/row/short_row_map.h"
#include "kernels/row/staged_row.h"
#include "kernels/row/transposing_map.h"
#include "kernels/variant.h"

namespace raddle::kernels {
namespace {

using lang::TeamShape;
using runtime::Capabilities;

/// What a CPU workgroup should have to do, so that handing it to another thread pays.
constexpr std::int64_t cpu_group_elements = 32 << 10;

/// The threads of a GPU workgroup that has no need for more.
constexpr int small_group = 128;

int clamped_power(std::int64_t value, std::int64_t low, std::int64_t high) {
  return static_cast<int>(std::clamp(power_of_two_above(value), low, high));
}

/// The sizes of a problem's class, which are all that the choice of a tiling may depend on.
struct Sizes {
  explicit Sizes(const Problem& problem)
      : across(is_across_rows(problem)),
        length(size_class(problem.extent(problem.axes[1]))),
        rows(power_of_two_above(problem.extent(problem.axes[0]))),
        row_tasks(across ? ceil_div(rows, problem.lanes) : rows),
        spans(across ? length : ceil_div(length, problem.lanes)) {}

  bool across;
  std::int64_t length;
  std::int64_t rows;
  std::int64_t row_tasks;
  std::int64_t spans;  ///< In one task.
};

/// The largest workgroup that the device has, and whose reductions fit in its shared memory.
int most_threads_for(const Problem& problem, const Capabilities& capabilities) {
  const bool across = is_across_rows(problem);
  std::int64_t bytes_per_holder = 0;
  for (const Step& step : problem.steps) {
    if (step.kind == StepKind::reduce)
      bytes_per_holder += shared_size_of(step.dtype) * (across ? problem.lanes : 1);
  }
  const int threads_per_holder = across ? 1 : capabilities.subgroup_size;
  int threads = static_cast<int>(std::bit_floor(std::min<unsigned>(capabilities.max_threads, 1024)));
  while (threads > 2 && threads / threads_per_holder * bytes_per_holder > capabilities.shared_bytes)
    threads /= 2;
  return threads;
}

/// The first dimension along which an input varies that the leading dimensions share; 0 if there is none.
int find_table_dimension(const Problem& problem) {
  for (const Access& access : problem.accesses) {
    const auto* varying = std::find_if(access.strides.begin(), access.strides.end(),
                                       [](std::int64_t stride) { return stride != 0; });
    const auto dimension = static_cast<int>(varying - access.strides.begin());
    if (access.binding >= 0 && access.strides.back() != 0 && dimension > 0 &&
        dimension < problem.extents.size() - 2)
      return dimension;
  }
  return 0;
}

class RowVariant final : public Variant {
 public:
  /// A part is at least `part_length` long, and longer if that leaves more than `max_parts`.
  RowVariant(const RowTiling& tiling, std::int64_t part_length = 0, std::int64_t max_parts = 0)
      : tiling_(tiling), part_length_(part_length), max_parts_(max_parts) {
    tiling_.split = part_length > 0;
  }

  std::string name() const override {
    // Rows of 1.5 times a power of two take the name of the next, and so share its entries in tuned tables.
    const std::int64_t items = tiling_.items > 0 ? power_of_two_above(tiling_.items) : 0;
    return text("row team {}x{} unroll {} items {} part {} of {}{}{}{}{}", tiling_.team.size,
                tiling_.team.teams, tiling_.team.unroll, items, part_length_, max_parts_,
                tiling_.streams ? " streaming" : "", tiling_.goes_down ? " down" : "",
                tiling_.pairs ? " pairs" : "", tiling_.table_dimension > 0 ? " sharing" : "");
  }

  void build(const Problem& problem, runtime::Backend& backend) override {
    const Capabilities& capabilities = backend.capabilities();
    is_gpu_ = capabilities.is_gpu();
    main_ = &compile(backend, trace_row(problem, tiling_, capabilities.subgroup_size));
    if (tiling_.split) workspace_count_ = static_cast<int>(RowPasses(problem).reductions.size());
    if (workspace_count_ == 0) return;
    for (const Step& step : problem.steps) partial_bytes_ = std::max(partial_bytes_, size_of(step.dtype));
    if (is_gpu_) {
      const int threads = std::min(most_threads_for(problem, capabilities), small_group);
      const int size = is_across_rows(problem) ? std::min(threads, 32) : threads;
      finish_team_ = {
          .size = size, .teams = threads / size, .interleaved = is_across_rows(problem), .unroll = 4};
    }
    finish_ = &compile(backend, trace_row_finish(problem, finish_team_, capabilities.subgroup_size));
  }

  void launch(const Problem& problem, Launcher& launcher) const override {
    const std::int64_t length = problem.extent(problem.axes[1]);
    std::int64_t row_tasks = problem.extent(rows_of(problem, tiling_));
    std::int64_t row_lanes = 1;
    if (is_across_rows(problem)) {
      const std::int64_t last = problem.extents[problem.vector_dimension];
      row_lanes = problem.lanes;
      row_tasks = row_tasks / last * ceil_div(last, row_lanes);
    }
    std::int64_t part_length = tiling_.split ? part_length_ : length;
    if (max_parts_ > 0) part_length = round_up(ceil_div(length, max_parts_), part_length_);
    const std::int64_t parts = ceil_div(length, part_length);

    const std::int64_t workspace_bytes = round_up(parts * row_tasks * row_lanes * partial_bytes_, 256);
    runtime::Block workspace;
    if (workspace_count_ > 0) workspace = launcher.allocator().allocate(workspace_count_ * workspace_bytes);
    const auto run = [&](const runtime::Executable& kernel, TeamShape team, std::int64_t tasks,
                         std::int64_t work) {
      const std::int64_t per_group =
          is_gpu_ ? team.teams : ceil_div(cpu_group_elements, work * row_lanes + 16);
      launcher.begin(problem);
      for (int i = 0; i < workspace_count_; ++i) launcher.add(workspace.binding(i * workspace_bytes));
      launcher.add({row_tasks, parts, part_length, per_group});
      launcher.launch(kernel, ceil_div(tasks, per_group));
    };
    run(*main_, tiling_.team, row_tasks * parts, std::min(part_length, length));
    if (finish_ != nullptr) run(*finish_, finish_team_, row_tasks, parts);
  }

 private:
  RowTiling tiling_;
  std::int64_t part_length_;
  std::int64_t max_parts_;
  TeamShape finish_team_ = {.unroll = 8};  // Several sums, each with less rounding error.
  bool is_gpu_ = false;
  int workspace_count_ = 0;
  int partial_bytes_ = 8;
  const runtime::Executable* main_ = nullptr;
  const runtime::Executable* finish_ = nullptr;
};

class RowChoices {
 public:
  RowChoices(const Problem& problem, const Capabilities& capabilities)
      : problem_(problem),
        capabilities_(capabilities),
        passes_(problem),
        sizes_(problem),
        most_threads_(most_threads_for(problem, capabilities)) {}

  Variants take() {
    if (!capabilities_.is_gpu()) {
      add_cpu_rows();
    } else if (passes_.reductions.empty()) {
      add_gpu_map();
    } else if (sizes_.across) {
      add_gpu_across_rows();
    } else {
      add_gpu_rows();
    }
    return std::move(variants_);
  }

 private:
  void add(const RowTiling& tiling, std::int64_t part_length = 0, std::int64_t max_parts = 0) {
    auto variant = std::make_unique<RowVariant>(tiling, part_length, max_parts);
    const auto is_same = [&](const std::unique_ptr<Variant>& other) {
      return other->name() == variant->name();
    };
    if (std::none_of(variants_.begin(), variants_.end(), is_same)) variants_.push_back(std::move(variant));
  }

  /// Whether streaming pays depends on the caches, so large problems try both ways.
  void add_cpu(RowTiling tiling, std::int64_t part_length = 0, std::int64_t max_parts = 0) {
    constexpr std::int64_t may_outgrow_caches = 4 << 20;
    const std::int64_t elements = sizes_.rows * sizes_.length;
    // Without a compiler, vectors are wider than any register, and the hints are ignored.
    const bool may_stream =
        elements >= may_outgrow_caches && capabilities_.vector_lanes <= 16 && problem_.lanes > 1;
    tiling.streams = may_stream && elements >= 4 * may_outgrow_caches;
    add(tiling, part_length, max_parts);
    tiling.streams = may_stream && !tiling.streams;
    add(tiling, part_length, max_parts);
  }

  void add_cpu_map() {
    // Going down narrow strips uses each cache line of a transposed array up before it leaves the cache.
    if (sizes_.length >= 256 && transposed_dimension(problem_) >= 0) {
      for (const int width : {64, 32, 128}) add({.goes_down = true}, std::max(width, problem_.lanes));
    }
    add_cpu({}, sizes_.length > cpu_group_elements ? cpu_group_elements : 0);
  }

  void add_cpu_rows() {
    if (passes_.reductions.empty()) return add_cpu_map();
    const bool splittable = passes_.count == 1;
    if (sizes_.across) {
      // A part is as many rows of the input as the prefetcher can follow at once.
      if (!splittable || sizes_.length <= 256) return add_cpu({});
      for (const int part_length : {32, 128}) add_cpu({}, part_length, 4096);
      return;
    }
    const bool has_latency_to_hide = problem_.lanes <= 16 && sizes_.spans >= 8;
    RowTiling tiling{.team = {.unroll = has_latency_to_hide ? 4 : 1}};
    // Parts also keep the rounding error of a long sum small, however few lanes share it.
    const std::int64_t part_length = std::min<std::int64_t>(cpu_group_elements, 4096 * problem_.lanes);
    if (splittable && sizes_.length > 2 * cpu_group_elements) return add_cpu(tiling, part_length);
    if (!splittable) tiling.scratch = std::max<std::int64_t>(power_of_two_above(sizes_.length), 4096);
    add_cpu(tiling);
  }

  int threads_near(int wanted) const { return std::min(wanted, most_threads_); }

  void add_gpu_map() {
    const int threads = threads_near(small_group);
    const bool fills_device = sizes_.rows * sizes_.spans >= std::int64_t{4096} * capabilities_.compute_units;
    const auto add_with = [&](int wanted) {
      const int items = static_cast<int>(std::clamp<std::int64_t>(sizes_.spans / 16, 1, wanted));
      const int size = sizes_.rows == 1 ? threads : clamped_power(ceil_div(sizes_.spans, items), 1, threads);
      const std::int64_t reach = std::int64_t{size} * items * problem_.lanes;
      add({.team = {.size = size, .teams = threads / size}, .items = items},
          sizes_.rows == 1 || sizes_.length > reach ? reach : 0);
    };
    // Enough bytes in flight to cover the latency of memory. Twice as many also halve the index arithmetic.
    const int enough = !fills_device ? 1 : problem_.lanes < 4 ? 8 : 2;
    // A team for each short row would leave a workgroup too little to do for the cost of starting it.
    const RowTiling thread_for_each_row{.team = {.teams = threads}, .items = static_cast<int>(sizes_.spans)};
    if (fills_device && sizes_.length <= 4) add(thread_for_each_row);
    add_with(enough);
    if (fills_device && sizes_.spans <= 8) add(thread_for_each_row);
    if (enough == 2) add_with(4);
  }

  /// How many parts each task needs for teams of `size` threads to fill the device, and for no thread to
  /// loop for long: lavapipe ends a thread's loops after 65,535 rounds in all.
  std::int64_t parts_to_fill(int size) const {
    constexpr std::int64_t most_spans_per_thread = 32 << 10;
    if (passes_.count > 1) return 1;
    const std::int64_t wanted =
        ceil_div(std::int64_t{2048} * capabilities_.compute_units, sizes_.row_tasks * size);
    return std::max(std::min(wanted, sizes_.spans / (8 * size)),
                    ceil_div(sizes_.spans, most_spans_per_thread * size));
  }

  void add_gpu_across_rows() {
    for (const int most_teams : {32, 8}) {
      const int teams = clamped_power(sizes_.row_tasks, 1, threads_near(most_teams));
      const int size = clamped_power(ceil_div(sizes_.spans, 4), 1, threads_near(256) / teams);
      const RowTiling tiling{.team = {.size = size,
                                      .teams = std::max(teams, threads_near(small_group) / size),
                                      .interleaved = true,
                                      .unroll = 4}};
      const std::int64_t parts = parts_to_fill(size);
      parts > 1 ? add(tiling, 4 * size, parts) : add(tiling);
      // A kernel with many registers leaves no room for a full device of threads, and the rest would run
      // late.
      if (parts >= 8) add(tiling, 4 * size, parts * 3 / 4);
    }
  }

  /// Only a product with a vector tends to follow small kernels, during which memory would idle.
  bool is_matvec() const {
    return capabilities_.native == runtime::NativeTarget::hopper && passes_.count == 1 &&
           problem_.axes[1].dimensions() == 1 && problem_.steps[passes_.reductions[0]].term == Term::product;
  }

  void add_gpu_rows() {
    const auto team_of = [&](int size) {
      return TeamShape{.size = size, .teams = std::max(threads_near(small_group) / size, 1), .unroll = 4};
    };
    const int wide = threads_near(256);
    if (const std::int64_t parts = parts_to_fill(wide); parts > 1) {
      return add({.team = team_of(wide)}, std::int64_t{wide} * 4 * problem_.lanes, parts);
    }
    // With few rows, latency matters more than throughput, and wider teams are quicker.
    const bool few_rows = sizes_.rows < capabilities_.compute_units;
    for (const int wanted_items : few_rows ? std::array{1, 2, 2} : std::array{4, 2, 8}) {
      const int size = clamped_power(ceil_div(sizes_.spans, wanted_items), 1, most_threads_);
      const std::int64_t items = ceil_div(sizes_.spans, size);
      // The row stays in registers, of which a full workgroup has 64 a thread.
      const bool fits = items <= 16 && items * problem_.lanes <= (size <= 512 ? 64 : 32);
      add({.team = team_of(size),
           .items = fits ? static_cast<int>(items) : 0,
           .fetches_early = fits && is_matvec()});
      if (!fits) add({.team = team_of(size / 2)});
    }
  }

  const Problem& problem_;
  const Capabilities& capabilities_;
  RowPasses passes_;
  Sizes sizes_;
  int most_threads_;
  Variants variants_;
};

/// For rows of two halves, each of which one team spans.
Variants paired_variants(const Problem& problem, const Capabilities& capabilities) {
  Variants variants;
  if (!capabilities.is_gpu() || !has_paired_halves(problem)) return variants;
  const Sizes sizes(problem);
  const int threads = std::min(small_group, most_threads_for(problem, capabilities));
  const std::int64_t spans = ceil_div(sizes.spans, problem.axes[1].dimensions());
  // A smaller problem finishes sooner spread thin over many threads.
  if (sizes.rows * sizes.spans < std::int64_t{1024} * capabilities.compute_units || spans > threads)
    return variants;
  const int size = clamped_power(spans, 1, threads);
  RowTiling tiling{.team = {.size = size, .teams = threads / size}, .items = 1, .pairs = true};
  variants.push_back(std::make_unique<RowVariant>(tiling));
  tiling.table_dimension = find_table_dimension(problem);
  if (tiling.table_dimension > 0) variants.push_back(std::make_unique<RowVariant>(tiling));
  return variants;
}

void append(Variants& variants, Variants more) {
  std::move(more.begin(), more.end(), std::back_inserter(variants));
}

/// The variants that suit one kind of problem better than the portable ones.
Variants special_variants(const Problem& problem, const Capabilities& capabilities) {
  Variants variants = block_transposing_map_variants(problem, capabilities);
  append(variants, transposing_map_variants(problem, capabilities));
  append(variants, short_row_map_variants(problem, capabilities));
  append(variants, paired_variants(problem, capabilities));
  append(variants, staged_row_variants(problem, capabilities));
  return variants;
}

}  // namespace

Variants row_variants(const Problem& problem, const Capabilities& capabilities) {
  Variants variants = special_variants(problem, capabilities);
  // On a CPU the others are so much slower that their trials would be felt.
  if (capabilities.is_gpu() || variants.empty()) append(variants, RowChoices(problem, capabilities).take());
  return variants;
}

std::unique_ptr<Variant> plain_map(const Problem& problem, const Capabilities& capabilities) {
  if (special_variants(problem, capabilities).empty()) return nullptr;
  return std::move(RowChoices(problem, capabilities).take().front());
}

}  // namespace raddle::kernels
