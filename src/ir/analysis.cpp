#include "ir/analysis.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace raddle::ir {
namespace {

/// The last position at which each value may still be read.
std::vector<ValueId> last_uses(const Kernel& kernel) {
  const std::vector<ValueId> partners = block_partners(kernel);
  std::vector<ValueId> last(kernel.body.size());
  std::vector<ValueId> loops;
  for (ValueId position = 0; position < std::ssize(kernel.body); ++position) {
    const Instruction& instruction = kernel.body[position];
    last[position] = instruction.op == Op::begin_for ? partners[position] : position;
    if (instruction.op == Op::begin_for) loops.push_back(position);
    if (instruction.op == Op::end_for) loops.pop_back();
    for (const ValueId operand : instruction.operands) {
      if (operand == no_value) continue;
      // Every later round of a loop that began after the value reads it again.
      const auto loop = std::upper_bound(loops.begin(), loops.end(), operand);
      last[operand] = std::max(last[operand], loop == loops.end() ? position : partners[*loop]);
    }
  }
  return last;
}

}  // namespace

std::vector<ValueId> block_partners(const Kernel& kernel) {
  std::vector<ValueId> partners(kernel.body.size(), no_value);
  std::vector<ValueId> open;
  for (ValueId position = 0; position < std::ssize(kernel.body); ++position) {
    const Op op = kernel.body[position].op;
    if (closes_block(op)) {
      partners[open.back()] = position;
      partners[position] = open.back();
      open.pop_back();
    }
    if (opens_block(op)) open.push_back(position);
  }
  return partners;
}

RegisterFile assign_registers(const Kernel& kernel,
                              FunctionRef<std::int64_t(const Instruction&)> size_of_value) {
  const std::vector<ValueId> last = last_uses(kernel);
  std::vector<ValueId> by_death(kernel.body.size());
  std::iota(by_death.begin(), by_death.end(), 0);
  std::stable_sort(by_death.begin(), by_death.end(), [&](ValueId a, ValueId b) { return last[a] < last[b]; });

  RegisterFile file{.offsets = std::vector<std::int64_t>(kernel.body.size())};
  std::vector<std::int64_t> sizes(kernel.body.size());
  std::map<std::int64_t, std::vector<std::int64_t>> free_by_size;
  auto dying = by_death.begin();
  for (ValueId position = 0; position < std::ssize(kernel.body); ++position) {
    const Instruction& instruction = kernel.body[position];
    if (info(instruction.op).form != Form::effect) sizes[position] = size_of_value(instruction);
    if (std::vector<std::int64_t>& free = free_by_size[sizes[position]]; free.empty()) {
      file.offsets[position] = file.size;
      file.size += sizes[position];
    } else {
      file.offsets[position] = free.back();
      free.pop_back();
    }
    for (; dying != by_death.end() && last[*dying] == position; ++dying) {
      free_by_size[sizes[*dying]].push_back(file.offsets[*dying]);
    }
  }
  return file;
}

}  // namespace raddle::ir
