#pragma once

#include <memory>

#include "kernels/routine.h"

namespace raddle::kernels {

/// Turns one operand of `groups` sizes into int32 starts that rise from 0 to `rows`, whatever the sizes are,
/// and reports sizes that had to be changed for that.
std::shared_ptr<const Routine> group_starts(std::int64_t groups, std::int64_t stride, std::int64_t rows,
                                            std::int64_t checked_extent);

/// Operands: a, b and the result of `group_starts`. The geometry's inner batches are the groups, which share
/// the m rows of `a` and of the result among them. If it `gathers`, a fourth operand has the int32
/// row of `a` for each of the m, which is not checked.
std::shared_ptr<const Routine> ragged_gemm(const ContractionGeometry& geometry, bool gathers);

/// Whether a ragged product may gather its rows from a contiguous `a`. That then beats copying them first.
bool can_gather_rows(DType dtype, std::int64_t k, const runtime::Capabilities& capabilities);

}  // namespace raddle::kernels
