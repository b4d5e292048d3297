#include "kernels/hopper/interleave.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/fail.h"

namespace raddle::kernels {
namespace {

enum EpilogueInput : std::uint8_t { batch_input, row_input, column_input, values_input };

int registers_of(ir::Type type) { return static_cast<int>(ceil_div(type.lanes * size_of(type.dtype), 4)); }

/// Runs cannot share a branch, a loop or a scratch array.
bool can_go_in_lockstep(const ir::Kernel& kernel) {
  const auto is_scratch = [](const ir::Memory& memory) { return memory.space != ir::Space::global; };
  const auto opens_block = [](const ir::Instruction& instruction) {
    return instruction.op == ir::Op::begin_if || instruction.op == ir::Op::begin_for;
  };
  return std::none_of(kernel.memories.begin(), kernel.memories.end(), is_scratch) &&
         std::none_of(kernel.body.begin(), kernel.body.end(), opens_block);
}

/// A run has `run_inputs` of its own: its row, and then its values.
std::uint64_t interleaved_input(std::uint64_t input, int run, int run_inputs) {
  switch (input) {
    case batch_input: return 0;
    case column_input: return 1;
    case row_input: return 2 + run_inputs * run;
    default: return input + run_inputs * run;
  }
}

}  // namespace

int interleavable_runs(const ir::Kernel& epilogue, int limit, int registers) {
  if (!can_go_in_lockstep(epilogue)) return 1;
  int needed = 0;
  for (const ir::Type type : epilogue.inputs) needed += registers_of(type);
  for (const ir::Instruction& instruction : epilogue.body) {
    if (instruction.op == ir::Op::load) needed += registers_of(instruction.type);
    // These expand into long sequences, with temporaries of their own.
    const bool expands = ir::info(instruction.op).form == ir::Form::math ||
                         (instruction.op == ir::Op::divide && is_floating(instruction.type.dtype));
    if (expands) needed += static_cast<int>(ceil_div(instruction.type.lanes, 2));
  }
  int runs = 1;
  while (2 * runs <= limit && 2 * runs * needed <= registers) runs *= 2;
  return runs;
}

ir::Kernel interleave_runs(const ir::Kernel& epilogue, int runs) {
  expect(epilogue.inputs.size() > values_input, "an epilogue takes a batch, a row, a column and values");
  ir::Kernel result = epilogue;
  result.inputs = {epilogue.inputs[batch_input], epilogue.inputs[column_input]};
  for (int run = 0; run < runs; ++run) {
    result.inputs.push_back(epilogue.inputs[row_input]);
    result.inputs.insert(result.inputs.end(), epilogue.inputs.begin() + values_input, epilogue.inputs.end());
  }
  const int run_inputs = static_cast<int>(epilogue.inputs.size()) - 2;
  result.body.clear();
  for (const ir::Instruction& original : epilogue.body) {
    for (int run = 0; run < runs; ++run) {
      ir::Instruction& copy = result.body.emplace_back(original);
      for (ir::ValueId& operand : copy.operands) {
        if (operand != ir::no_value) operand = operand * runs + run;
      }
      if (copy.op == ir::Op::input) copy.immediate = interleaved_input(copy.immediate, run, run_inputs);
    }
  }
  return result;
}

}  // namespace raddle::kernels
