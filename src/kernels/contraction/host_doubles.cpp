// The general product in float64. Its sums travel as pairs of floats.

#include <algorithm>

#include "kernels/contraction/host_tiling.h"
#include "runtime/cpu/highway_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/contraction/host_doubles.cpp"
#include <hwy/foreach_target.h>

#include "kernels/contraction/host_vectors.h"

HWY_BEFORE_NAMESPACE();
namespace raddle::kernels::HWY_NAMESPACE {
namespace {

using Doubles = hn::ScalableTag<double>;

constexpr std::int64_t double_lanes = lanes / 2;
constexpr std::int64_t double_panel = panel / 2;
constexpr std::int64_t strip_rows = 4 * block_rows;
constexpr std::int64_t max_depth = 384;

/// Zeros fill up the last vector of each row.
void copy(const HostMatrix& source, std::int64_t rows, std::int64_t columns, double* target,
          std::int64_t stride) {
  const auto* data = static_cast<const double*>(source.data);
  const std::int64_t row_stride = source.row_stride;
  const std::int64_t column_stride = source.column_stride;
  const std::int64_t whole = column_stride == 1 ? columns / double_lanes * double_lanes : 0;
  // As many rows as share a cache line in a transposed source.
  constexpr std::int64_t together = 8;
  for (std::int64_t first = 0; first < rows; first += together) {
    const std::int64_t stop = std::min(first + together, rows);
    for (std::int64_t column = 0; column < whole; column += double_lanes) {
      for (std::int64_t row = first; row < stop; ++row)
        hn::StoreU(hn::LoadU(Doubles(), data + row * row_stride + column), Doubles(),
                   target + row * stride + column);
    }
    for (std::int64_t column = whole; column < round_up(columns, double_lanes); ++column) {
      for (std::int64_t row = first; row < stop; ++row)
        target[row * stride + column] =
            column < columns ? data[row * row_stride + column * column_stride] : 0;
    }
  }
}

/// A cache line more than the depth spreads the rows of `a` over the cache's sets.
constexpr std::int64_t a_stride = max_depth + 8;

template <int vectors>
void multiply_block(const double* a, const double* b, std::int64_t depth, std::int64_t columns, double* out,
                    std::int64_t out_stride, bool accumulate, Lookahead& lookahead) {
  if constexpr (vectors > 1) {
    if (columns <= (vectors - 1) * double_lanes)
      return multiply_block<vectors - 1>(a, b, depth, columns, out, out_stride, accumulate, lookahead);
  }
  const Doubles tag;
  hn::Vec<Doubles> sums[block_rows][vectors];
  RADDLE_UNROLL for (int row = 0; row < block_rows; ++row) {
    RADDLE_UNROLL for (int vector = 0; vector < vectors; ++vector) {
      sums[row][vector] = hn::Zero(tag);
      if (vector * lanes % widest_lanes == 0) prefetch(out, row * out_stride + vector * double_lanes);
    }
  }
  for (std::int64_t left = depth; left > 0; left -= steps_per_turn) {
    lookahead.turn();
    for (const double* stop = a + std::min(left, steps_per_turn); a < stop; ++a, b += double_panel) {
      hn::Vec<Doubles> across[vectors];
      RADDLE_UNROLL for (int vector = 0; vector < vectors; ++vector) across[vector] =
          hn::LoadU(tag, b + vector * double_lanes);
      RADDLE_UNROLL for (int row = 0; row < block_rows; ++row) {
        const auto down = hn::Set(tag, a[row * a_stride]);
        RADDLE_UNROLL for (int vector = 0; vector < vectors; ++vector) sums[row][vector] =
            hn::MulAdd(down, across[vector], sums[row][vector]);
      }
    }
  }
  RADDLE_UNROLL for (int row = 0; row < block_rows; ++row) {
    RADDLE_UNROLL for (int vector = 0; vector < vectors; ++vector) {
      double* target = out + row * out_stride + vector * double_lanes;
      hn::StoreU(accumulate ? hn::Add(sums[row][vector], hn::LoadU(tag, target)) : sums[row][vector], tag,
                 target);
    }
  }
}

class DoubleWorker final : public TileWorker {
 public:
  DoubleWorker(const HostProblem& problem, const Tiling& tiling)
      : TileWorker(problem, tiling, strip_rows, false) {
    const std::int64_t sums_stride = spread_stride(2 * tiling.columns);
    const auto [b, a, sums] = task_arrays({2 * tiling.depth * round_up(tiling.columns, double_panel),
                                           2 * strip_rows * a_stride, sums_rows_ * sums_stride});
    b_ = reinterpret_cast<double*>(b);
    a_ = reinterpret_cast<double*>(a);
    sums_ = {sums, sums_stride};
  }

