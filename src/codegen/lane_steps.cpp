#include "codegen/lane_steps.h"

#include "core/numbers.h"

namespace raddle::codegen {

using ir::Instruction;
using ir::no_value;
using ir::Op;
using ir::ValueId;

LaneSteps::LaneSteps(const ir::Kernel& kernel) : body_(kernel.body), memories_(kernel.memories) {
  lines_.reserve(body_.size());
  for (ValueId id = 0; id < std::ssize(body_); ++id) {
    // Indices never overflow, so only their dtypes are followed.
    const ir::Type type = body_[id].type;
    const bool is_index = type.dtype == int32 || type.dtype == int64;
    const std::optional<Line> line = is_index ? derive(id) : std::nullopt;
    lines_.push_back(is_index && !line && type.lanes == 1 ? Line{id} : line);
  }
}

std::optional<LaneSteps::Line> LaneSteps::derive(ValueId id) const {
  const Instruction& instruction = body_[id];
  if (instruction.op == Op::iota) return Line{.step = 1};
  if (instruction.op == Op::constant) {
    const bool is_narrow = instruction.type.dtype == int32;
    return Line{.offset =
                    is_narrow ? static_cast<std::int32_t>(instruction.immediate) : instruction.immediate};
  }
  if (instruction.op == Op::splat) return lines_[instruction.operands[0]];
  if (instruction.op != Op::add && instruction.op != Op::multiply) return std::nullopt;

  const std::optional<Line>& a = lines_[instruction.operands[0]];
  const std::optional<Line>& b = lines_[instruction.operands[1]];
  if (!a || !b) return std::nullopt;
  if (instruction.op == Op::add) {
    if (a->root != no_value && b->root != no_value) return Line{id, 0, a->step + b->step};
    return Line{a->root != no_value ? a->root : b->root, a->offset + b->offset, a->step + b->step};
  }
  for (const auto& [scaled, factor] : {std::pair(*a, *b), std::pair(*b, *a)}) {
    if (factor.root != no_value || factor.step != 0) continue;
    if (scaled.root != no_value) return Line{id, 0, scaled.step * factor.offset};
    return Line{no_value, scaled.offset * factor.offset, scaled.step * factor.offset};
  }
  return std::nullopt;
}

std::optional<int> LaneSteps::step_of(ValueId index) const {
  const std::optional<Line>& line = lines_[index];
  if (!line) return std::nullopt;
  const auto step = static_cast<std::int64_t>(line->step);
  if (step < -widest_lane_step || step > widest_lane_step) return std::nullopt;
  return static_cast<int>(step);
}

std::vector<ValueId> LaneSteps::stores_filling_run(ValueId first) const {
  const Instruction& leader = body_[first];
  const std::optional<Line>& start = lines_[leader.operands[0]];
  const int step = step_of(leader.operands[0]).value_or(0);
  if (step == -1) return {first};
  if (!start || step < 1) return {};
  std::vector<ValueId> stores = {first};
  for (ValueId id = first + 1; std::ssize(stores) < step; ++id) {
    if (id == std::ssize(body_)) return {};
    const Instruction& next = body_[id];
    if (next.op != Op::store) {
      if (next.op == Op::load || next.op == Op::begin_for || info(next.op).form == ir::Form::effect)
        return {};
    } else if (memories_[next.memory].binding == memories_[leader.memory].binding) {
      const std::optional<Line>& line = lines_[next.operands[0]];
      const bool follows = line && line->root == start->root && line->step == start->step &&
                           line->offset == start->offset + stores.size();
      if (!follows || next.memory != leader.memory || next.operands[2] != leader.operands[2] ||
          body_[next.operands[1]].type != body_[leader.operands[1]].type)
        return {};
      stores.push_back(id);
    }
  }
  return stores;
}

}  // namespace raddle::codegen
