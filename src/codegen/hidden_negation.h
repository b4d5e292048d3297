#pragma once

#include "ir/ir.h"

namespace raddle::codegen {

/// The `x` of `-x` or `0 - x`, if that is an integer of up to 32 bits.
///
/// Where NVIDIA's compilers (ptxas 12.8 to 13.3, and the Vulkan driver 580) merge minima or maxima into
/// VIMNMX3, they may drop an operand's negation. So emitters subtract such an `x` from a zero that no
/// compiler can know.
inline ir::ValueId negated_integer(const ir::Kernel& kernel, const ir::Instruction& instruction) {
  if (instruction.op != ir::Op::negate && instruction.op != ir::Op::subtract) return ir::no_value;
  if (!is_integer(instruction.type.dtype) || size_of(instruction.type.dtype) > 4) return ir::no_value;
  if (instruction.op == ir::Op::negate) return instruction.operands[0];
  const ir::Instruction& left = kernel.body[instruction.operands[0]];
  return left.op == ir::Op::constant && left.immediate == 0 ? instruction.operands[1] : ir::no_value;
}

}  // namespace raddle::codegen
