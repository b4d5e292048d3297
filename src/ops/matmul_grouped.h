#pragma once

#include "raddle/tensor.h"

// The two halves of `ragged_matmul`, for callers whose products share their groups.

namespace raddle::ops {

/// As int32, where each group starts, and then `rows`. Sizes that do not add up to that are reported as a bad
/// index into an axis of `checked_extent`.
Tensor group_starts(const Tensor& sizes, std::int64_t rows, std::int64_t checked_extent);

/// The shapes have been checked.
Tensor ragged_product(const Tensor& a, const Tensor& b, const Tensor& starts, const Tensor& rows = {});

/// Whether `ragged_product` can take `rows`: the int32 row of a contiguous `a` for each row of the result.
bool can_gather_rows(const Tensor& a, const Tensor& b);

}  // namespace raddle::ops
