// A thread computes whole rows, so that what a row's elements share is read once. Its results would fill a
// part of each sector that it stores to, so they go through shared memory, and leave as whole vectors.

#include "kernels/row/short_row_map.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/format.h"
#include "core/layout.h"
#include "core/numbers.h"
#include "kernels/fused_code.h"
#include "kernels/key_writer.h"
#include "lang/gpu.h"

namespace raddle::kernels {
namespace {

constexpr int threads = 128;
constexpr int longest_row = 12;

int most_columns(const Problem& problem) { return static_cast<int>(size_class(problem.extents.back())); }

class ShortRowTracer {
 public:
  ShortRowTracer(const Problem& problem, int rows_per_thread)
      : problem_(problem),
        tile_rows_(threads * rows_per_thread),
        tile_elements_(tile_rows_ * most_columns(problem)),
        builder_("short_row_map", threads),
        code_(builder_, problem),
        thread_(builder_.thread_id()),
        first_row_(builder_.group_id(problem.index_dtype) * tile_rows_),
        rows_(cast(minimum(code_.extent(problem.axes[0]) - first_row_, tile_rows_), int32)),
        // The smallest size classes hold one size each.
        columns_(most_columns(problem) <= 4 ? builder_.constant(most_columns(problem), int32)
                                            : cast(code_.extent(problem.axes[1]), int32)) {}

  ir::Kernel trace() {
    for (const Store store : problem_.stores)
      tiles_.push_back(builder_.shared(accumulator_of(problem_.steps[store.step].dtype), tile_elements_));
    compute();
    lang::barrier(builder_);
    for (std::size_t i = 0; i < tiles_.size(); ++i)
      write(tiles_[i], problem_.accesses[problem_.stores[i].access]);
    return builder_.take();
  }

 private:
  Value wide(Value position) const { return cast(position, problem_.index_dtype); }

  /// Past an edge a thread repeats the last row or column, so that all its loads start at once.
  void compute() {
    std::vector<std::pair<Value, Point>> slots;
    for (int shift = 0; shift < tile_rows_; shift += threads) {
      const Value row = thread_ + shift;
      const Point start =
          code_.along(code_.origin(), problem_.axes[0], first_row_ + wide(minimum(row, rows_ - 1)));
      for (int i = 0; i < most_columns(problem_); ++i) {
        const Value column = minimum(columns_ - 1, i);
        slots.emplace_back(row * columns_ + column, code_.along(start, problem_.axes[1], wide(column)));
      }
    }
    for (const auto& [slot, point] : slots) {
      for (std::size_t i = 0; i < tiles_.size(); ++i)
        tiles_[i].store(slot, point.values[problem_.stores[i].step]);
    }
  }

  void write(Array tile, const Access& access) {
    const Array output = builder_.global(access.binding, access.dtype);
    const int lanes = std::min(piece_bytes / size_of(access.dtype), 8);
    const Value elements = rows_ * columns_;
    const Value whole = elements & -lanes;
    const auto move = [&](Value slot, Value stop, int count) {
      builder_.when(slot < stop, [&] {
        output.store(first_row_ * wide(columns_) + wide(slot), cast(tile.load(slot, count), access.dtype));
      });
    };
    for (int shift = 0; shift < tile_elements_; shift += threads * lanes)
      move(thread_ * lanes + shift, whole, lanes);
    if (lanes > 1) move(whole + thread_, elements, 1);
  }

  const Problem& problem_;
  int tile_rows_;
  int tile_elements_;
  Builder builder_;
  FusedCode code_;
  Value thread_;
  Value first_row_;
  Value rows_;  ///< In this workgroup's tile.
  Value columns_;
  std::vector<Array> tiles_;
};

class ShortRowMap final : public Variant {
 public:
  explicit ShortRowMap(int rows_per_thread) : rows_per_thread_(rows_per_thread) {}

  std::string name() const override { return text("short rows {}", rows_per_thread_); }
  void build(const Problem& problem, runtime::Backend& backend) override {
    kernel_ = &compile(backend, ShortRowTracer(problem, rows_per_thread_).trace());
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    launcher.begin(problem);
    launcher.launch(*kernel_, ceil_div(problem.extent(problem.axes[0]), threads * rows_per_thread_));
  }

 private:
  int rows_per_thread_;
  const runtime::Executable* kernel_ = nullptr;
};

}  // namespace

bool has_short_rows(const Problem& problem, const runtime::Capabilities& capabilities) {
  // A smaller map's time is its launch.
  constexpr std::int64_t least_rows_per_unit = 1024;
  const std::int64_t length = problem.extents.back();
  if (!capabilities.is_gpu() || problem.skeleton != Skeleton::row || problem.axes[1].dimensions() != 1 ||
      length > longest_row || length <= problem.lanes ||
      power_of_two_above(problem.extent(problem.axes[0])) <
          least_rows_per_unit * capabilities.compute_units) {
    return false;
  }
  const auto reduces = [](const Step& step) { return step.kind == StepKind::reduce; };
  const auto is_dense = [&](Store store) {
    const Access& access = problem.accesses[store.access];
    return is_row_major(problem.extents, access.strides) &&
           problem.bindings[access.binding].offset % piece_bytes == 0;
  };
  return std::none_of(problem.steps.begin(), problem.steps.end(), reduces) &&
         std::all_of(problem.stores.begin(), problem.stores.end(), is_dense);
}

Variants short_row_map_variants(const Problem& problem, const runtime::Capabilities& capabilities) {
  // More would leave too few workgroups on a compute unit to cover the barrier.
  constexpr std::int64_t most_shared_bytes = 24 << 10;
  Variants variants;
  if (!has_short_rows(problem, capabilities) || capabilities.max_threads < threads) return variants;
  std::int64_t row_bytes = 0;
  for (const Store store : problem.stores)
    row_bytes += most_columns(problem) * shared_size_of(problem.steps[store.step].dtype);
  const int enough = longest_row / most_columns(problem);
  for (const int rows_per_thread : {enough, enough * 2}) {
    if (row_bytes * threads * rows_per_thread <= std::min(capabilities.shared_bytes, most_shared_bytes)) {
      variants.push_back(std::make_unique<ShortRowMap>(rows_per_thread));
    }
  }
  return variants;
}

}  // namespace raddle::kernels