 private:
  void pack_b(const Part& block) const override {
    if (const HostSource* source = problem_.b.source) {
      return source->fill_panels(
          {block.corner.batch, block.corner.column, block.step, block.columns, block.depth},
          reinterpret_cast<float*>(b_), double_panel, double_lanes);
    }
    const HostMatrix b = b_of(block);
    // A few rows at a time, if that follows the source's own order.
    const std::int64_t together = b.column_stride == 1 ? 8 : block.depth;
    for (std::int64_t step = 0; step < block.depth; step += together) {
      for (std::int64_t column = 0; column < block.columns; column += double_panel) {
        copy(b.from(step, column), std::min(together, block.depth - step),
             std::min(double_panel, block.columns - column), b_ + column * block.depth + step * double_panel,
             double_panel);
      }
    }
  }

  std::int64_t turns(const Part& strip) const override {
    return ceil_div(strip.rows, block_rows) * ceil_div(strip.columns, double_panel) *
           ceil_div(strip.depth, steps_per_turn);
  }

  void multiply_strip(const Part& strip, HostRows out, Lookahead& lookahead) const override {
    if (const HostSource* source = problem_.a.source) {
      source->fill({strip.corner.batch, strip.corner.row, strip.step, strip.rows, strip.depth},
                   {reinterpret_cast<float*>(a_), 2 * a_stride});
    } else {
      copy(a_of(strip), strip.rows, strip.depth, a_, a_stride);
    }
    for (std::int64_t row = strip.rows; row % block_rows != 0; ++row)
      std::fill_n(a_ + row * a_stride, strip.depth, 0.0);
    for (std::int64_t row = 0; row < strip.rows; row += block_rows) {
      for (std::int64_t column = 0; column < strip.columns; column += double_panel) {
        multiply_block<block_vectors>(
            a_ + row * a_stride, b_ + column * strip.depth, strip.depth, strip.columns - column,
            reinterpret_cast<double*>(out.row(row)) + column, out.stride / 2, strip.step > 0, lookahead);
      }
    }
  }

  void deliver(const Part& strip, HostRows sums) const override {
    const auto [batch, row, column] = strip.corner;
    problem_.destination.output.consume(
        {batch, row, column, strip.rows, strip.columns, sums.data, sums.stride / 2});
  }

  double* a_;
  double* b_;
};

void multiply_doubles(const HostProblem& problem) {
  const std::int64_t depth = std::min(problem.k, round_up(even_piece(problem.k, max_depth), 32));
  const std::int64_t columns = runtime::cache_sizes().level2 / 2 / size_of(float64) / depth;
  const Tiling tiling =
      choose_tiling(problem, {.block = {block_rows, std::max(double_panel, widest_lanes), double_lanes},
                              .row_unit = block_rows,
                              .max_rows = 32 * strip_rows,
                              .max_columns = std::clamp<std::int64_t>(columns / 32 * 32, 32, 512),
                              .depth = depth,
                              .tiles_per_thread = 1,
                              .multiply_cost = 2,
                              .a_cost = problem.a.first.column_stride == 1 ? 32.0 : 64.0,
                              .b_cost = problem.b.first.column_stride == 1 ? 48.0 : 64.0});
  TileWorker::run_all<DoubleWorker>(problem, tiling);
}

}  // namespace
}  // namespace raddle::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace raddle::kernels {

void multiply_doubles(const HostProblem& problem) { RADDLE_DISPATCH(multiply_doubles)(problem); }

}  // namespace raddle::kernels
#endif
