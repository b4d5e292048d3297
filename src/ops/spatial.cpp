#include "ops/spatial.h"

#include <algorithm>
#include <utility>

#include "raddle/elementwise.h"

namespace raddle::ops {

Tensor with_batch(const Tensor& x, int rank, FunctionRef<Tensor(const Tensor&)> body) {
  if (x.ndim() == rank + 1) return squeeze(body(expand_dims(x, 0)), 0);
  if (x.ndim() != rank + 2) {
    fail<ValueError>(
        "{}: the input must be [batch, channels] or [channels], and then {} spatial axes, not {}.",
        OperationScope::name(), rank, x.shape());
  }
  return body(x);
}

Shape per_axis(const char* option, const Shape& given, int rank, std::int64_t least) {
  // Products of two then cannot overflow.
  constexpr std::int64_t most = std::int64_t{1} << 30;
  if (given.size() != 1 && given.size() != rank) {
    fail<ValueError>("{}: {} must be one number, or one for each of the {} spatial axes, not {}.",
                     OperationScope::name(), option, rank, given);
  }
  if (std::any_of(given.begin(), given.end(),
                  [&](std::int64_t value) { return value < least || value > most; }))
    fail<ValueError>("{}: {} must be from {} to {}, not {}.", OperationScope::name(), option, least, most,
                     given);
  return given.size() == rank ? given : Shape::filled(rank, given[0]);
}

Windows windows_over(const Shape& shape, const Shape& taps, const Shape& stride, const Shape& padding,
                     const Shape& dilation) {
  const int rank = shape.size() - 2;
  const Shape all_taps = per_axis("the kernel's size", taps, rank, 1);
  validate_shape(OperationScope::name(), all_taps);
  const Shape strides = per_axis("stride", stride, rank, 1);
  const Shape paddings = per_axis("padding", padding, rank, 0);
  const Shape dilations = per_axis("dilation", dilation, rank, 1);
  Windows windows;
  for (int axis = 0; axis < rank; ++axis)
    windows[window_index(rank, axis)] = {shape[2 + axis], 0, all_taps[axis], strides[axis], dilations[axis],
                                         paddings[axis]};
  return windows;
}

void require_window_fits(const kernels::WindowAxis& window, std::int64_t length, const Shape& shape) {
  if (window.span() <= length) return;
  fail<ValueError>(
      "{}: a window that spans {} does not fit into an axis of {} that is {} long with its padding. Pad "
      "more, or use a smaller kernel.",
      OperationScope::name(), window.span(), shape, length);
}

Shape output_shape(const Shape& input, std::int64_t channels, const Windows& windows) {
  Shape shape = {input[0], channels};
  for (const kernels::WindowAxis& window : std::span(windows).last(input.size() - 2))
    shape.push_back(window.output);
  validate_shape(OperationScope::name(), shape);
  return shape;
}

kernels::SpatialGeometry geometry_of(const Tensor& x, std::int64_t output_channels, const Windows& windows,
                                     bool channels_last) {
  const auto stride = [&](int axis) { return x.shape(axis) > 1 ? x.strides()[axis] : 0; };
  kernels::SpatialGeometry geometry = {x.dtype(), x.shape(0), x.shape(1), output_channels,
                                       windows,   stride(0),  stride(1)};
  for (int axis = 0; axis < spatial_rank(x); ++axis)
    geometry.strides[window_index(spatial_rank(x), axis)] = stride(2 + axis);
  // With one pixel the layouts are the same, and only channels can fill the lanes.
  geometry.channels_last = channels_last || geometry.pixels() == 1;
  return geometry;
}

Tensor run_on_pixels(std::shared_ptr<const kernels::Routine> routine,
                     const kernels::SpatialGeometry& geometry, std::span<const Tensor> operands) {
  Shape shape = output_shape(operands[0].shape(), geometry.output_channels, geometry.axes);
  if (geometry.channels_last) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  const Tensor result =
      fusion::run(std::move(routine), operands, shape, geometry.dtype, operands[0].device());
  return geometry.channels_last ? channels_from_end(result) : result;
}

Tensor converted(const Tensor& x, DType dtype) {
  return !x.defined() || x.dtype() == dtype ? x : astype(x, dtype);
}

}  // namespace raddle::ops
