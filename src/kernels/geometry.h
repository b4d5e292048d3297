#pragma once

#include <array>
#include <cstdint>

#include "raddle/dtype.h"

// The sizes and strides of a contraction. Strides count elements, and may be zero or negative.

namespace raddle::kernels {

/// `out[batch, m, n] = sum over k of a[batch, m, k] * b[batch, k, n]`. No size is zero.
/// The output's batch is `outer * batches[1] + inner`.
struct ContractionGeometry {
  DType dtype = float32;  ///< Of both operands.
  std::array<std::int64_t, 2> batches = {1, 1};
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::array<std::int64_t, 4> a_strides = {};  ///< Outer batch, inner batch, m, k.
  std::array<std::int64_t, 4> b_strides = {};  ///< Outer batch, inner batch, k, n.
};

}  // namespace raddle::kernels
