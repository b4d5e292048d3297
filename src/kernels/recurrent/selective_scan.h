#pragma once

#include "core/arithmetic.h"
#include "kernels/recurrent/tiled_routine.h"

namespace raddle::kernels {

/// A GPU's thread keeps this many states of a channel, and their rates, in registers.
inline constexpr std::int64_t most_selective_states = 32;

/// Mamba's scan over `[batch, length, channels]`. The length is cut into parts, which run side by side.
struct SelectiveGeometry {
  std::int64_t batch = 0;
  std::int64_t length = 0;
  std::int64_t channels = 0;
  std::int64_t groups = 1;
  std::int64_t states = 0;
  std::array<Strides3, 2> strides = {};  ///< Of `x` and `delta`, whose channels are consecutive.
  std::int64_t part_length = 0;
  /// Instead of the output, the result has what each part multiplies its first state by.
  bool summarizes = false;

  std::int64_t parts() const { return ceil_div(length, part_length); }
};

/// The whole length, unless that would leave most of the device idle: parts take a second pass.
std::int64_t selective_part_length(const SelectiveGeometry& geometry,
                                   const runtime::Capabilities& capabilities);

/// Operands: `x`, `delta`, and in row-major order `a`, `b`, memory for the last state (when it summarises,
/// that of each part), then otherwise `c` and perhaps each part's first state. `b` and `c` are
/// `[batch, groups, length, states]`, and states `[batch, parts, states, channels]`.
std::shared_ptr<const Routine> selective_scan_routine(const SelectiveGeometry& geometry);

}  // namespace raddle::kernels
