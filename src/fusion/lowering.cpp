#include "fusion/lowering.h"

#include <algorithm>

#include "fusion/siblings.h"
#include "kernels/routine.h"
#include "kernels/row/few_columns.h"

namespace raddle::fusion {

using kernels::Skeleton;
using kernels::Step;
using kernels::StepKind;

std::int16_t Lowering::add_binding(Source source) {
  sources.push_back(std::move(source));
  return static_cast<std::int16_t>(sources.size() - 1);
}

std::int16_t Lowering::add_access(const Layout& map, DType dtype, std::int16_t binding) {
  maps_.push_back(&map);
  problem.accesses.push_back({.strides = {}, .binding = binding, .dtype = dtype});
  return static_cast<std::int16_t>(maps_.size() - 1);
}

std::int16_t Lowering::add_scalars(std::initializer_list<std::int64_t> values) {
  problem.scalars.insert(problem.scalars.end(), values.begin(), values.end());
  return static_cast<std::int16_t>(problem.scalars.size() - values.size());
}

void Lowering::describe_anchor(const Node& anchor) {
  for (int i = 0; i < anchor.inputs.size() - (anchor.replaces_base ? 1 : 0); ++i) {
    add_binding({anchor.inputs[i].node, anchor.inputs[i].layout.offset});
    problem.operand_dtypes.push_back(anchor.inputs[i].node->dtype);
  }
  if (anchor.kind == Kind::contraction) {
    problem.skeleton = Skeleton::contraction;
    problem.contraction = std::get<kernels::ContractionGeometry>(anchor.geometry);
  } else {
    problem.skeleton = Skeleton::routine;
    problem.routine = anchor.routine;
  }
}

void Lowering::describe_operation(const Group& group, const Slot& slot, Step& step) {
  const Node& node = *slot.node;
  for (std::size_t i = 0; i < slot.arguments.size() && slot.arguments[i] >= 0; ++i) {
    if (group.slots[slot.arguments[i]].role != Slot::Role::pinned)
      step.arguments[i] = step_of(group, slot.arguments[i]);
  }
  switch (node.kind) {
    case Kind::elementwise:
      step.kind = StepKind::apply;
      step.op = node.op;
      step.operand_dtype = node.operand_dtype;
      break;
    case Kind::cast: step.kind = StepKind::cast; break;
    case Kind::position:
      step.kind = StepKind::position;
      step.access = add_access(slot.map, node.dtype, -1);
      step.scalar = add_scalars({slot.map.offset});
      break;
    case Kind::gather: {
      const Slot& source = group.slots[slot.arguments[1]];
      const auto& axis = std::get<GatherAxis>(node.geometry);
      step.kind = StepKind::gather;
      step.access =
          add_access(source.map, node.dtype, add_binding({NodeRef(source.node), source.map.offset}));
      problem.accesses.back().gather_stride = axis.stride;
      problem.accesses.back().gather_extent = axis.extent;
      step.scalar = add_scalars({axis.extent, axis.stride, axis.wraps ? axis.extent : 0});
      step.fault = add_binding({.node = {}, .operation = node.operation, .extent = axis.extent});
      break;
    }
    case Kind::reduce:
      step.kind = StepKind::reduce;
      step.combine = node.combine;
      step.term = node.term;
      step.operand_dtype = node.operand_dtype;
      break;
    default:
      step.kind = StepKind::anchor;
      if (const auto extent = node.routine ? node.routine->traits().checked_extent : std::nullopt)
        step.fault = add_binding({.node = {}, .operation = node.operation, .extent = *extent});
  }
}

std::int16_t Lowering::step_of(const Group& group, int index) {
  if (steps_[index] >= 0) return steps_[index];
  const Slot& slot = group.slots[index];
  Step step{.dtype = slot.node != nullptr ? slot.node->dtype : slot.scalar_dtype};
  if (slot.role == Slot::Role::scalar) {
    step.kind = StepKind::scalar;
    step.scalar = add_scalars({static_cast<std::int64_t>(slot.scalar)});
  } else if (slot.role == Slot::Role::loaded) {
    step.access = add_access(slot.map, step.dtype, add_binding({NodeRef(slot.node), slot.map.offset}));
  } else {
    describe_operation(group, slot, step);
  }
  problem.steps.push_back(step);
  return steps_[index] = static_cast<std::int16_t>(problem.steps.size() - 1);
}

void Lowering::add_axis(int axis, const Group& group, const Shape& dimensions) {
  const int first = problem.extents.size();
  for (const std::int64_t dimension : dimensions) {
    const std::int64_t extent = group.extents[dimension];
    bool merges = problem.extents.size() > first;
    for (std::size_t i = 0; merges && i < maps_.size(); ++i) {
      merges = problem.accesses[i].strides.back() == maps_[i]->strides[dimension] * extent;
    }
    if (!merges) problem.extents.push_back(1);
    problem.extents.back() *= extent;
    for (std::size_t i = 0; i < maps_.size(); ++i) {
      if (!merges) problem.accesses[i].strides.push_back(0);
      problem.accesses[i].strides.back() = maps_[i]->strides[dimension];
    }
  }
  if (dimensions.empty()) {
    problem.extents.push_back(1);
    for (kernels::Access& access : problem.accesses) access.strides.push_back(0);
  }
  problem.axes[axis] = {first, problem.extents.size()};
}

void Lowering::order_dimensions(const Group& group, const runtime::Capabilities& capabilities) {
  std::array<Shape, 3> axes;
  const int rank = group.extents.size();
  if (group.anchor >= 0) {
    const Slot& anchor = group.slots[group.anchor];
    const Strides& strides = anchor.map.strides;
    const Shape& shape = anchor.node->shape;
    for (int dimension = 0; dimension < rank; ++dimension) {
      axes[strides[dimension] < shape[2]              ? 2
           : strides[dimension] < shape[1] * shape[2] ? 1
                                                      : 0]
          .push_back(dimension);
    }
    for (int axis = 0; axis < 3; ++axis) {
      std::sort(axes[axis].begin(), axes[axis].end(),
                [&](auto a, auto b) { return strides[a] > strides[b]; });
      add_axis(axis, group, axes[axis]);
    }
    return;
  }

  // A group that was set up for a reduction which then did not join is a plain map after all.
  const bool has_rows =
      group.inner != 0 && std::any_of(group.slots.begin(), group.slots.end(), [&](const Slot& slot) {
        return (slot.is_stored && group.broadcast_dimensions(slot.map) != 0) ||
               (slot.role == Slot::Role::computed && slot.node->kind == Kind::reduce);
      });
  for (int dimension = 0; dimension < rank; ++dimension) {
    axes[has_rows && has_axis(group.inner, dimension) ? 1 : 0].push_back(dimension);
  }
  problem.axes[2] = {};
  add_axis(0, group, axes[0]);
  if (has_rows) return add_axis(1, group, axes[1]);

  int inner = problem.extents.size() - 1;
  if (inner == 0) {
    problem.extents.insert(0, 1);
    for (kernels::Access& access : problem.accesses) access.strides.insert(0, 0);
    inner = 1;
  }
  problem.axes[0] = {0, inner};
  problem.axes[1] = {inner, inner + 1};
  if (!capabilities.is_gpu() && kernels::has_few_columns(problem) && problem.extents[inner - 1] >= 16 &&
      !kernels::has_packed_rows(problem)) {
    // Strided lanes that are all busy beat consecutive ones that are mostly idle.
    std::swap(problem.extents[inner], problem.extents[inner - 1]);
    for (kernels::Access& access : problem.accesses)
      std::swap(access.strides[inner], access.strides[inner - 1]);
  }
}

void Lowering::lower(const Group& group, const runtime::Capabilities& capabilities) {
  problem.skeleton = Skeleton::row;
  problem.extents.clear();
  problem.steps.clear();
  problem.accesses.clear();
  problem.stores.clear();
  problem.scalars.clear();
  problem.operand_dtypes.clear();
  problem.routine = nullptr;
  sources.clear();
  outputs.clear();
  maps_.clear();
  steps_.assign(group.slots.size(), -1);

  if (group.anchor >= 0) describe_anchor(*group.slots[group.anchor].node);
  if (const int sibling = sibling_of(group); sibling >= 0) {
    const Input& right = group.slots[sibling].node->inputs[1];
    add_binding({right.node, right.layout.offset});
    problem.operand_dtypes.push_back(right.node->dtype);
    for (const int product : {group.anchor, sibling}) step_of(group, product);
  }
  for (int index = 0; index < std::ssize(group.slots); ++index) {
    const Slot& slot = group.slots[index];
    if (!slot.is_stored) continue;
    const Node& node = *slot.node;
    const bool is_write = node.kind == Kind::write;
    const Slot& place = is_write ? group.slots[slot.arguments[1]] : slot;
    const std::int16_t step = step_of(group, is_write ? slot.arguments[0] : index);
    problem.stores.push_back({step, add_access(place.map, node.dtype, add_binding({}))});
    const bool is_update = node.replaces_base && !is_write;
    outputs.push_back({NodeRef(slot.node), node.replaces_base ? node.base().node : NodeRef(),
                       is_update ? node.base().layout.offset : place.map.offset});
  }
  order_dimensions(group, capabilities);
}

}  // namespace raddle::fusion
