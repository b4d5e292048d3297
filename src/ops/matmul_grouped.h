#pragma once

#include "raddle/tensor.h"

// The two halves of `ragged_matmul`, for callers whose products share their groups.

namespace raddle::ops {

/// As int32, where each group starts, and then `rows`. Sizes that do not add up to that are reported as a bad
/// index into an axis of `checked_extent`.
Tensor group_starts(const Tensor& sizes, std::int64_t rows, std::int64_t checked_extent);

/// The shapes have been checked.
Tensor ragged_product(const Tensor& a, const Tensor& b, const Tensor& starts);

}  // namespace raddle::ops
