#pragma once

#include "kernels/problem.h"

namespace raddle::kernels {

/// A row is a run along the result's last axis.
struct RemapTiling {
  int lanes = 1;
  int threads = 1;
  int items = 1;                ///< On a GPU, the vectors of a thread.
  bool straddles_rows = false;  ///< On a GPU: a vector may end in the next row, but not beyond.
  bool reads_vectors = false;   ///< On a GPU: each vector is an aligned one of the source, or all padding.
  bool streams = false;         ///< On a CPU: stores bypass the caches.
  bool has_long_axes = false;   ///< Positions along an axis need 64 bits.
  bool divides_quickly = false;
};

/// Its own arguments: two words of padding, the count of rows, and each axis's size, stride and shift, and
/// the `Divider` of its extent. On a CPU then the parts of a row, their length, and the parts of a workgroup.
ir::Kernel trace_remap(const Problem& problem, const RemapTiling& tiling);

}  // namespace raddle::kernels
