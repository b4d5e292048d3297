#include <algorithm>

#include "core/arithmetic.h"
#include "ops/convolution.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/indexing.h"
#include "raddle/reduction.h"

namespace raddle::nn {
namespace {

using kernels::WindowAxis;
using ops::Windows;

/// The result is small and its sums are long, so shares of the pixels keep the device busy.
std::int64_t choose_parts(const kernels::ConvolutionGeometry& geometry,
                          const runtime::Capabilities& capabilities) {
  constexpr std::int64_t tile = 128;
  constexpr std::int64_t least_pixels = 512;
  // Some drivers end a thread's loops after 65,535 rounds.
  constexpr std::int64_t most_pixels = 256 << 10;
  const std::int64_t pixels = geometry.part_pixels();
  const std::int64_t tiles = geometry.groups * ceil_div(geometry.m(), tile) * ceil_div(geometry.n(), tile);
  const std::int64_t busy = (capabilities.is_gpu() ? 2 : 4) * capabilities.compute_units / tiles;
  const std::int64_t wanted = std::max(std::min(busy, pixels / least_pixels), ceil_div(pixels, most_pixels));
  std::int64_t parts = wanted;
  while (pixels % parts != 0) --parts;
  return parts;
}

/// `[outputs, taps..., inputs]`, as a product.
Tensor multiply_in_parts(const Tensor& input, const Tensor& gradient, const Windows& windows,
                         std::int64_t groups, Shape shape) {
  const Tensor x = ops::with_adjacent_channels(input, groups);
  kernels::ConvolutionGeometry geometry = {ops::geometry_of(x, gradient.shape(1), windows, true)};
  geometry.product = kernels::ConvolutionProduct::weight_gradient;
  geometry.groups = groups;
  geometry.parts = choose_parts(geometry, runtime::Backend::of(x.device()).capabilities());
  shape.insert(0, geometry.parts);
  const Tensor parts =
      fusion::run(kernels::implicit_gemm(geometry), std::array{x, ops::in_layout(gradient, true)}, shape,
                  accumulator_of(x.dtype()), x.device());
  return sum(parts, 0);
}

/// The same for groups of one input channel, as a reduction over a view of the windows.
Tensor reduce_windows(const Tensor& x, const Tensor& gradient, const Windows& all, const Shape& shape) {
  const int rank = ops::spatial_rank(x);
  const std::span<const WindowAxis> windows = std::span(all).last(rank);
  const bool channels_last = ops::is_channels_last(x);
  Tensor padded = x;
  if (std::any_of(windows.begin(), windows.end(),
                  [](const WindowAxis& window) { return window.leaves_input(); })) {
    Shape sizes = {x.shape(0)};
    std::vector<Index> inside = {ellipsis};
    for (const WindowAxis& window : windows) {
      sizes.push_back(window.padding + window.input + std::max<std::int64_t>(window.overhang(), 0));
      inside.emplace_back(Slice{window.padding, window.padding + window.input});
    }
    sizes.insert(channels_last ? sizes.size() : 1, x.shape(1));
    padded = zeros(sizes, x.dtype(), x.device());
    if (channels_last) padded = ops::channels_from_end(padded);
    write_slice(padded, inside, x);
  }

  // The axes are the taps, the outputs of a group, the groups, and then the images and pixels that are
  // summed.
  const std::int64_t multiplier = gradient.shape(1) / x.shape(1);
  Shape space = {multiplier, x.shape(1), x.shape(0)};
  Strides x_strides = {0, padded.strides()[1], padded.strides()[0]};
  Strides gradient_strides = {gradient.strides()[1], gradient.strides()[1] * multiplier,
                              gradient.strides()[0]};
  Shape summed;
  for (int axis = 0; axis < rank; ++axis) {
    space.insert(axis, windows[axis].taps);
    x_strides.insert(axis, padded.strides()[2 + axis] * windows[axis].dilation);
    gradient_strides.insert(axis, 0);
    space.push_back(windows[axis].output);
    x_strides.push_back(padded.strides()[2 + axis] * windows[axis].stride);
    gradient_strides.push_back(gradient.strides()[2 + axis]);
    summed.push_back(rank + 3 + axis);
  }
  summed.push_back(rank + 2);
  const auto view = [&](const Tensor& base, const Strides& strides) {
    return ops::converted(fusion::view(base, space, strides, fusion::offset_of(base)),
                          accumulator_of(x.dtype()));
  };
  const Tensor sums = sum(view(padded, x_strides) * view(gradient, gradient_strides), Axes(summed));
  return reshape(swapaxes(reshape(sums, {-1, multiplier, x.shape(1)}), 0, 2), shape);
}

}  // namespace

Tensor conv_weight_gradient(const Tensor& x, const Shape& weight_shape, const Tensor& output_gradient,
                            const ConvolutionOptions& options) {
  const ops::OperationScope scope("conv_weight_gradient");
  const DType dtype = ops::convolution_dtype({x, output_gradient});
  const Windows windows = ops::gradient_windows(x.shape(), weight_shape, output_gradient, options);
  if (x.size() == 0 || output_gradient.size() == 0) return zeros(weight_shape, dtype, x.device());
  Shape shape = weight_shape;
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  const auto product = [&](const Tensor& input, const Tensor& gradient) {
    const Tensor sums = options.groups > 1 && weight_shape[1] == 1
                            ? reduce_windows(input, gradient, windows, shape)
                            : multiply_in_parts(input, gradient, windows, options.groups, shape);
    // An 8-bit result is rounded once, by the caller.
    return ops::channels_from_end(is_float8(dtype) ? sums : ops::converted(sums, input.dtype()));
  };
  return ops::biased_product(ops::conjugated(x), output_gradient, {}, ops::is_channels_last(x), product);
}

}  // namespace raddle::nn
