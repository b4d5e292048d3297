// Kernels as text, one instruction a line, for people.

#include "ir/print.h"

#include "core/format.h"
#include "core/numbers.h"
#include "ir/analysis.h"
#include "ir/passes.h"

namespace raddle::ir {
namespace {

std::string print_constant(std::uint64_t bits, DType dtype) {
  const Scalar value = from_bits(bits, dtype);
  if (dtype == float64) return text("{}", value.as<double>());
  if (is_floating(dtype)) return text("{}", value.as<float>());
  if (dtype == bool_) return text("{}", value.as<bool>());
  return is_signed(dtype) ? text("{}", value.as<std::int64_t>()) : text("{}", value.as<std::uint64_t>());
}

/// Empty if the opcode has no use for one.
std::string print_immediate(const Instruction& instruction) {
  const std::uint64_t immediate = instruction.immediate;
  switch (instruction.op) {
    case Op::constant: return print_constant(immediate, instruction.type.dtype);
    case Op::copy_async: return text("from @{}", immediate);
    case Op::matrix_load: return immediate != 0 ? "transposed" : "";
    case Op::reduce_lanes:
    case Op::atomic:
    case Op::matrix_reduce_rows:
      return immediate < op_table.size() ? std::string(op_table[immediate].name) : text("#{}", immediate);
    case Op::argument:
    case Op::input:
    case Op::extract:
    case Op::shift_lanes:
    case Op::shuffle_xor:
    case Op::copy_wait: return text("#{}", immediate);
    default: return "";
  }
}

std::string print_memory(const Memory& memory) {
  if (memory.space == Space::global) return text("global {} binding {}", memory.dtype, memory.binding);
  return text("{} {}[{}]{}", memory.space == Space::shared ? "shared" : "local", memory.dtype,
              memory.elements, memory.phase != 0 ? text(" phase {}", memory.phase) : "");
}

}  // namespace

std::string print(Type type) {
  constexpr std::array<std::string_view, 4> roles = {"", " left", " right", " accumulator"};
  return text("{}{}{}", type.dtype, type.lanes != 1 ? text("x{}", type.lanes) : "",
              roles[static_cast<int>(type.role)]);
}

std::string print(const Kernel& kernel, ValueId position) {
  const Instruction& instruction = kernel.body[position];
  const OpInfo& op = info(instruction.op);
  std::string line = op.form == Form::effect ? "" : text("%{}: {} = ", position, print(instruction.type));
  line += op.name;
  if (instruction.memory >= 0) line += text(" @{}", instruction.memory);
  for (const ValueId operand : instruction.operands) {
    if (operand != no_value) line += text(" %{}", operand);
  }
  const std::string immediate = print_immediate(instruction);
  return immediate.empty() ? line : text("{} {}", line, immediate);
}

std::string print(const Kernel& kernel) {
  std::string result = text("kernel {}: {} threads, {} bindings, {} scalars\n", kernel.name, kernel.threads,
                            kernel.binding_count, kernel.scalar_count);
  for (std::size_t i = 0; i < kernel.memories.size(); ++i) {
    result += text("  @{} = {}\n", i, print_memory(kernel.memories[i]));
  }
  int depth = 1;
  for (ValueId position = 0; position < std::ssize(kernel.body); ++position) {
    const Op op = kernel.body[position].op;
    if (closes_block(op) && depth > 1) --depth;
    result += text("{:{}}{}\n", "", 2 * depth, print(kernel, position));
    if (opens_block(op)) ++depth;
  }
  return result;
}

}  // namespace raddle::ir
