#pragma once

#include "ir/ir.h"

// A GPU compiler may not move one epilogue call's loads above an earlier call's stores, since bindings can
// alias, so each call would wait for memory alone. Calls are independent, though, and can go in lockstep.

namespace raddle::kernels {

/// How many calls of `epilogue` to run in lockstep: a power of two up to `limit` whose live values take
/// at most `registers` 32-bit registers, or else 1.
int interleavable_runs(const ir::Kernel& epilogue, int limit, int registers);

/// `epilogue` takes (batch, row, column, values). The result takes the batch, the column, and then a row and
/// its values for each of `runs`, and does each instruction for all runs before the next.
ir::Kernel interleave_runs(const ir::Kernel& epilogue, int runs);

}  // namespace raddle::kernels
