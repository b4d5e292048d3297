#pragma once

#include "core/arithmetic.h"
#include "kernels/recurrent/tiled_routine.h"

namespace raddle::kernels {

/// `h = a * h + b` over `[batch, length, channels]`. The length is cut into parts, which run side by side.
struct LinearGeometry {
  enum class Mode : std::uint8_t {
    states_after,   ///< The result has the state after each step.
    states_before,  ///< Or before it.
    summaries,      ///< It has each part's product of `a`, as `[batch, parts, channels]`.
  };

  std::int64_t batch = 0;
  std::int64_t length = 0;
  std::int64_t channels = 0;
  std::int64_t part_length = 0;
  std::array<Strides3, 3> strides = {};  ///< Of `a`, `b` and the states in the result.
  Mode mode = Mode::states_after;

  std::int64_t parts() const { return ceil_div(length, part_length); }
  bool is_time_last() const { return strides[2][2] != 1; }
};

/// The whole length, unless that would leave most of the device idle: parts take a second pass.
std::int64_t linear_part_length(const LinearGeometry& geometry, const runtime::Capabilities& capabilities);

/// Operands: `a`, `b`, memory for the last state (with `summaries`, that of each part), and perhaps each
/// part's first state. States are row-major.
std::shared_ptr<const Routine> linear_recurrence_routine(const LinearGeometry& geometry);

}  // namespace raddle::kernels
