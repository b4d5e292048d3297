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

/// As `make_writable`. If that takes a copy of a row-major tensor, returns the original, which a scatter may
/// read instead, so that the copy never runs.
Tensor make_writable_for_scatter(Tensor& x, WriteOptions options);

/// `x` is writable, and `values` have its dtype and broadcast to the target's shape.
void scatter_values(Tensor& x, const ScatterTarget& target, const Tensor& values, ScatterOptions options,
                    const Tensor& original = {});

/// The elements of the row-major `x` where `mask`, which has its shape, is true. Waits for the device.
Tensor true_elements(const Tensor& x, const Tensor& mask);

/// The int64 positions of the elements that are not zero in the flattened `x`. Waits for the device.
Tensor true_positions(const Tensor& x);

/// The coordinates in `shape` of row-major `positions`.
std::vector<Tensor> unravel(Tensor positions, const Shape& shape);

}  // namespace raddle::ops
