#pragma once

#include "kernels/problem.h"

namespace raddle::kernels {

/// Whether the inner axis of a row has several dimensions, and `access` runs through them as through one
/// consecutive dimension. Finding its place then takes no division. It is part of the problem's key.
inline bool is_flat_along_row(const Problem& problem, const Access& access) {
  const Axis inner = problem.axes[1];
  if (problem.skeleton != Skeleton::row || inner.dimensions() < 2) return false;
  std::int64_t stride = 1;
  for (int dimension = inner.stop - 1; dimension >= inner.first; stride *= problem.extents[dimension--]) {
    if (access.strides[dimension] != stride) return false;
  }
  return true;
}

}  // namespace raddle::kernels
