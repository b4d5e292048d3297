// The outputs of a transposed convolution whose positions are equal modulo the stride, a "phase", are an
// ordinary convolution with some of the taps. All phases run as one, as further output channels, and are then
// interleaved. Padding that is no multiple of the stride then leaves a rim to crop, unless some phases'
// windows are moved.

#include <algorithm>

#include "core/arithmetic.h"
#include "kernels/key_writer.h"
#include "ops/convolution.h"
#include "raddle/creation.h"
#include "raddle/indexing.h"

namespace raddle::nn {
namespace {

using kernels::WindowAxis;
using ops::OperationScope;
using ops::Windows;

/// The ordinary window that gives all phases of `transposed`.
WindowAxis phase_window(const WindowAxis& transposed) {
  const std::int64_t stride = transposed.stride;
  const std::int64_t first = transposed.padding / stride;
  WindowAxis window = {.input = transposed.input,
                       .output = (transposed.padding + transposed.output - 1) / stride - first + 1,
                       .taps = stride == 1 ? transposed.taps : ceil_div(transposed.span(), stride),
                       .dilation = stride == 1 ? transposed.dilation : 1};
  window.padding = window.span() - 1 - first;
  return window;
}

/// From `[inputs, outputs / groups, taps...]` to the weight whose outputs are `[groups, phases..., outputs /
/// groups]`. With `moves`, the first phase is that of the first output.
Tensor phase_weight(const Tensor& weight, std::span<const WindowAxis> windows, std::int64_t groups,
                    bool moves) {
  const int rank = static_cast<int>(windows.size());
  Shape spread = {weight.shape(0), weight.shape(1)};
  Shape split = {groups, weight.shape(0) / groups, weight.shape(1)};
  Shape merged = {weight.shape(1) * groups};
  std::vector<Index> places = {ellipsis};
  Shape tap_axes;
  Shape order = {0};
  for (int axis = 0; axis < rank; ++axis) {
    const WindowAxis& window = windows[axis];
    const std::int64_t taps = phase_window(window).taps;
    const std::int64_t step = window.stride == 1 ? 1 : window.dilation;
    spread.push_back(taps * window.stride);
    places.emplace_back(Slice{0, (window.taps - 1) * step + 1, step});
    tap_axes.push_back(split.size());
    split.push_back(taps);
    order.push_back(split.size());
    split.push_back(window.stride);
    merged[0] *= window.stride;
    merged.push_back(taps);
  }
  order.push_back(2);
  for (const std::int64_t axis : tap_axes) order.push_back(axis);
  order.push_back(1);
  merged.push_back(split[1]);

  Tensor padded = weight;
  if (spread != weight.shape()) {
    padded = zeros(spread, weight.dtype(), weight.device());
    write_slice(padded, places, weight);
  }
  Tensor phases = flip(reshape(padded, split), Axes(tap_axes));
  for (int axis = 0; moves && axis < rank; ++axis) {
    const std::int64_t rim = windows[axis].padding % windows[axis].stride;
    const int phase_axis = static_cast<int>(tap_axes[axis]) + 1;
    // A flip is a view.
    if (rim > 0)
      phases = windows[axis].stride == 2 ? flip(phases, phase_axis) : roll(phases, {-rim}, phase_axis);
  }
  return ops::channels_from_end(reshape(contiguous(permute_dims(phases, order)), merged));
}

/// From the result of `phase_weight` to a view of the transposed convolution's.
Tensor interleave(const Tensor& phases, std::span<const WindowAxis> windows, std::int64_t groups,
                  std::int64_t channels, bool moves) {
  const int rank = static_cast<int>(windows.size());
  const Tensor pixels = ops::channels_to_end(phases);
  Shape split = pixels.shape();
  split.back() = groups;
  Shape merged = {phases.shape(0)};
  Shape order = {0};
  std::vector<Index> kept = {Slice{}};
  for (int axis = 0; axis < rank; ++axis) {
    const WindowAxis& window = windows[axis];
    order.push_back(1 + axis);
    order.push_back(split.size());
    split.push_back(window.stride);
    merged.push_back(split[1 + axis] * window.stride);
    const std::int64_t rim = moves ? 0 : window.padding % window.stride;
    kept.emplace_back(Slice{rim, rim + window.output});
  }
  order.push_back(1 + rank);
  order.push_back(split.size());
  split.push_back(channels / groups);
  merged.push_back(channels);
  return ops::channels_from_end(slice(reshape(permute_dims(reshape(pixels, split), order), merged), kept));
}

/// Whether moving windows spares the copy that crops, and each phase can fill a tile by itself.
bool is_better_moved(const Tensor& x, std::span<const WindowAxis> windows, std::int64_t groups,
                     std::int64_t channels) {
  constexpr std::int64_t least_channels = 64;
  const auto has_rim = [](const WindowAxis& window) { return window.padding % window.stride != 0; };
  const auto is_whole = [](const WindowAxis& window) { return window.output % window.stride == 0; };
  return groups == 1 && channels >= least_channels &&
         x.shape(1) * size_of(x.dtype()) % kernels::piece_bytes == 0 &&
         std::any_of(windows.begin(), windows.end(), has_rim) &&
         std::all_of(windows.begin(), windows.end(), is_whole);
}

/// Each window's `input` is the size of `x`, and its `output` the result's.
Tensor convolve_transposed(const Tensor& x, const Tensor& weight, const Windows& all, std::int64_t groups,
                           bool channels_last) {
  const std::int64_t channels = weight.shape(1) * groups;
  const Shape shape = ops::output_shape(x.shape(), channels, all);
  if (element_count(shape) == 0 || x.size() == 0) return zeros(shape, x.dtype(), x.device());
  const std::span<const WindowAxis> windows = std::span(all).last(ops::spatial_rank(x));
  Windows ordinary;
  std::transform(all.begin(), all.end(), ordinary.begin(), phase_window);
  const bool moves = is_better_moved(x, windows, groups, channels);
  const Tensor weights = phase_weight(weight, windows, groups, moves);
  if (weights.shape(0) == channels) return ops::convolve(x, weights, ordinary, groups, channels_last);
  kernels::Phases phases;
  for (int axis = 0; moves && axis < kernels::spatial_axes; ++axis) {
    const WindowAxis& window = all[axis];
    phases[axis] = {window.stride, window.stride - window.padding % window.stride};
    ordinary[axis].output = window.output / window.stride;
  }
  return interleave(moves ? ops::multiply_patches({x, weights}, ordinary, 1, true, 0, phases)
                          : ops::convolve(x, weights, ordinary, groups, true),
                    windows, groups, channels, moves);
}

Windows transposed_windows(const Shape& input, const Shape& weight,
                           const TransposedConvolutionOptions& options) {
  const char* name = OperationScope::name();
  const int rank = input.size() - 2;
  if (options.groups < 1 || input[1] % options.groups != 0 ||
      options.groups > std::max<std::int64_t>(input[1], 1))
    fail<ValueError>("{}: groups must divide the channels of the input {}, but is {}.", name, input,
                     options.groups);
  if (weight.size() != input.size() || weight[0] != input[1]) {
    fail<ValueError>(
        "{}: an input of shape {} needs a weight of shape [{}, outputs / groups] and then {} kernel sizes, "
        "not {}.",
        name, input, input[1], rank, weight);
  }
  Windows windows = ops::windows_over(input, Shape(std::span(weight).subspan(2)), options.stride,
                                      options.padding, options.dilation);
  const Shape extra = ops::per_axis("output_padding", options.output_padding, rank, 0);
  for (int axis = 0; axis < rank; ++axis) {
    WindowAxis& window = windows[ops::window_index(rank, axis)];
    if (extra[axis] >= std::max(window.stride, window.dilation))
      fail<ValueError>("{}: output_padding {} must be less than the stride or the dilation.", name, extra);
    validate_shape(name, {window.input, window.stride});
    window.output = (window.input - 1) * window.stride - 2 * window.padding + window.span() + extra[axis];
    if (window.output < 1)
      fail<ValueError>("{}: padding {} leaves nothing of the result for an input of shape {}. Pad less.",
                       name, options.padding, input);
  }
  return windows;
}

Tensor transposed(const char* name, int rank, const Tensor& input, const Tensor& weight, const Tensor& bias,
                  const TransposedConvolutionOptions& options) {
  const OperationScope scope(name);
  return ops::with_batch(input, rank, [&](const Tensor& x) {
    const Windows windows = transposed_windows(x.shape(), weight.shape(), options);
    ops::require_bias(bias, weight.shape(1) * options.groups);
    const bool channels_last = ops::stays_channels_last(x, weight);
    return ops::biased_product(x, weight, bias, channels_last, [&](const Tensor& a, const Tensor& b) {
      return convolve_transposed(a, b, windows, options.groups, channels_last);
    });
  });
}

}  // namespace

Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const TransposedConvolutionOptions& options) {
  return transposed("conv_transpose1d", 1, x, weight, bias, options);
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const TransposedConvolutionOptions& options) {
  return transposed("conv_transpose2d", 2, x, weight, bias, options);
}

Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const TransposedConvolutionOptions& options) {
  return transposed("conv_transpose3d", 3, x, weight, bias, options);
}

Tensor conv_input_gradient(const Shape& input_shape, const Tensor& weight, const Tensor& output_gradient,
                           const ConvolutionOptions& options) {
  const OperationScope scope("conv_input_gradient");
  Windows windows = ops::gradient_windows(input_shape, weight.shape(), output_gradient, options);
  for (WindowAxis& window : windows) std::swap(window.input, window.output);
  const bool channels_last = ops::stays_channels_last(output_gradient, weight);
  return ops::biased_product(output_gradient, ops::conjugated(weight), {}, channels_last,
                             [&](const Tensor& a, const Tensor& b) {
                               return convolve_transposed(a, b, windows, options.groups, channels_last);
                             });
}

}  // namespace raddle::nn
