#include <algorithm>
#include <array>

#include "core/arithmetic.h"
#include "kernels/contraction/host_lookahead.h"
#include "kernels/contraction/host_loops.h"
#include "runtime/cpu/highway_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/contraction/host_multiply.cpp"
#include <hwy/foreach_target.h>

#include "kernels/contraction/host_vectors.h"

HWY_BEFORE_NAMESPACE();
namespace raddle::kernels::HWY_NAMESPACE {
namespace {

/// The micro-kernel: a sum of outer products that stays in registers. `columns` reach into the last vector.
template <int rows, int vectors>
void multiply_block(const HostProduct& product, const float* a, const float* b, float* out,
                    std::int64_t columns) {
  const std::int64_t a_stride = product.a.row_stride;
  const std::int64_t a_step = product.a.column_stride;
  const std::int64_t b_step = product.b.row_stride;
  const std::int64_t out_stride = product.out.stride;
  const std::int64_t depth = product.depth;
  const bool accumulate = product.accumulate;

  Vector sums[rows][vectors];
  RADDLE_UNROLL for (int row = 0; row < rows; ++row) {
    RADDLE_UNROLL for (int vector = 0; vector < vectors; ++vector) {
      sums[row][vector] = zeros();
      if (vector * lanes % widest_lanes == 0) prefetch(out, row * out_stride + vector * lanes);
    }
  }
  std::int64_t a_offset = 0;
  std::int64_t b_offset = 0;
  for (std::int64_t left = depth; left > 0; left -= steps_per_turn) {
    if (product.lookahead != nullptr) product.lookahead->turn();
    for (std::int64_t steps = std::min(left, steps_per_turn); steps > 0; --steps) {
      Vector across[vectors];
      RADDLE_UNROLL for (int vector = 0; vector < vectors; ++vector) {
        across[vector] = load(b + b_offset + vector * lanes);
      }
      RADDLE_UNROLL for (int row = 0; row < rows; ++row) {
        const Vector down = splat(a[row * a_stride + a_offset]);
        RADDLE_UNROLL for (int vector = 0; vector < vectors; ++vector) {
          sums[row][vector] = hn::MulAdd(down, across[vector], sums[row][vector]);
        }
      }
      a_offset += a_step;
      b_offset += b_step;
    }
  }
  RADDLE_UNROLL for (int row = 0; row < rows; ++row) {
    RADDLE_UNROLL for (int vector = 0; vector < vectors; ++vector) {
      float* target = out + row * out_stride + vector * lanes;
      const std::int64_t count = vector + 1 < vectors ? lanes : columns - vector * lanes;
      store(accumulate ? hn::Add(sums[row][vector], load(target, count)) : sums[row][vector], target, count);
    }
  }
}

using BlockKernel = void (*)(const HostProduct&, const float*, const float*, float*, std::int64_t);

template <int... index>
constexpr std::array<BlockKernel, sizeof...(index)> list_kernels(std::integer_sequence<int, index...>) {
  return {multiply_block<index / block_vectors + 1, index % block_vectors + 1>...};
}
constexpr auto block_kernels = list_kernels(std::make_integer_sequence<int, block_rows * block_vectors>());

void multiply(const HostProduct& product, std::int64_t panel_stride) {
  for (std::int64_t row = 0; row < product.rows;) {
    // A block of one or two rows has too few sums to hide their latency.
    const std::int64_t left = product.rows - row;
    const std::int64_t rows = left <= block_rows ? left : left <= block_rows + 2 ? 4 : block_rows;
    const float* a = static_cast<const float*>(product.a.data) + row * product.a.row_stride;
    if (product.a.column_stride == 1) {
      // Starts the hardware's prefetcher on the next rows, which may be far away.
      for (std::int64_t next = rows; next < rows + block_rows; ++next) {
        prefetch(a, next * product.a.row_stride);
        prefetch(a, next * product.a.row_stride + widest_lanes);
      }
    }
    for (std::int64_t column = 0; column < product.columns; column += panel) {
      const std::int64_t columns = std::min(panel, product.columns - column);
      const float* b = static_cast<const float*>(product.b.data) + column / panel * panel_stride;
      const BlockKernel kernel = block_kernels[(rows - 1) * block_vectors + ceil_div(columns, lanes) - 1];
      kernel(product, a, b, product.out.row(row) + column, columns);
    }
    row += rows;
  }
}

RegisterBlock register_block() { return {block_rows, panel, lanes}; }

}  // namespace
}  // namespace raddle::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace raddle::kernels {

RegisterBlock register_block() { return RADDLE_DISPATCH(register_block)(); }

void multiply(const HostProduct& product, std::int64_t panel_stride) {
  RADDLE_DISPATCH(multiply)(product, panel_stride);
}

}  // namespace raddle::kernels
#endif
