#pragma once

#include "core/layout.h"
#include "raddle/indexing.h"

// What slices, gathers and scatters share.

namespace raddle::ops {

/// `value` as it will be written to a region of `x`. As in NumPy, it may have more axes than the region if
/// they have size 1.
Tensor conform(const Operand& value, const Tensor& x, const Shape& region);

/// Gives `x` memory of its own if it may not write to what it has.
void make_writable(Tensor& x, WriteOptions options);

/// Throws unless `indices` are integers, and the axis has something to choose from or `count` is 0.
void require_indices(const Tensor& indices, const Tensor& x, int axis, std::int64_t count);

/// The shape of `take_along_axis`.
Shape shape_along_axis(const Tensor& x, const Tensor& indices, int axis);

}  // namespace raddle::ops
