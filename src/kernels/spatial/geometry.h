#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>

#include "raddle/dtype.h"

// The sizes that convolution, pooling and resampling share.

namespace raddle::kernels {

/// Depth, height and width. Images of fewer axes have size 1 along the first ones.
inline constexpr int spatial_axes = 3;
inline constexpr int width_axis = spatial_axes - 1;

/// Along one axis, output `i` reads the inputs at `i * stride - padding + tap * dilation`.
struct WindowAxis {
  std::int64_t input = 1;
  std::int64_t output = 1;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t padding = 0;  ///< Before the first element. It may be negative.

  std::int64_t span() const { return (taps - 1) * dilation + 1; }
  /// How far the last window reaches past the last element.
  std::int64_t overhang() const { return (output - 1) * stride - padding + span() - input; }
  /// More than any coordinate that a kernel forms, also in its spare lanes.
  std::int64_t reach() const { return input + std::abs(padding) + span() + (output + 1024) * stride; }
  bool leaves_input() const { return padding > 0 || overhang() > 0; }
  bool is_trivial() const { return input == 1 && output == 1 && taps == 1 && padding == 0; }
};

/// A batch of images, and the pixels that are made of it. No size is zero.
struct SpatialGeometry {
  DType dtype = float32;
  std::int64_t images = 1;
  std::int64_t channels = 1;
  std::int64_t output_channels = 1;
  std::array<WindowAxis, spatial_axes> axes = {};
  std::int64_t image_stride = 0;  ///< The input's, in elements.
  std::int64_t channel_stride = 0;
  std::array<std::int64_t, spatial_axes> strides = {};
  bool channels_last = false;  ///< The result's layout.

  std::int64_t taps() const { return axes[0].taps * axes[1].taps * axes[2].taps; }
  /// In one output image.
  std::int64_t pixels() const { return axes[0].output * axes[1].output * axes[2].output; }
};

}  // namespace raddle::kernels
