#pragma once

#include "kernels/gather/scatter.h"

namespace raddle::kernels {

/// A team takes one part of a row.
struct ScatterTiling {
  lang::TeamShape team;
  int lanes = 1;
  bool is_split = false;        ///< A row has several parts.
  bool shares_targets = false;  ///< Several CPU threads walk the axis, and each writes its own targets.
};

/// Which operand has the old values, if the scatter `copies`.
inline int old_values_operand(const ScatterGeometry& geometry) {
  return geometry.method == ScatterMethod::in_shared ? 2 : 3;
}

/// Its own arguments are: tasks, tasks in a workgroup, the length of a part, parts, the threads that share
/// out the targets (a power of two), the target's offset, the extent and the block; then the shape, and the
/// strides in the geometry's order.
ir::Kernel trace_scatter(const Problem& problem, const ScatterGeometry& geometry, const ScatterTiling& tiling,
                         bool folds_blocks, int subgroup_size);

}  // namespace raddle::kernels
