#pragma once

#include <algorithm>
#include <array>

#include "kernels/routine.h"

namespace raddle::kernels {

/// A sample's states live in its threads' own memory.
inline constexpr std::int64_t longest_ctc_target = (1 << 15) - 1;

struct CtcGeometry {
  std::int64_t time = 0;
  std::int64_t batch = 0;
  std::int64_t classes = 0;
  std::array<std::int64_t, 3> strides = {};  ///< Of the log-probabilities, along the three above.
  std::int64_t labels = 0;                   ///< In a row of the targets.
  bool is_packed = false;                    ///< All the samples' labels are in one row.
  std::int64_t blank = 0;

  /// No input can spell a longer one.
  std::int64_t longest_target() const { return std::min(labels, time); }
};

/// Each sample's loss. Operands: log-probabilities, and in row-major order the targets, the input lengths and
/// the target lengths.
std::shared_ptr<const Routine> ctc_loss_routine(const CtcGeometry& geometry);

}  // namespace raddle::kernels
