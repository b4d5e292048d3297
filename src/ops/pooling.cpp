#include "raddle/pooling.h"

#include <algorithm>

#include "kernels/pooling/pooling.h"
#include "ops/pooling.h"
#include "raddle/creation.h"
#include "raddle/reduction.h"

namespace raddle::nn {
namespace {

using kernels::Pooling;
using kernels::WindowAxis;
using ops::OperationScope;
using ops::Windows;

Tensor checked(const Tensor& x, bool averages) {
  ops::require_poolable(x);
  if (!averages && is_complex(x.dtype()))
    fail<TypeError>("{}: complex numbers have no order. Pool their abs or their parts.",
                    OperationScope::name());
  return averages ? ops::as_floats(x) : x;
}

/// Windows that tile the image are reductions, whose threads can share a large one.
bool is_reduction(const Windows& windows, const Pooling& pooling) {
  constexpr std::int64_t large_window = 256;
  std::int64_t taps = 1;
  std::int64_t pixels = 1;
  for (const WindowAxis& window : windows) {
    if (window.padding != 0 || window.span() != window.taps || window.output * window.taps != window.input ||
        (window.output > 1 && window.stride != window.taps)) {
      return false;
    }
    taps *= window.taps;
    pixels *= window.output;
  }
  return pooling.divisor == 0 && (pixels == 1 || taps >= large_window);
}

Tensor reduce_tiles(const Tensor& x, const Windows& windows, bool averages) {
  const bool channels_last = ops::is_channels_last(x);
  Shape split = {x.shape(0)};
  Shape taps;
  if (!channels_last) split.push_back(x.shape(1));
  for (const WindowAxis& window : std::span(windows).last(ops::spatial_rank(x))) {
    split.push_back(window.output);
    taps.push_back(split.size());
    split.push_back(window.taps);
  }
  if (channels_last) split.push_back(x.shape(1));
  const Tensor tiles = reshape(channels_last ? ops::channels_to_end(x) : x, split);
  const Tensor result = averages ? mean(tiles, Axes(taps)) : max(tiles, Axes(taps));
  return channels_last ? ops::channels_from_end(result) : result;
}

Tensor pool(const Tensor& x, const Windows& windows, const Pooling& pooling) {
  if (x.size() == 0) return empty(ops::output_shape(x.shape(), x.shape(1), windows), x.dtype(), x.device());
  if (is_reduction(windows, pooling)) return reduce_tiles(x, windows, pooling.averages);
  return ops::map_pixels(x, windows,
                         [&](const auto& geometry) { return kernels::window_pool(geometry, pooling); });
}

Tensor slide(const char* name, int rank, const Tensor& input, const Shape& kernel_size,
             const MaxPoolOptions& options, const Pooling& pooling) {
  const OperationScope scope(name);
  return ops::with_batch(input, rank, [&](const Tensor& x) {
    Windows windows =
        ops::windows_over(x.shape(), kernel_size, options.stride.empty() ? kernel_size : options.stride,
                          options.padding, options.dilation);
    for (WindowAxis& window : windows) {
      if (window.padding > window.span() / 2)
        fail<ValueError>("{}: padding {} must be at most half of the kernel's size {}.", name,
                         options.padding, kernel_size);
      const std::int64_t length =
          window.input + 2 * window.padding + (options.ceil_mode ? window.stride - 1 : 0);
      ops::require_window_fits(window, length, x.shape());
      window.output = (length - window.span()) / window.stride + 1;
      // No window starts in the padding at the end.
      if (options.ceil_mode && (window.output - 1) * window.stride >= window.input + window.padding)
        --window.output;
    }
    return pool(checked(x, pooling.averages), windows, pooling);
  });
}

Tensor average(const char* name, int rank, const Tensor& x, const Shape& kernel_size,
               const AveragePoolOptions& options) {
  if (options.divisor_override == 0) fail<ValueError>("{}: divisor_override must not be 0.", name);
  return slide(name, rank, x, kernel_size, {options.stride, options.padding, {1}, options.ceil_mode},
               {true, options.count_include_pad, options.divisor_override.value_or(0)});
}

Tensor adapt(const char* name, int rank, const Tensor& input, const Shape& output_size, bool averages) {
  const OperationScope scope(name);
  return ops::with_batch(input, rank, [&](const Tensor& given) {
    const Tensor x = checked(given, averages);
    Windows windows = ops::resized_windows(x.shape(), ops::per_axis("output_size", output_size, rank, 0));
    const Shape shape = ops::output_shape(x.shape(), x.shape(1), windows);
    if (element_count(shape) == 0) return empty(shape, x.dtype(), x.device());
    const auto divides = [](const WindowAxis& window) { return window.input % window.output == 0; };
    if (std::all_of(windows.begin(), windows.end(), divides)) {
      for (WindowAxis& window : windows) window.taps = window.stride = window.input / window.output;
      return pool(x, windows, {.averages = averages});
    }
    return ops::map_pixels(x, windows,
                           [&](const auto& geometry) { return kernels::adaptive_pool(geometry, averages); });
  });
}

}  // namespace

Tensor max_pool1d(const Tensor& x, const Shape& kernel_size, const MaxPoolOptions& options) {
  return slide("max_pool1d", 1, x, kernel_size, options, {});
}

Tensor max_pool2d(const Tensor& x, const Shape& kernel_size, const MaxPoolOptions& options) {
  return slide("max_pool2d", 2, x, kernel_size, options, {});
}

Tensor max_pool3d(const Tensor& x, const Shape& kernel_size, const MaxPoolOptions& options) {
  return slide("max_pool3d", 3, x, kernel_size, options, {});
}

Tensor avg_pool1d(const Tensor& x, const Shape& kernel_size, const AveragePoolOptions& options) {
  return average("avg_pool1d", 1, x, kernel_size, options);
}

Tensor avg_pool2d(const Tensor& x, const Shape& kernel_size, const AveragePoolOptions& options) {
  return average("avg_pool2d", 2, x, kernel_size, options);
}

Tensor avg_pool3d(const Tensor& x, const Shape& kernel_size, const AveragePoolOptions& options) {
  return average("avg_pool3d", 3, x, kernel_size, options);
}

Tensor adaptive_max_pool1d(const Tensor& x, const Shape& output_size) {
  return adapt("adaptive_max_pool1d", 1, x, output_size, false);
}

Tensor adaptive_max_pool2d(const Tensor& x, const Shape& output_size) {
  return adapt("adaptive_max_pool2d", 2, x, output_size, false);
}

Tensor adaptive_max_pool3d(const Tensor& x, const Shape& output_size) {
  return adapt("adaptive_max_pool3d", 3, x, output_size, false);
}

Tensor adaptive_avg_pool1d(const Tensor& x, const Shape& output_size) {
  return adapt("adaptive_avg_pool1d", 1, x, output_size, true);
}

Tensor adaptive_avg_pool2d(const Tensor& x, const Shape& output_size) {
  return adapt("adaptive_avg_pool2d", 2, x, output_size, true);
}

Tensor adaptive_avg_pool3d(const Tensor& x, const Shape& output_size) {
  return adapt("adaptive_avg_pool3d", 3, x, output_size, true);
}

}  // namespace raddle::nn
