#pragma once

#include <cstddef>
#include <cstdint>

#include "raddle/dtype.h"

// The vector loops that the CPU's products and attention are made of. Each runs on the calling thread, with
// the instruction set in use. Strides count elements.

namespace raddle::kernels {

/// The most float32 lanes that a vector has, and the floats in a cache line.
constexpr std::int64_t widest_lanes = 16;

/// A view of float32, float16 or bfloat16 elements. `pack` also reads bool, as 0 or 1.
struct HostMatrix {
  const void* data;
  DType dtype;
  std::int64_t row_stride;
  std::int64_t column_stride;

  HostMatrix advanced(std::int64_t elements) const {
    return {static_cast<const std::byte*>(data) + elements * size_of(dtype), dtype, row_stride,
            column_stride};
  }
  HostMatrix from(std::int64_t row, std::int64_t column) const {
    return advanced(row * row_stride + column * column_stride);
  }
  HostMatrix transposed() const { return {data, dtype, column_stride, row_stride}; }
};

/// Float32 rows whose elements are adjacent.
struct HostRows {
  float* data;
  std::int64_t stride;

  float* row(std::int64_t index) const { return data + index * stride; }
  HostRows from(std::int64_t row, std::int64_t column) const {
    return {data + row * stride + column, stride};
  }
  HostMatrix view() const { return {data, float32, stride, 1}; }
};

class Lookahead;

/// `out[rows, columns] = a[rows, depth] @ b[depth, columns]`, or `+=`.
struct HostProduct {
  HostMatrix a;
  HostMatrix b;
  HostRows out;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  bool accumulate;
  Lookahead* lookahead = nullptr;  ///< `multiply` turns it every `steps_per_turn` steps of a register block.
};
constexpr std::int64_t steps_per_turn = 32;

/// The block of a result that `multiply` keeps in registers. A panel is that many columns.
struct RegisterBlock {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t lanes;
};
RegisterBlock register_block();

/// Converts and copies. Fast if either of the source's strides is 1.
void pack(const HostMatrix& source, std::int64_t rows, std::int64_t columns, HostRows target);

/// The same, into one dense `[rows, panel]` array after another. Zeros fill up the last vector of each row.
void pack_panels(const HostMatrix& source, std::int64_t rows, std::int64_t columns, float* target);

/// `source` itself if it already is float32 with adjacent columns, and otherwise its copy in `spare`.
inline HostMatrix as_float_rows(const HostMatrix& source, std::int64_t rows, std::int64_t columns,
                                HostRows spare) {
  if (source.dtype == float32 && source.column_stride == 1) return source;
  pack(source, rows, columns, spare);
  return spare.view();
}

/// For operands in the cache. Both are float32, and `a` has any strides. The columns of a panel of `b` are
/// adjacent and are read in whole vectors; its panels are `panel_stride` apart.
void multiply(const HostProduct& product, std::int64_t panel_stride);

/// For a few rows times a `b` that comes from memory: reads it once, in place. `a` is float32 with adjacent
/// columns. One of the strides of `b` is 1.
void multiply_streaming(const HostProduct& product);

}  // namespace raddle::kernels
