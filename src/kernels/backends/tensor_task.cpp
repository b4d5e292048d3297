#include "kernels/backends/tensor_task.h"

#include <algorithm>

#include "core/numbers.h"
#include "kernels/routine.h"

namespace raddle::kernels::vendor {
namespace {

/// Gives each operand whose stride is not 0 a further mode, outside those that it has. False if the libraries
/// cannot take it.
bool add_mode(Task& task, std::int32_t label, std::int64_t extent, std::array<std::int64_t, 3> strides) {
  if (extent == 1) return true;
  const auto holders = 3 - std::ranges::count(strides, 0);
  const bool is_summed_alone = task.kind == Task::Kind::reduction && strides[0] != 0;
  if (std::ranges::min(strides) < 0 || (holders < 2 && !is_summed_alone)) return false;
  task.has_batch |= holders == 3;
  auto stride = strides.begin();
  for (Task::Operand* operand : {&task.a, &task.b, &task.result}) {
    if (const std::int64_t own = *stride++; own != 0) {
      operand->labels.push_back(label);
      operand->extents.push_back(extent);
      operand->strides.push_back(own);
    }
  }
  return true;
}

ModeGeometry modes_of(const ContractionGeometry& at) {
  ModeGeometry geometry = {at.dtype};
  for (const int axis : {0, 1})
    geometry.batch.push_back(at.batches[axis], {at.a_strides[axis], at.b_strides[axis]});
  geometry.m.push_back(at.m, {at.a_strides[2], 0});
  geometry.n.push_back(at.n, {0, at.b_strides[3]});
  geometry.k.push_back(at.k, {at.a_strides[3], at.b_strides[2]});
  return geometry;
}

std::optional<Task> contraction(const Problem& problem, const ModeGeometry& geometry) {
  const auto is_other_anchor = [&](const Step& step) {
    return step.kind == StepKind::anchor && step.dtype != geometry.dtype;
  };
  if (geometry.semiring != Semiring::plus_times || problem.operand_dtypes.size() != 2 ||
      std::ranges::any_of(problem.steps, is_other_anchor))
    return {};
  Task task = {Task::Kind::contraction, geometry.dtype};
  task.a = {.binding = 0, .is_conjugated = geometry.conjugates[0]};
  task.b = {.binding = 1, .is_conjugated = geometry.conjugates[1]};
  task.result.binding = stores_only_result(problem) ? result_binding(problem) : -1;
  std::int32_t label = 0;
  std::int64_t result_stride = 1;
  for (const Modes* group : {&geometry.k, &geometry.n, &geometry.m, &geometry.batch}) {
    for (int mode = group->count() - 1; mode >= 0; --mode) {
      const std::int64_t extent = group->extents[mode];
      const std::int64_t in_result =
          group == &geometry.k ? 0 : std::exchange(result_stride, result_stride * extent);
      if (!add_mode(task, label++, extent, {group->strides[0][mode], group->strides[1][mode], in_result}))
        return {};
    }
  }
  return task;
}

/// The libraries' maxima and minima do not promise to pass NaN through, so only sums go to them.
std::optional<Task> of_one_operand(const Problem& problem) {
  if (problem.steps.size() != 2 || problem.stores.size() != 1 || problem.stores[0].step != 1) return {};
  const Step& load = problem.steps[0];
  const Step& step = problem.steps[1];
  const bool sums = step.kind == StepKind::reduce && step.combine == ir::Op::add && step.term == Term::value;
  const bool conjugates = step.op != nullptr && step.op->name == "conj";
  const bool copies =
      step.kind == StepKind::cast || conjugates || (step.op != nullptr && step.op->name == "copy");
  if (load.kind != StepKind::load || load.dtype != step.dtype || !(sums || copies)) return {};
  const Access& from = problem.accesses[load.access];
  const Access& to = problem.accesses[problem.stores[0].access];
  if (copies && (from.strides == to.strides || !is_row_major(problem.extents, to.strides))) return {};

  Task task = {sums ? Task::Kind::reduction : Task::Kind::permutation, load.dtype};
  task.a = {.binding = from.binding, .is_conjugated = conjugates && is_complex(load.dtype)};
  task.result.binding = to.binding;
  for (int dimension = problem.extents.size() - 1; dimension >= 0; --dimension) {
    if (!add_mode(task, dimension, problem.extents[dimension],
                  {from.strides[dimension], 0, to.strides[dimension]}))
      return {};
  }
  const bool is_dense =
      reach_of(problem.extents, to.strides).count() == element_count(Shape(task.result.extents));
  return is_dense ? std::optional(task) : std::nullopt;
}

}  // namespace

std::optional<Task> task_of(const Problem& problem) {
  const ModeGeometry* modes = problem.routine ? problem.routine->as_contraction() : nullptr;
  std::optional<Task> task = problem.skeleton == Skeleton::row ? of_one_operand(problem)
                             : problem.skeleton == Skeleton::contraction
                                 ? contraction(problem, modes_of(problem.contraction))
                             : modes != nullptr ? contraction(problem, *modes)
                                                : std::nullopt;
  if (!task || is_float8(task->dtype) || !(is_floating(task->dtype) || is_complex(task->dtype))) return {};
  return task;
}

}  // namespace raddle::kernels::vendor
