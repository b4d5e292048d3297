#pragma once

#include <vector>

#include "kernels/quant/packed_layout.h"
#include "ops/pointwise.h"
#include "raddle/quant.h"

// What the quantised operations share.

namespace raddle::quant {

/// `q` with the axes that it was packed with. Throws ValueError if it is undefined.
QuantizedTensor as_stored(const QuantizedTensor& q);

/// The product of all sizes but the last.
std::int64_t rows_of(const Shape& shape);

/// Throws TypeError unless `dtype` is float32, float16 or bfloat16.
void require_plain_float(std::string_view role, DType dtype);

/// `x` itself if it is contiguous and aligned as a `PackedLayout` needs, and else a copy.
Tensor aligned_for_kernels(const Tensor& x);

/// The block that a group size or a block size asks for in a tensor of `shape`, if either is given.
std::optional<BlockSize> chosen_block(const Shape& shape, std::optional<std::int64_t> group_size,
                                      std::optional<BlockSize> block_size);
/// `shape` with a size for each block.
Shape shape_of_scales(Shape shape, BlockSize block);

/// A matrix, or the rows of a tensor, as a routine takes it.
struct PackedMatrix {
  kernels::PackedLayout layout;
  Tensor data;
  Tensor scales = {};
  Tensor zero_points = {};

  void append_operands(std::vector<Tensor>& operands) const {
    operands.push_back(data);
    if (layout.has_scales) operands.push_back(scales);
    if (layout.has_zero_points) operands.push_back(zero_points);
  }
};
/// Ignores a transposition.
PackedMatrix packed_matrix(const QuantizedTensor& q);

}  // namespace raddle::quant
