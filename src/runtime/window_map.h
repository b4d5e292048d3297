#pragma once

#include <array>
#include <cstdint>

#include "runtime/backend.h"

namespace raddle::runtime {

/// Channels-last images as Hopper's copy engine reads them: a line of channels for each of a run of windows,
/// which goes on through rows and images, with the 128-byte swizzle. Lists are innermost first.
struct WindowMapRequest {
  Binding base;
  DType dtype = bfloat16;
  int spatial_axes = 2;                      ///< 1 to 3.
  std::array<std::int64_t, 5> extents = {};  ///< Channels, the spatial axes, images.
  std::array<std::int64_t, 4> strides = {};  ///< In bytes, for all but the channels.
  std::array<int, 3> first_starts = {};      ///< Of windows, counted from the first element.
  std::array<int, 3> last_starts = {};       ///< Counted from the last element.
  std::array<int, 3> steps = {};
  int channels = 0;  ///< In one copy.
  int windows = 0;
};

/// What a backend with `NativeTarget::hopper` also is.
class WindowMapper {
 public:
  virtual ~WindowMapper() = default;
  virtual TensorMap encode_window_map(const WindowMapRequest& request) = 0;
};

}  // namespace raddle::runtime
