#pragma once

#include "raddle/manipulation.h"

// Images have the shape `[batch, channels, ...]` in either layout. Results are row-major, so a channels-last
// one is computed with its channels moved to the end.

namespace raddle::ops {

inline Tensor channels_to_end(const Tensor& x) { return moveaxis(x, 1, -1); }
inline Tensor channels_from_end(const Tensor& x) { return moveaxis(x, -1, 1); }

/// Whether the channels of each pixel are side by side, and there are several of both.
inline bool is_channels_last(const Tensor& x) {
  return x.ndim() > 2 && x.strides()[1] == 1 && x.shape()[1] > 1 && x.size() > x.shape()[0] * x.shape()[1];
}

/// Whether elementwise results follow the layout of `x`, so that they fuse with the convolutions around them.
/// With three axes, it could as well be a batch of transposed matrices.
inline bool passes_on_channels_last(const Tensor& x) {
  return (x.ndim() == 4 || x.ndim() == 5) && is_channels_last(x) && x.shape().back() > 1 &&
         channels_to_end(x).is_contiguous();
}

}  // namespace raddle::ops
