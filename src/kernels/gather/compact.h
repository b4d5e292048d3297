#pragma once

#include <cstdint>
#include <memory>

#include "kernels/routine.h"

// The positions of a flat mask's true entries, tile by tile. The mask is the first operand.

namespace raddle::kernels {

inline constexpr int mask_tile = 2048;

/// Gives how many there are in each tile.
std::shared_ptr<const Routine> count_true(std::int64_t length);
/// Takes the running sum of those counts as well, and gives the int64 positions, or those elements of a third
/// operand.
std::shared_ptr<const Routine> list_true(std::int64_t length);

}  // namespace raddle::kernels
