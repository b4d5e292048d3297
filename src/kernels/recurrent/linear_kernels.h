#pragma once

#include "core/format.h"
#include "kernels/recurrent/linear_recurrence.h"

namespace raddle::kernels {

struct LinearTiling {
  int width = 1;   ///< The channels of a workgroup.
  int lanes = 1;   ///< Those of a vector.
  int slices = 1;  ///< On a GPU, the threads that share a channel's time.
  int steps = 1;   ///< What each takes of it in a round. On a CPU, the lanes of a vector along time.
  /// Whether `a`, `b` and the result move in whole vectors: along a time that is last, or else across
  /// channels.
  std::array<bool, 3> is_consecutive = {};

  int threads() const { return width / lanes * slices; }
  std::string name() const { return text("{} channels by {}, {} slices of {}", width, lanes, slices, steps); }
};

ir::Kernel trace_linear_on_cpu(const Problem& problem, const LinearGeometry& geometry,
                               const LinearTiling& tiling);
ir::Kernel trace_linear_on_gpu(const Problem& problem, const LinearGeometry& geometry,
                               const LinearTiling& tiling);
/// Adds the arguments of either, and returns the number of workgroups.
std::int64_t prepare_linear_launch(const LinearGeometry& geometry, const LinearTiling& tiling,
                                   Launcher& launcher);

}  // namespace raddle::kernels
