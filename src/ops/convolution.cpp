#include "ops/convolution.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "kernels/key_writer.h"
#include "ops/matmul_complex.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/matmul.h"

namespace raddle::ops {
namespace {

using kernels::ConvolutionProduct;

bool is_on_gpu(const Tensor& x) { return runtime::Backend::of(x.device()).capabilities().is_gpu(); }

/// A product of such small groups would leave most of each tile idle.
bool is_direct(const Tensor& weight, std::int64_t groups) {
  constexpr std::int64_t most_pairs = 16;
  return weight.shape(1) * (weight.shape(0) / groups) <= most_pairs || (groups > 1 && weight.shape(1) == 1);
}

Tensor convolve_directly(const Tensor& x, const Tensor& weight, const Windows& windows, std::int64_t groups,
                         bool channels_last) {
  const kernels::SpatialGeometry geometry = geometry_of(x, weight.shape(0), windows, channels_last);
  const Tensor by_taps = channels_to_end(weight);
  const Tensor weights = contiguous(geometry.channels_last ? moveaxis(by_taps, 0, -1) : by_taps);
  return run_on_pixels(kernels::direct_convolution(geometry, groups), geometry, std::array{x, weights});
}

bool is_pointwise(const Windows& windows) {
  return std::all_of(windows.begin(), windows.end(), [](const kernels::WindowAxis& window) {
    return window.taps == 1 && window.stride == 1 && window.padding == 0 && window.output == window.input;
  });
}

Tensor mix_channels(const Tensor& x, const Tensor& weight, const Shape& shape, bool channels_last) {
  const Tensor matrix = reshape(weight, {weight.shape(0), weight.shape(1)});
  if (channels_last) return channels_from_end(matmul(channels_to_end(x), matrix_transpose(matrix)));
  return reshape(matmul(matrix, reshape(x, {x.shape(0), x.shape(1), -1})), shape);
}

/// A GPU reads channels in runs only if they fill whole ones. For a small product, that is not worth two
/// copies.
bool lacks_whole_runs(const Tensor& x, const Tensor& weight, const Shape& shape) {
  constexpr std::int64_t least_multiplications = 1 << 20;
  return is_on_gpu(x) && x.shape(1) * size_of(x.dtype()) % kernels::piece_bytes != 0 &&
         element_count(shape) >= least_multiplications / (weight.size() / weight.shape(0));
}

/// Fills up the channels with zeros. If they are few, a row of taps then counts as the channels of one tap,
/// in a view whose pixels overlap.
Tensor multiply_padded(const Tensor& x, const Tensor& weight, Windows windows, bool channels_last) {
  constexpr std::int64_t few_channels = 16;
  const std::int64_t channels = round_up(x.shape(1), kernels::piece_bytes / size_of(x.dtype()));
  kernels::WindowAxis& across = windows[kernels::width_axis];
  const bool joins_taps = channels <= few_channels && across.dilation == 1 && across.padding >= 0;
  Shape widths = {0, channels - x.shape(1)};
  Tensor weights = nn::pad(channels_to_end(weight), widths);
  if (joins_taps) widths = {0, widths[1], across.padding, std::max<std::int64_t>(across.overhang(), 0)};
  Tensor pixels = nn::pad(channels_to_end(x), widths);
  if (joins_taps) {
    const int axis = x.ndim() - 2;
    const auto joined = [&](const Tensor& dense, std::int64_t columns) {
      Shape shape = dense.shape();
      Strides strides = dense.strides();
      shape[axis] = columns;
      shape.back() = across.taps * channels;
      strides[axis] = across.stride * channels;
      return fusion::view(dense, shape, strides, fusion::offset_of(dense));
    };
    pixels = joined(contiguous(pixels), across.output);
    weights = joined(contiguous(weights), 1);
    across = {.input = across.output, .output = across.output};
  }
  return multiply_patches({channels_from_end(pixels), channels_from_end(weights)}, windows, 1, channels_last);
}

Tensor convolution(const char* name, int rank, const Tensor& input, const Tensor& weight, const Tensor& bias,
                   const nn::ConvolutionOptions& options) {
  const OperationScope scope(name);
  return with_batch(input, rank, [&](const Tensor& x) {
    const Windows windows = convolution_windows(x.shape(), weight.shape(), options);
    require_bias(bias, weight.shape(0));
    const bool channels_last = stays_channels_last(x, weight);
    return biased_product(x, weight, bias, channels_last, [&](const Tensor& a, const Tensor& b) {
      return convolve(a, b, windows, options.groups, channels_last);
    });
  });
}

}  // namespace

DType convolution_dtype(std::initializer_list<Tensor> tensors) {
  const Tensor& first = *tensors.begin();
  DType dtype = first.dtype();
  for (const Tensor& tensor : tensors) {
    if (!tensor.defined()) continue;
    if (tensor.device() != first.device()) {
      fail<ValueError>("{}: the operands are on different devices, {} and {}. Move one with to_device.",
                       OperationScope::name(), first.device().name(), tensor.device().name());
    }
    dtype = result_type(dtype, tensor.dtype());
  }
  if (dtype == bool_)
    fail<TypeError>("{}: is not defined for {}. Cast to float32 with astype.", OperationScope::name(), dtype);
  return dtype;
}

void require_bias(const Tensor& bias, std::int64_t channels) {
  if (bias.defined() && bias.shape() != Shape{channels}) {
    fail<ValueError>("{}: the bias must have the shape [{}], one for each output channel, not {}.",
                     OperationScope::name(), channels, bias.shape());
  }
}

Windows convolution_windows(const Shape& input, const Shape& weight, const nn::ConvolutionOptions& options) {
  const char* name = OperationScope::name();
  const std::int64_t groups = options.groups;
  if (groups < 1 || input[1] % groups != 0)
    fail<ValueError>("{}: groups must divide the channels of the input {}, but is {}.", name, input, groups);
  if (weight.size() != input.size() || weight[1] != input[1] / groups || weight[0] % groups != 0) {
    fail<ValueError>(
        "{}: an input of shape {} in {} groups needs a weight of shape [a multiple of {}, {}] and then {} "
        "kernel sizes, not {}.",
        name, input, groups, groups, input[1] / groups, input.size() - 2, weight);
  }
  Windows windows = windows_over(input, Shape(std::span(weight).subspan(2)), options.stride, options.padding,
                                 options.dilation);
  for (kernels::WindowAxis& window : windows) {
    if (options.same_size && (window.stride != 1 || window.padding != 0))
      fail<ValueError>(
          "{}: padding to the same size needs a stride of 1 and no other padding. Give the padding as "
          "numbers.",
          name);
    const std::int64_t length = window.input + (options.same_size ? window.span() - 1 : 2 * window.padding);
    require_window_fits(window, length, input);
    if (options.same_size) window.padding = (window.span() - 1) / 2;
    window.output = (length - window.span()) / window.stride + 1;
  }
  return windows;
}

Windows gradient_windows(const Shape& input, const Shape& weight, const Tensor& output_gradient,
                         const nn::ConvolutionOptions& options) {
  const char* name = OperationScope::name();
  for (const Shape* shape : {&input, &weight}) validate_shape(name, *shape);
  if (input.size() < 3 || input.size() > 2 + kernels::spatial_axes)
    fail<ValueError>("{}: the input must be [batch, channels] and then 1 to 3 spatial axes, not {}.", name,
                     input);
  const Windows windows = convolution_windows(input, weight, options);
  const Shape expected = output_shape(input, weight[0], windows);
  if (output_gradient.shape() != expected) {
    fail<ValueError>(
        "{}: an input of shape {} and a weight of shape {} give the shape {}, but the gradient has {}.", name,
        input, weight, expected, output_gradient.shape());
  }
  return windows;
}

bool stays_channels_last(const Tensor& x, const Tensor& weight) {
  return is_channels_last(x) || (weight.ndim() > 3 && is_channels_last(weight));
}

Tensor convolve(const Tensor& x, const Tensor& weight, const Windows& windows, std::int64_t groups,
                bool channels_last) {
  const Shape shape = output_shape(x.shape(), weight.shape(0), windows);
  if (element_count(shape) == 0 || x.size() == 0) return zeros(shape, x.dtype(), x.device());
  if (is_direct(weight, groups)) return convolve_directly(x, weight, windows, groups, channels_last);
  if (groups == 1 && is_pointwise(windows)) return mix_channels(x, weight, shape, channels_last);
  if (groups == 1 && lacks_whole_runs(x, weight, shape))
    return multiply_padded(x, weight, windows, channels_last);
  return multiply_patches({x, weight}, windows, groups, channels_last);
}

Tensor with_adjacent_channels(const Tensor& x, std::int64_t groups) {
  const bool has_runs = x.shape(1) / groups * size_of(x.dtype()) % kernels::piece_bytes == 0;
  return x.strides()[1] == 1 || (is_on_gpu(x) && !has_runs) ? x : in_layout(x, true);
}

Tensor multiply_patches(std::vector<Tensor> operands, const Windows& windows, std::int64_t groups,
                        bool channels_last, std::int64_t offset_groups, const kernels::Phases& phases) {
  // Below this, images share tiles, at the price of a division for each run of the result.
  constexpr std::int64_t pixels_to_fill_tiles = 1024;
  const Tensor& x = operands[0] = with_adjacent_channels(operands[0], groups);
  operands[1] = in_layout(operands[1], true);
  kernels::ConvolutionGeometry geometry = {geometry_of(x, operands[1].shape(0), windows, channels_last)};
  geometry.groups = groups * count_of(phases);
  geometry.phases = phases;
  geometry.offset_groups = offset_groups;
  geometry.has_mask = operands.size() > 3;
  if (!geometry.channels_last) {
    geometry.product = ConvolutionProduct::outputs_by_pixels;
    geometry.parts = geometry.pixels() >= pixels_to_fill_tiles ? geometry.images : 1;
  }
  Shape shape = output_shape(x.shape(), geometry.output_channels, windows);
  const auto run = [&](const Shape& space) {
    return fusion::run(kernels::implicit_gemm(geometry), operands, space, x.dtype(), x.device());
  };
  // The copies that put axes in order become the product's epilogue.
  if (geometry.channels_last) {
    std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    return channels_from_end(
        reshape(contiguous(swapaxes(run({geometry.groups, geometry.m(), geometry.n()}), 0, 1)), shape));
  }
  if (geometry.parts == geometry.images) return run(shape);
  return reshape(
      contiguous(swapaxes(run({geometry.output_channels, geometry.images, geometry.pixels()}), 0, 1)), shape);
}

Tensor with_bias(const Tensor& y, const Tensor& bias, bool channels_last) {
  if (!bias.defined()) return in_layout(y, channels_last);
  if (channels_last) return channels_from_end(channels_to_end(y) + bias);
  Shape column = Shape::filled(y.ndim() - 1, 1);
  column[0] = bias.size();
  return contiguous(y + reshape(bias, column));
}

Tensor biased_product(const Tensor& a, const Tensor& b, const Tensor& bias, bool channels_last,
                      FunctionRef<Tensor(const Tensor&, const Tensor&)> product) {
  const DType dtype = convolution_dtype({a, b});
  const DType part = is_float8(dtype) ? float8_holder : is_complex(dtype) ? real_dtype_of(dtype) : dtype;
  const auto multiply = [&](const Tensor& left, const Tensor& right) {
    return product(converted(left, part), converted(right, part));
  };
  if (is_float8(dtype)) {
    const Tensor y = with_bias(multiply(a, b), bias, channels_last);
    return in_layout(converted(y, convolution_dtype({a, b, bias})), channels_last);
  }
  return with_bias(is_complex(dtype) ? combine_part_products(a, b, multiply) : multiply(a, b), bias,
                   channels_last);
}

}  // namespace raddle::ops

namespace raddle::nn {

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvolutionOptions& options) {
  return ops::convolution("conv1d", 1, x, weight, bias, options);
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvolutionOptions& options) {
  return ops::convolution("conv2d", 2, x, weight, bias, options);
}

Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvolutionOptions& options) {
  return ops::convolution("conv3d", 3, x, weight, bias, options);
}

}  // namespace raddle::nn
