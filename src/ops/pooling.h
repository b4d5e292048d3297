#pragma once

#include "ops/spatial.h"
#include "raddle/complex.h"
#include "raddle/elementwise.h"

// What pooling and resampling share.

namespace raddle::ops {

/// Throws unless `x` holds numbers, and has pixels.
inline void require_poolable(const Tensor& x) {
  const char* name = OperationScope::name();
  if (x.dtype() == bool_)
    fail<TypeError>("{}: is not defined for {}. Cast to float32 with astype.", name, x.dtype());
  for (int axis = 2; axis < x.ndim(); ++axis) {
    if (x.shape(axis) == 0)
      fail<ValueError>("{}: the spatial axes of the input {} must not be empty.", name, x.shape());
  }
}

inline Tensor as_floats(const Tensor& x) { return is_integer(x.dtype()) ? astype(x, float32) : x; }

/// The result of the `PixelRoutine` that `routine_for` makes, with the channels, dtype and layout of `x`. A
/// complex image goes through it part by part. `grid` is a further operand, if defined.
inline Tensor map_pixels(
    const Tensor& x, const Windows& windows,
    FunctionRef<std::shared_ptr<const kernels::Routine>(const kernels::SpatialGeometry&)> routine_for,
    const Tensor& grid = {}) {
  const bool channels_last = is_channels_last(x);
  const auto run = [&](const Tensor& image) {
    const kernels::SpatialGeometry geometry = geometry_of(image, x.shape(1), windows, channels_last);
    const std::array operands = {image, grid};
    return run_on_pixels(routine_for(geometry), geometry, std::span(operands).first(grid.defined() ? 2 : 1));
  };
  if (is_primitive(x.dtype())) return run(x);
  return in_layout(is_complex(x.dtype()) ? make_complex(run(real(x)), run(imag(x)))
                                         : astype(run(astype(x, float8_holder)), x.dtype()),
                   channels_last);
}

/// Axes that go from the spatial sizes of `input` to `sizes`.
inline Windows resized_windows(const Shape& input, const Shape& sizes) {
  Windows windows;
  for (int axis = 0; axis < sizes.size(); ++axis)
    windows[window_index(sizes.size(), axis)] = {input[2 + axis], sizes[axis]};
  return windows;
}

}  // namespace raddle::ops
