#pragma once

#include "core/function_ref.h"
#include "ir/builder.h"

namespace raddle::ir {

/// Copies a kernel, offering each instruction that has an operand to `expand`, together with the copy of its
/// first operand. A value that `expand` returns takes the instruction's place. If any does, the result is
/// simplified.
Kernel rewrite(const Kernel& kernel, FunctionRef<Value(const Instruction&, Value first_operand)> expand);

/// Expands casts to and from 16-bit floats into integer arithmetic. If `keep_float16`, casts between float16
/// and float32 stay, for targets that have instructions for them. So may those from float32 to bfloat16.
Kernel lower_narrow_floats(const Kernel& kernel, bool keep_float16, bool keep_bfloat16_rounding = false);

}  // namespace raddle::ir
