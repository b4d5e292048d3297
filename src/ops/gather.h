#pragma once

#include "core/layout.h"
#include "raddle/gather.h"

namespace raddle::ops {

/// Elements of a tensor's memory, each of which an index moves by some multiple of a stride.
struct ScatterTarget {
  Shape shape;
  int axis = 0;   ///< Only elements that differ along it can meet.
  Layout layout;  ///< At index 0. Its stride for `axis` is that of the indices' steps.
  std::int64_t extent = 0;
  Tensor indices;  ///< They broadcast to `shape`.
};

/// `x` is writable, and `values` have its dtype and broadcast to the target's shape.
void scatter_values(Tensor& x, const ScatterTarget& target, const Tensor& values, ScatterOptions options);

/// The int64 positions of the elements that are not zero in the flattened `x`. Waits for the device.
Tensor true_positions(const Tensor& x);

/// The coordinates in `shape` of row-major `positions`.
std::vector<Tensor> unravel(Tensor positions, const Shape& shape);

}  // namespace raddle::ops
