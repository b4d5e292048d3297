#pragma once

#include <memory>

#include "kernels/routine.h"

namespace raddle::kernels {

/// Turns one operand of `groups` sizes into int32 starts that rise from 0 to `rows`, whatever the sizes are,
/// and reports sizes that had to be changed for that.
std::shared_ptr<const Routine> group_starts(std::int64_t groups, std::int64_t stride, std::int64_t rows,
                                            std::int64_t checked_extent);

/// Operands: a, b and the result of `group_starts`. The geometry's inner batches are the groups, which share
/// the m rows of `a` and of the result among them.
std::shared_ptr<const Routine> ragged_gemm(const ContractionGeometry& geometry);

}  // namespace raddle::kernels
