#include <algorithm>
#include <array>

#include "kernels/contraction/host_loops.h"
#include "runtime/cpu/highway_targets.h"
#include "runtime/cpu/precompiled_dtypes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/contraction/host_streaming.cpp"
#include <hwy/foreach_target.h>

#include "kernels/contraction/host_vectors.h"

HWY_BEFORE_NAMESPACE();
namespace raddle::kernels::HWY_NAMESPACE {
namespace {

/// How many elements ahead to prefetch, when `together` lines of `length` elements are read side by side:
/// whole groups of lines, a few kilobytes in all.
template <typename Element>
std::int64_t prefetch_distance(std::int64_t together, std::int64_t length, std::int64_t stride) {
  const std::int64_t group_bytes = together * length * sizeof(Element);
  return (4095 / group_bytes + 1) * together * stride;
}

// Where the columns of `b` are dense, each result is a dot product.

constexpr int dot_columns = 4;
constexpr int dot_rows = registers / 8;

template <typename Tag>
HWY_INLINE hn::Vec<Tag> add_neighbours(Tag tag, hn::Vec<Tag> low, hn::Vec<Tag> high) {
  return hn::Add(hn::ConcatEven(tag, high, low), hn::ConcatOdd(tag, high, low));
}

/// Adds up each quarter of a vector, and writes the first `count` of the four.
template <typename Tag>
HWY_INLINE void store_quarters(Tag tag, hn::Vec<Tag> sums, float* out, std::int64_t count, bool accumulate) {
  if constexpr (hn::MaxLanes(Tag()) > dot_columns) {
    const hn::Half<Tag> half;
    store_quarters(half, add_neighbours(half, hn::LowerHalf(half, sums), hn::UpperHalf(half, sums)), out,
                   count, accumulate);
  } else if (HWY_LIKELY(count == dot_columns)) {
    hn::StoreU(accumulate ? hn::Add(sums, hn::LoadU(tag, out)) : sums, tag, out);
  } else {
    float totals[dot_columns];
    hn::StoreU(sums, tag, totals);
    for (std::int64_t index = 0; index < count; ++index)
      out[index] = totals[index] + (accumulate ? out[index] : 0);
  }
}

template <DType dtype, int rows>
HWY_INLINE void dot_step(Vector (&sums)[rows][dot_columns], const float* a, std::int64_t a_stride,
                         const Stored<dtype>* const (&b)[dot_columns], std::int64_t step,
                         std::int64_t count) {
  Vector weights[dot_columns];
  RADDLE_UNROLL for (int column = 0; column < dot_columns; ++column) {
    weights[column] = load<dtype>(b[column] + step, count);
  }
  RADDLE_UNROLL for (int row = 0; row < rows; ++row) {
    const Vector input = load(a + row * a_stride + step, count);
    RADDLE_UNROLL for (int column = 0; column < dot_columns; ++column) {
      sums[row][column] = hn::MulAdd(input, weights[column], sums[row][column]);
    }
  }
}

template <DType dtype, int rows>
HWY_INLINE void dot_block(const HostProduct& product, std::int64_t first_row, std::int64_t first_column,
                          std::int64_t ahead) {
  if constexpr (rows > 1) {
    if (product.rows - first_row < rows)
      return dot_block<dtype, rows - 1>(product, first_row, first_column, ahead);
  }
  constexpr std::int64_t line = 64 / sizeof(Stored<dtype>);
  const std::int64_t depth = product.depth;
  const std::int64_t a_stride = product.a.row_stride;
  const float* a = static_cast<const float*>(product.a.data) + first_row * a_stride;
  const std::int64_t columns = std::min<std::int64_t>(dot_columns, product.columns - first_column);
  const Stored<dtype>* b[dot_columns];
  Vector sums[rows][dot_columns];
  RADDLE_UNROLL for (int column = 0; column < dot_columns; ++column) {
    b[column] = static_cast<const Stored<dtype>*>(product.b.data) +
                (first_column + (column < columns ? column : 0)) * product.b.column_stride;
    RADDLE_UNROLL for (int row = 0; row < rows; ++row) sums[row][column] = zeros();
  }
  // Memory is fastest when asked in the order of its addresses, which columns that touch allow.
  const bool touching = product.b.column_stride == depth;
  const std::int64_t pace = touching ? dot_columns : 1;
  const std::int64_t gap = touching ? line : product.b.column_stride;
  std::int64_t step = 0;
  for (; step + line <= depth; step += line) {
    RADDLE_UNROLL for (int index = 0; index < dot_columns; ++index)
        prefetch(b[0], ahead + step * pace + index * gap);
    _Pragma("GCC unroll 2") for (std::int64_t offset = 0; offset < line; offset += lanes) {
      dot_step<dtype, rows>(sums, a, a_stride, b, step + offset, lanes);
    }
  }
  for (; step < depth; step += lanes) dot_step<dtype, rows>(sums, a, a_stride, b, step, depth - step);
  RADDLE_UNROLL for (int row = 0; row < rows; ++row) {
    const Floats tag;
    const Vector quarters = add_neighbours(tag, add_neighbours(tag, sums[row][0], sums[row][1]),
                                           add_neighbours(tag, sums[row][2], sums[row][3]));
    store_quarters(tag, quarters, product.out.row(first_row + row) + first_column, columns,
                   product.accumulate);
  }
}

template <DType dtype>
void stream_columns(const HostProduct product) {
  const std::int64_t ahead =
      prefetch_distance<Stored<dtype>>(dot_columns, product.depth, product.b.column_stride);
  for (std::int64_t column = 0; column < product.columns; column += dot_columns) {
    for (std::int64_t row = 0; row < product.rows; row += dot_rows) {
      dot_block<dtype, dot_rows>(product, row, column, ahead);
    }
  }
}

// Where the rows of `b` are dense, a few at a time are scaled and added to the result, which stays in the
// cache.

constexpr int sweep_depth = registers / 4;

template <DType dtype, int depth, int vectors>
HWY_INLINE void add_scaled(const HostProduct& product, std::int64_t first_step, std::int64_t column,
                           std::int64_t count, std::int64_t ahead) {
  const auto* b =
      static_cast<const Stored<dtype>*>(product.b.data) + first_step * product.b.row_stride + column;
  Vector weights[depth][vectors];
  RADDLE_UNROLL for (int step = 0; step < depth; ++step) {
    RADDLE_UNROLL for (int vector = 0; vector < vectors; ++vector) {
      const Stored<dtype>* source = b + step * product.b.row_stride + vector * lanes;
      if (vector * lanes * sizeof(*source) % 64 == 0) prefetch(source, ahead);
      weights[step][vector] = load<dtype>(source, count);
    }
  }
  for (std::int64_t row = 0; row < product.rows; ++row) {
    const float* a = static_cast<const float*>(product.a.data) + row * product.a.row_stride + first_step;
    float* out = product.out.row(row) + column;
    Vector sums[vectors];
    RADDLE_UNROLL for (int vector = 0; vector < vectors; ++vector) sums[vector] =
        load(out + vector * lanes, count);
    RADDLE_UNROLL for (int step = 0; step < depth; ++step) {
      RADDLE_UNROLL for (int vector = 0; vector < vectors; ++vector) {
        sums[vector] = hn::MulAdd(splat(a[step]), weights[step][vector], sums[vector]);
      }
    }
    RADDLE_UNROLL for (int vector = 0; vector < vectors; ++vector)
        store(sums[vector], out + vector * lanes, count);
  }
}

template <DType dtype, int depth>
HWY_INLINE void sweep(const HostProduct& product, std::int64_t step, std::int64_t ahead) {
  std::int64_t column = 0;
  for (; column + 2 * lanes <= product.columns; column += 2 * lanes) {
    add_scaled<dtype, depth, 2>(product, step, column, lanes, ahead);
  }
  for (; column < product.columns; column += lanes) {
    add_scaled<dtype, depth, 1>(product, step, column, product.columns - column, ahead);
  }
}

template <DType dtype>
void stream_rows(const HostProduct product) {
  if (!product.accumulate) {
    for (std::int64_t row = 0; row < product.rows; ++row)
      std::fill_n(product.out.row(row), product.columns, 0.0F);
  }
  const std::int64_t ahead =
      prefetch_distance<Stored<dtype>>(sweep_depth, product.columns, product.b.row_stride);
  std::int64_t step = 0;
  for (; step + sweep_depth <= product.depth; step += sweep_depth)
    sweep<dtype, sweep_depth>(product, step, ahead);
  for (; step < product.depth; ++step) sweep<dtype, 1>(product, step, ahead);
}

/// For a dtype that the build has no loops for: `b` goes through a float32 tile.
[[maybe_unused]] void stream_widened(const HostProduct& product) {
  constexpr std::int64_t side = 64;
  std::array<float, side * side> elements;
  const HostRows tile{elements.data(), side};
  for (std::int64_t column = 0; column < product.columns; column += side) {
    for (std::int64_t step = 0; step < product.depth; step += side) {
      const std::int64_t columns = std::min(side, product.columns - column);
      const std::int64_t depth = std::min(side, product.depth - step);
      kernels::pack(product.b.from(step, column), depth, columns, tile);
      stream_rows<float32>({product.a.from(0, step),
                            tile.view(),
                            {product.out.data + column, product.out.stride},
                            product.rows,
                            columns,
                            depth,
                            product.accumulate || step > 0});
    }
  }
}

template <DType dtype>
void stream(const HostProduct& product) {
  if constexpr (!runtime::is_precompiled(dtype)) {
    stream_widened(product);
  } else if (product.b.row_stride == 1) {
    stream_columns<dtype>(product);
  } else {
    stream_rows<dtype>(product);
  }
}

void multiply_streaming(const HostProduct& product) {
  switch (product.b.dtype) {
    case float16: return stream<float16>(product);
    case bfloat16: return stream<bfloat16>(product);
    default: return stream<float32>(product);
  }
}

}  // namespace
}  // namespace raddle::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace raddle::kernels {

void multiply_streaming(const HostProduct& product) { RADDLE_DISPATCH(multiply_streaming)(product); }

}  // namespace raddle::kernels
#endif
