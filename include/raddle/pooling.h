#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "raddle/tensor.h"

// Inputs are `[batch, channels]` and then the spatial axes. If the channels of each pixel are side by side in
// memory, so are the result's. A size of type `Shape` is one number, or one for each spatial axis.

namespace raddle::nn {

struct MaxPoolOptions {
  Shape stride = {};  ///< By default the kernel's size.
  Shape padding = {0};
  Shape dilation = {1};
  bool ceil_mode = false;  ///< Keeps a last window that reaches past the padding.
};

/// The greatest element of each window. NaN passes through. Pools also take inputs with no batch axis.
RADDLE_API Tensor max_pool1d(const Tensor& x, const Shape& kernel_size, const MaxPoolOptions& options = {});
RADDLE_API Tensor max_pool2d(const Tensor& x, const Shape& kernel_size, const MaxPoolOptions& options = {});
RADDLE_API Tensor max_pool3d(const Tensor& x, const Shape& kernel_size, const MaxPoolOptions& options = {});

struct AveragePoolOptions {
  Shape stride = {};  ///< By default the kernel's size.
  Shape padding = {0};
  bool ceil_mode = false;
  bool count_include_pad = true;
  std::optional<std::int64_t> divisor_override = {};
};

/// The mean of each window. Integers give float32.
RADDLE_API Tensor avg_pool1d(const Tensor& x, const Shape& kernel_size,
                             const AveragePoolOptions& options = {});
RADDLE_API Tensor avg_pool2d(const Tensor& x, const Shape& kernel_size,
                             const AveragePoolOptions& options = {});
RADDLE_API Tensor avg_pool3d(const Tensor& x, const Shape& kernel_size,
                             const AveragePoolOptions& options = {});

/// Output `i` of `n` pools the inputs from `floor(i * size / n)` up to `ceil((i + 1) * size / n)`.
RADDLE_API Tensor adaptive_max_pool1d(const Tensor& x, const Shape& output_size);
RADDLE_API Tensor adaptive_max_pool2d(const Tensor& x, const Shape& output_size);
RADDLE_API Tensor adaptive_max_pool3d(const Tensor& x, const Shape& output_size);
RADDLE_API Tensor adaptive_avg_pool1d(const Tensor& x, const Shape& output_size);
RADDLE_API Tensor adaptive_avg_pool2d(const Tensor& x, const Shape& output_size);
RADDLE_API Tensor adaptive_avg_pool3d(const Tensor& x, const Shape& output_size);

enum class Interpolation : std::uint8_t {
  nearest,        ///< In `interpolate`, it rounds positions down.
  nearest_exact,  ///< Compares the centres of pixels.
  linear,
  cubic,
  area,  ///< As `adaptive_avg_pool2d`. Only for `interpolate`.
};

struct InterpolateOptions {
  Shape size = {};  ///< Give this or `scale_factor`.
  std::vector<double> scale_factor = {};
  Interpolation mode = Interpolation::nearest;
  /// For `linear` and `cubic`: lines up the centres of the corner pixels, rather than their outer edges.
  bool align_corners = false;
};

/// Resizes one to three spatial axes.
RADDLE_API Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

/// What lies outside the input.
enum class GridPadding : std::uint8_t { zeros, border, reflection };

struct GridSampleOptions {
  Interpolation mode = Interpolation::linear;
  GridPadding padding_mode = GridPadding::zeros;
  bool align_corners = false;
};

/// Samples `x` at the points of `grid`, which is `[batch]`, the result's spatial axes, and then a coordinate
/// from -1 to 1 for each spatial axis of `x`, the last one first.
RADDLE_API Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options = {});

}  // namespace raddle::nn
