#pragma once

#include <memory>
#include <span>

#include "core/function_ref.h"
#include "kernels/spatial/geometry.h"
#include "ops/channels_last.h"
#include "ops/pointwise.h"

// What convolution and pooling share. Images are `[batch, channels]` and then one to three spatial axes.

namespace raddle::ops {

using Windows = std::array<kernels::WindowAxis, kernels::spatial_axes>;

inline int spatial_rank(const Tensor& x) { return x.ndim() - 2; }
/// The entry of `windows` for one of the last `rank` axes.
inline int window_index(int rank, int axis) { return kernels::spatial_axes - rank + axis; }

/// Calls `body` on `x`, with a batch axis if it has none.
Tensor with_batch(const Tensor& x, int rank, FunctionRef<Tensor(const Tensor&)> body);

/// An option's value for each of `rank` axes, given one or as many. Throws ValueError if any is below
/// `least`.
Shape per_axis(const char* option, const Shape& given, int rank, std::int64_t least);

/// Windows over images of shape `shape`, with no `output` yet.
Windows windows_over(const Shape& shape, const Shape& taps, const Shape& stride, const Shape& padding,
                     const Shape& dilation);
/// Throws ValueError unless the window fits into `length`, an axis of `shape` with its padding.
void require_window_fits(const kernels::WindowAxis& window, std::int64_t length, const Shape& shape);

Shape output_shape(const Shape& input, std::int64_t channels, const Windows& windows);
kernels::SpatialGeometry geometry_of(const Tensor& x, std::int64_t output_channels, const Windows& windows,
                                     bool channels_last);

/// The result of a `PixelRoutine`, in its geometry's layout.
Tensor run_on_pixels(std::shared_ptr<const kernels::Routine> routine,
                     const kernels::SpatialGeometry& geometry, std::span<const Tensor> operands);

/// `x` itself if it is dense in that layout, else a copy.
inline Tensor in_layout(const Tensor& x, bool channels_last) {
  return channels_last ? channels_from_end(contiguous(channels_to_end(x))) : contiguous(x);
}

/// `x` itself if it has that dtype or is not defined.
Tensor converted(const Tensor& x, DType dtype);

/// What the kernels read in place of 8-bit floats, all of which it holds. The cast of their result fuses.
constexpr DType float8_holder = float16;

}  // namespace raddle::ops
