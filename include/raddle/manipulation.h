#pragma once

#include <vector>

#include "raddle/tensor.h"

namespace raddle {

/// A view where the strides allow it, else a copy. One size may be -1.
RADDLE_API Tensor reshape(const Tensor& x, const Shape& shape);

// These are views, and cost nothing.
RADDLE_API Tensor permute_dims(const Tensor& x, const Shape& axes);
RADDLE_API Tensor swapaxes(const Tensor& x, int first, int second);
RADDLE_API Tensor moveaxis(const Tensor& x, int source, int destination);
/// Swaps the last two axes.
RADDLE_API Tensor matrix_transpose(const Tensor& x);
RADDLE_API Tensor broadcast_to(const Tensor& x, const Shape& shape);
RADDLE_API Tensor expand_dims(const Tensor& x, int axis = 0);
/// Drops axes of size 1; by default all of them.
RADDLE_API Tensor squeeze(const Tensor& x, const Axes& axes = {});
RADDLE_API Tensor flip(const Tensor& x, const Axes& axes = {});
RADDLE_API std::vector<Tensor> unstack(const Tensor& x, int axis = 0);

/// `x` itself if it is contiguous, else a row-major copy.
RADDLE_API Tensor contiguous(const Tensor& x);
/// A row-major copy in memory of its own: it no longer depends on a base, a file or borrowed memory.
RADDLE_API Tensor copy(const Tensor& x);

RADDLE_API Tensor concat(const std::vector<Tensor>& tensors, int axis = 0);
RADDLE_API Tensor stack(const std::vector<Tensor>& tensors, int axis = 0);

}  // namespace raddle
