#pragma once

#include <cstdint>
#include <optional>

#include "raddle/reduction.h"
#include "raddle/tensor.h"

// Masks are bool, and a true entry keeps. They are computed inside the kernel that reads them.

namespace raddle {

/// As int64. NaN is not zero.
RADDLE_API Tensor count_nonzero(const Tensor& x, const Axes& axes = {}, ReduceOptions options = {});

struct CausalMaskOptions {
  std::optional<std::int64_t> window = {};  ///< The most keys that a query sees, its own included.
};
/// `[queries, keys]`: true where a key does not come after its query. The last query aligns with the last
/// key.
RADDLE_API Tensor causal_mask(std::int64_t queries, std::int64_t keys, Device device = {},
                              CausalMaskOptions options = {});

/// `[..., max_length]`: true at the positions below each of the integer `lengths`.
RADDLE_API Tensor length_mask(const Tensor& lengths, std::int64_t max_length);

/// `x` with `value` where `mask` is true. Both broadcast to `x`, whose dtype stays.
RADDLE_API Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value);

}  // namespace raddle
