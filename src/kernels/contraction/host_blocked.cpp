// The general product in float32. Narrower operands are widened as they are packed.

#include <algorithm>

#include "kernels/contraction/host_tiling.h"
#include "runtime/cpu/instruction_set.h"

namespace raddle::kernels {
namespace {

/// A multiple of the register block's rows, and of the 16 that a transposed result's tiles need.
constexpr std::int64_t strip_rows = 48;

/// Bounds the sums that a task keeps between blocks of `b`.
constexpr std::int64_t max_tile_rows = 32 * strip_rows;

struct Blocking {
  std::int64_t depth;
  std::int64_t cache_eighths;  ///< The share of the level 2 cache that the block of `b` takes.
  std::int64_t tiles_per_thread;
};

// A quarter of the cache suits two threads that share a core. Several tiles a thread pack more, but let the
// others make up for a slow one.
constexpr std::array<Blocking, blocking_count> blockings = {
    {{512, 4, 1}, {384, 2, 1}, {1024, 2, 1}, {1024, 4, 4}, {512, 2, 4}}};

bool reads_in_place(const HostMatrix& a) { return a.dtype == float32 && a.column_stride == 1; }

/// Whether `a`, or `b`, is read in the direction that the micro-kernel wants.
bool is_along_k(const HostOperand& a) {
  return a.source != nullptr ? a.source->along_k : a.first.column_stride == 1;
}
bool is_along_n(const HostOperand& b) {
  return b.source != nullptr ? !b.source->along_k : b.first.column_stride == 1;
}

TileRules rules_for(const HostProblem& problem, const RegisterBlock& block, Blocking blocking) {
  const bool has_source = problem.a.source != nullptr || problem.b.source != nullptr;
  const std::int64_t depth =
      std::min(problem.k, round_up(even_piece(problem.k, blocking.depth), has_source ? 32 : widest_lanes));
  const std::int64_t block_floats = runtime::cache_sizes().level2 / 8 * blocking.cache_eighths / 4;
  return {.block = block,
          .row_unit = 2,
          .max_rows = max_tile_rows,
          .max_columns = std::clamp<std::int64_t>(block_floats / depth / 64 * 64, 64, 1024),
          .depth = depth,
          .tiles_per_thread = blocking.tiles_per_thread,
          .multiply_cost = 1,
          .a_cost = reads_in_place(problem.a.first) ? 8.0
                    : is_along_k(problem.a)         ? 16.0
                                                    : 48.0,
          .b_cost = is_along_n(problem.b) ? 24.0 : 48.0};
}

class FloatWorker final : public TileWorker {
 public:
  FloatWorker(const HostProblem& problem, const Tiling& tiling, const RegisterBlock& block)
      : TileWorker(problem, tiling, strip_rows, problem.writes_in_place()), block_(block) {
    const HostMatrix& a = problem.a.first;
    const HostMatrix& b = problem.b.first;
    // Rows a multiple of a page apart compete for the same few places in the level 1 cache.
    packs_a_ = !reads_in_place(a) || (a.row_stride % 1024 == 0 && tiling.columns >= 8 * block.columns);
    packs_b_ = !reads_in_place(b) || problem.n % block.lanes != 0 ||
               tiling.depth * std::abs(b.row_stride) * 4 > runtime::cache_sizes().level1 / 2;
    // A copy of few rows stays in the level 1 cache, but reading down columns needs longer runs.
    pack_rows_ = strip_rows;
    while (packs_a_ && is_along_k(problem.a) && pack_rows_ > block.rows &&
           pack_rows_ * tiling.depth * 4 > runtime::cache_sizes().level1 / 2)
      pack_rows_ /= 2;
    const std::int64_t a_stride = spread_stride(tiling.depth);
    const std::int64_t sums_stride = spread_stride(tiling.columns);
    const bool turns_b = problem.b.source != nullptr && !is_along_n(problem.b);
    const auto [panels, strip, lines, sums] =
        task_arrays({tiling.depth * round_up(tiling.columns, block.columns), pack_rows_ * a_stride,
                     turns_b ? block.columns * a_stride : 0, sums_rows_ * sums_stride});
    panels_ = panels;
    strip_ = {strip, a_stride};
    lines_ = {lines, a_stride};
    sums_ = {sums, sums_stride};
  }

