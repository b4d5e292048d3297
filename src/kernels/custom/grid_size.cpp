#include "kernels/custom/grid_size.h"

#include "ir/analysis.h"
#include "ir/evaluate.h"

namespace raddle::kernels {

using ir::Op;

std::optional<GridSize> GridSize::of(ir::Value count) {
  const ir::ValueId last = cast(count, int64).id();
  const std::vector<ir::Instruction>& body = count.builder().kernel().body;
  std::vector<bool> is_needed(last + 1);
  is_needed[last] = true;
  for (ir::ValueId id = last; id >= 0; --id) {
    if (!is_needed[id]) continue;
    const Op op = body[id].op;
    const bool is_plain = ir::info(op).form != ir::Form::special || op == Op::constant ||
                          op == Op::argument || op == Op::cast || op == Op::select;
    if (!is_plain || body[id].type.lanes != 1) return std::nullopt;
    for (const ir::ValueId operand : body[id].operands) {
      if (operand != ir::no_value) is_needed[operand] = true;
    }
  }
  GridSize size;
  std::vector<ir::ValueId> names(last + 1);
  for (ir::ValueId id = 0; id <= last; ++id) {
    names[id] = static_cast<ir::ValueId>(size.steps_.size());
    if (is_needed[id]) size.steps_.push_back(ir::renamed(body[id], names));
  }
  return size;
}

std::int64_t GridSize::evaluate(std::span<const std::uint64_t> scalars) const {
  thread_local std::vector<std::uint64_t> values;
  values.resize(steps_.size());
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    const ir::Instruction& at = steps_[i];
    const auto operand = [&](int slot) { return &values[std::max(at.operands[slot], 0)]; };
    const DType from = steps_[std::max(at.operands[0], 0)].type.dtype;
    switch (at.op) {
      case Op::constant: values[i] = at.immediate; break;
      case Op::argument: values[i] = scalars[at.immediate] & ir::lane_mask(at.type.dtype); break;
      case Op::cast: values[i] = ir::evaluate_cast(*operand(0), from, at.type.dtype); break;
      case Op::select: values[i] = *operand(*operand(0) != 0 ? 1 : 2); break;
      default: ir::evaluate(at.op, from, {&values[i], 1}, operand(0), operand(1), operand(2));
    }
  }
  return static_cast<std::int64_t>(values.back());
}

}  // namespace raddle::kernels
