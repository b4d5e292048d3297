#pragma once

#include <cstdint>
#include <vector>

#include "core/function_ref.h"
#include "ir/ir.h"

// Facts about a well-formed kernel that passes and executors share.

namespace raddle::ir {

constexpr bool opens_block(Op op) {
  return op == Op::begin_for || op == Op::begin_if || op == Op::begin_else;
}
constexpr bool closes_block(Op op) { return op == Op::end_for || op == Op::end_if || op == Op::begin_else; }

/// The instruction with `names[operand]` for each operand.
inline Instruction renamed(Instruction instruction, const std::vector<ValueId>& names) {
  for (ValueId& operand : instruction.operands) {
    if (operand != no_value) operand = names[operand];
  }
  return instruction;
}

/// For an instruction that opens a block, the one that closes it; for `end_for`, its `begin_for`.
std::vector<ValueId> block_partners(const Kernel& kernel);

struct RegisterFile {
  std::vector<std::int64_t> offsets;  ///< One for each instruction.
  std::int64_t size = 0;
};

/// Gives each value `size_of_value` units of a flat file, reusing the units of dead values. A result never
/// overlaps its operands, and a loop's counter and bounds live until its end.
RegisterFile assign_registers(const Kernel& kernel,
                              FunctionRef<std::int64_t(const Instruction&)> size_of_value);

}  // namespace raddle::ir
