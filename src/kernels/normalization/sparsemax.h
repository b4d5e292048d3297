#pragma once

#include "kernels/routine.h"

namespace raddle::kernels {

/// Sparsemax of each row of one row-major operand.
std::shared_ptr<const Routine> sparsemax_routine(std::int64_t rows, std::int64_t length);

}  // namespace raddle::kernels
