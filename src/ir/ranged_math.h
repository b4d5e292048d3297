#pragma once

#include "ir/builder.h"

// Math for callers that know their operand's range. In float32 it skips the opcodes' special cases, which are
// a third of their work or more.

namespace raddle::ir {

/// For a positive, normal and finite `x`.
Value finite_log(Value x);
/// For a finite `x` above -1. A zero may lose its sign.
Value finite_log1p(Value x);
/// For `x` within pi / 2 of 0, and only as precise as float32.
Value near_sin(Value x);

}  // namespace raddle::ir