 private:
  void pack_b(const Part& block) const override {
    if (problem_.b.source != nullptr) {
      fill_panels({block.corner.batch, block.corner.column, block.step, block.columns, block.depth});
    } else if (packs_b_) {
      pack_panels(b_of(block), block.depth, block.columns, panels_);
    }
  }

  std::int64_t turns(const Part& strip) const override {
    return ceil_div(strip.rows, block_.rows) * ceil_div(strip.columns, block_.columns) *
           ceil_div(strip.depth, steps_per_turn);
  }

  void multiply_strip(const Part& strip, HostRows out, Lookahead& lookahead) const override {
    const HostMatrix b = packs_b_ ? HostRows{panels_, block_.columns}.view() : b_of(strip);
    const std::int64_t panel_stride = (packs_b_ ? strip.depth : 1) * block_.columns;
    const HostMatrix whole = a_of(strip);
    for (std::int64_t row = 0; row < strip.rows; row += pack_rows_) {
      const std::int64_t rows = std::min(pack_rows_, strip.rows - row);
      HostMatrix a = whole.from(row, 0);
      if (packs_a_)
        a = pack_rows(a, {strip.corner.batch, strip.corner.row + row, strip.step}, rows, strip.depth);
      multiply({a, b, out.from(row, 0), rows, strip.columns, strip.depth, strip.step > 0, &lookahead},
               panel_stride);
    }
  }

  void fill_panels(const HostSource::Block& whole) const {
    const HostSource& source = *problem_.b.source;
    if (!source.along_k) return source.fill_panels(whole, panels_, block_.columns, block_.lanes);
    for (std::int64_t column = 0; column < whole.outers; column += block_.columns) {
      const std::int64_t columns = std::min(block_.columns, whole.outers - column);
      source.fill({whole.batch, whole.outer + column, whole.k, columns, whole.depth}, lines_);
      pack_panels(lines_.view().transposed(), whole.depth, columns, panels_ + column * whole.depth);
    }
  }

  /// Copies the rows of `a` that start at `corner` into the strip.
  HostMatrix pack_rows(const HostMatrix& a, Corner corner, std::int64_t rows, std::int64_t depth) const {
    const HostSource* source = problem_.a.source;
    if (source == nullptr) {
      pack(a, rows, depth, strip_);
      return strip_.view();
    }
    const HostRows target = source->along_k ? strip_ : HostRows{strip_.data, strip_rows};
    source->fill({corner.batch, corner.row, corner.column, rows, depth}, target);
    return source->along_k ? target.view() : target.view().transposed();
  }

  RegisterBlock block_;
  bool packs_a_;
  bool packs_b_;
  std::int64_t pack_rows_;
  float* panels_;
  HostRows strip_;
  HostRows lines_;  ///< A panel of `b` before it is transposed.
};

}  // namespace

void HostSource::fill_panels(const Block& block, float* panels, std::int64_t width,
                             std::int64_t lanes) const {
  for (std::int64_t column = 0; column < block.outers; column += width) {
    const std::int64_t columns = std::min(width, block.outers - column);
    float* panel = panels + column * block.depth;
    // Stale bits in the spare lanes could be subnormal, and slow.
    if (columns % lanes != 0) std::fill_n(panel, block.depth * width, 0.0F);
    fill({block.batch, block.outer + column, block.k, columns, block.depth}, {panel, width});
  }
}

void multiply_blocked(const HostProblem& problem, int blocking) {
  const RegisterBlock block = register_block();
  const auto [oriented, tiling] = choose_orientation(
      problem, [&](const HostProblem& way) { return rules_for(way, block, blockings.at(blocking)); });
  TileWorker::run_all<FloatWorker>(oriented, tiling, block);
}

}  // namespace raddle::kernels
