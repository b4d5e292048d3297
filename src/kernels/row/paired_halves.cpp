#include "kernels/row/paired_halves.h"

#include <algorithm>

#include "core/numbers.h"

namespace raddle::kernels {

int mirrored_access(const Problem& problem, int access) {
  const int halves = problem.extents.size() - 2;
  const Access& mirror = problem.accesses[access];
  if (mirror.binding < 0 || mirror.strides[halves] >= 0) return -1;
  Strides strides = mirror.strides;
  strides[halves] = -strides[halves];
  const runtime::Binding& second = problem.bindings[mirror.binding];
  for (const Step& step : problem.steps) {
    if (step.kind != StepKind::load) continue;
    const Access& source = problem.accesses[step.access];
    const runtime::Binding& first = problem.bindings[source.binding];
    if (source.dtype == mirror.dtype && source.strides == strides && first.memory == second.memory &&
        first.offset + strides[halves] * size_of(source.dtype) == second.offset) {
      return step.access;
    }
  }
  return -1;
}

bool has_paired_halves(const Problem& problem) {
  const int halves = problem.extents.size() - 2;
  if (problem.skeleton != Skeleton::row || halves < 1 || problem.extents[halves] != 2 ||
      problem.vector_dimension != halves + 1) {
    return false;
  }
  bool has_mirror = false;
  for (const Step& step : problem.steps) {
    // A position along the row would count within its half.
    if (step.kind == StepKind::reduce && (problem.axes[1].first != halves || step.term == Term::match))
      return false;
    has_mirror |= step.kind == StepKind::load && mirrored_access(problem, step.access) >= 0;
  }
  const auto fills_halves = [&](Store store) {
    const Strides& strides = problem.accesses[store.access].strides;
    return (strides[halves] == 0) == (strides.back() == 0);
  };
  return has_mirror && problem.axes[1].first >= halves &&
         std::all_of(problem.stores.begin(), problem.stores.end(), fills_halves);
}

Point PairedHalves::locate(Point row, int half, const Span& span) const {
  const int last = code_.problem().vector_dimension;
  code_.fix(row, {last - 1, last}, {.index = code_.index(half)});
  code_.fix(row, {last, last + 1}, span);
  return row;
}

Point PairedHalves::enter(const Point& row, int half, const Span& span) {
  const Problem& problem = code_.problem();
  Point point = locate(row, half, span);
  for (std::size_t i = 0; i < problem.steps.size(); ++i) {
    Step step = problem.steps[i];
    if (step.kind != StepKind::load || point.values[i]) continue;
    int source_half = problem.accesses[step.access].strides[problem.vector_dimension - 1] == 0 ? 0 : half;
    if (const int source = mirrored_access(problem, step.access); source >= 0) {
      step.access = static_cast<std::int16_t>(source);
      source_half = 1 - half;
    }
    Value& value = loaded_[{step.access, source_half, span.item}];
    if (!value) value = code_.trace(locate(row, source_half, span), step);
    point.values[i] = value;
  }
  return point;
}

}  // namespace raddle::kernels
