#pragma once

#include "kernels/variant.h"

// The variant for maps that read an array across its grain, in square blocks that are turned in registers.

namespace raddle::kernels {

/// The side of a block on a CPU: a cache line of 32-bit elements.
inline constexpr int cpu_block_lanes = 16;

/// Whether the map only reads across the grain, in vectors that the device can move. The lanes must be
/// chosen.
bool transposes_in_blocks(const Problem& problem, const runtime::Capabilities& capabilities);

/// None unless it does.
Variants block_transposing_map_variants(const Problem& problem, const runtime::Capabilities& capabilities);

}  // namespace raddle::kernels
