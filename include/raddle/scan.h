#pragma once

#include <optional>

#include "raddle/tensor.h"

// Running totals along an axis, which may be left out only if `x` has at most one. 8- and 16-bit floats
// accumulate in float32.

namespace raddle {

struct CumulativeOptions {
  /// What `x` is cast to first. By default int64 for bool and signed integers, uint64 for unsigned ones, and
  /// else that of `x`.
  std::optional<DType> dtype = {};
  bool include_initial = false;  ///< The axis gains a first entry: 0 for a sum, and 1 for a product.
};

RADDLE_API Tensor cumulative_sum(const Tensor& x, std::optional<int> axis = {},
                                 CumulativeOptions options = {});
RADDLE_API Tensor cumulative_prod(const Tensor& x, std::optional<int> axis = {},
                                  CumulativeOptions options = {});

// From the first NaN on, every entry is NaN.
RADDLE_API Tensor cumulative_max(const Tensor& x, std::optional<int> axis = {});
RADDLE_API Tensor cumulative_min(const Tensor& x, std::optional<int> axis = {});

/// `log(cumulative_sum(exp(x)))`, with no overflow on the way. Gives float32 for integers.
RADDLE_API Tensor logcumsumexp(const Tensor& x, std::optional<int> axis = {});

}  // namespace raddle
