#pragma once

#include "ir/ir.h"

// The precompiled loops that the block executor strings together, for the instruction set in use.

namespace raddle::runtime {

/// Applies one operation to `lanes` elements; bool takes a byte of 0 or 1. The result overlaps no operand.
/// Unless `lanes` is 1, the loop may go on to `block_padding_lanes`; in any case, to `block_padding_bytes`.
using BlockLoop = void(void* result, const void* a, const void* b, const void* c, int lanes);

inline constexpr int block_padding_lanes = 64;
inline constexpr int block_padding_bytes = 64;

/// For `splat`, `select`, and the opcodes that are neither special nor effects. `dtype` is the last
/// operand's. Null if the build leaves the dtype out.
BlockLoop* find_block_loop(ir::Op op, DType dtype);

/// Null for dtypes that the build leaves out, and for 16-bit floats, except between float16 and float32 where
/// the processor has instructions for that.
BlockLoop* find_cast_loop(DType from, DType to);

}  // namespace raddle::runtime
