#pragma once

#include <optional>

#include "raddle/tensor.h"

namespace raddle {

struct ReduceOptions {
  bool keepdims = false;  ///< Leaves each reduced axis in place, with size 1.
};
inline constexpr ReduceOptions keep_dims{.keepdims = true};

struct VarianceOptions {
  double correction = 0;  ///< The divisor is the count less this.
  bool keepdims = false;
};

// 16-bit floats accumulate in float32. `sum` and `prod` give int64 for bool and signed integers, and uint64
// for unsigned ones. `mean`, `var` and `stddev` give float32 for integers.
RADDLE_API Tensor sum(const Tensor& x, const Axes& axes = {}, ReduceOptions options = {});
RADDLE_API Tensor prod(const Tensor& x, const Axes& axes = {}, ReduceOptions options = {});
RADDLE_API Tensor mean(const Tensor& x, const Axes& axes = {}, ReduceOptions options = {});
RADDLE_API Tensor var(const Tensor& x, const Axes& axes = {}, VarianceOptions options = {});
/// Python's `std`, a name that C++ has taken.
RADDLE_API Tensor stddev(const Tensor& x, const Axes& axes = {}, VarianceOptions options = {});

// NaN passes through. Reducing an empty axis throws ValueError.
RADDLE_API Tensor max(const Tensor& x, const Axes& axes = {}, ReduceOptions options = {});
RADDLE_API Tensor min(const Tensor& x, const Axes& axes = {}, ReduceOptions options = {});

// The position of the first NaN, or else of the first extreme, as int64. With no axis, in the flattened
// tensor.
RADDLE_API Tensor argmax(const Tensor& x, std::optional<int> axis = {}, ReduceOptions options = {});
RADDLE_API Tensor argmin(const Tensor& x, std::optional<int> axis = {}, ReduceOptions options = {});

RADDLE_API Tensor any(const Tensor& x, const Axes& axes = {}, ReduceOptions options = {});
RADDLE_API Tensor all(const Tensor& x, const Axes& axes = {}, ReduceOptions options = {});

}  // namespace raddle
