#pragma once

#include <cstdint>
#include <memory>

#include "kernels/routine.h"

namespace raddle::kernels {

/// Takes an int32 permutation of `count` positions, and gives the place of each position in it. The general
/// scatter would need the places in memory first, which is another launch.
std::shared_ptr<const Routine> inverse_order(std::int64_t count);

}  // namespace raddle::kernels
