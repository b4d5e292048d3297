#pragma once

#include "ops/spatial.h"
#include "raddle/elementwise.h"

// What pooling and resampling share.

namespace raddle::ops {

/// Throws unless `x` holds real numbers, and has pixels.
inline void require_poolable(const Tensor& x) {
  const char* name = OperationScope::name();
  if (x.dtype() == bool_ || !is_primitive(x.dtype()))
    fail<TypeError>("{}: is not defined for {}. Cast to float32 with astype.", name, x.dtype());
  for (int axis = 2; axis < x.ndim(); ++axis) {
    if (x.shape(axis) == 0)
      fail<ValueError>("{}: the spatial axes of the input {} must not be empty.", name, x.shape());
  }
}

inline Tensor as_floats(const Tensor& x) { return is_floating(x.dtype()) ? x : astype(x, float32); }

/// Axes that go from the spatial sizes of `input` to `sizes`.
inline Windows resized_windows(const Shape& input, const Shape& sizes) {
  Windows windows;
  for (int axis = 0; axis < sizes.size(); ++axis)
    windows[window_index(sizes.size(), axis)] = {input[2 + axis], sizes[axis]};
  return windows;
}

}  // namespace raddle::ops
