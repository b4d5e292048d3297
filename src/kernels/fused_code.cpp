#include "kernels/fused_code.h"

#include <algorithm>

#include "core/numbers.h"
#include "kernels/row/few_columns.h"
#include "kernels/row/flat_access.h"

namespace raddle::kernels {
namespace {

Value widen(Value value) { return cast(value, accumulator_of(value.dtype())); }
Value round_to(Value value, DType dtype) { return widen(cast(value, dtype)); }

}  // namespace

std::uint64_t FusedCode::dimensions_of(const Access& access) {
  std::uint64_t bits = 0;
  for (int dimension = 0; dimension < access.strides.size(); ++dimension) {
    if (access.strides[dimension] != 0) bits |= std::uint64_t{1} << dimension;
  }
  return bits;
}

FusedCode::FusedCode(Builder& builder, const Problem& problem, int first_argument)
    : builder_(builder),
      problem_(problem),
      first_argument_(first_argument),
      next_binding_(static_cast<int>(problem.bindings.size())),
      next_scalar_(first_argument + static_cast<int>(problem.scalars.size())) {
  extents_.resize(problem.extents.size());
  for (Value& extent : extents_) extent = next_argument();
  for (const Access& access : problem.accesses) {
    std::vector<Value>& strides = strides_.emplace_back();
    for (const std::int64_t stride : access.strides) {
      const Value argument = next_argument();
      const bool is_known = std::ssize(strides) == problem.vector_dimension ? is_small_stride(stride)
                                                                            : stride == 0 || stride == 1;
      strides.push_back(is_known ? index(stride) : argument);
    }
    arrays_.push_back(access.binding < 0 ? Array() : builder.global(access.binding, access.dtype));
  }
  for (const Step& step : problem.steps) {
    std::uint64_t bits = step.access >= 0 ? dimensions_of(problem.accesses[step.access]) : 0;
    for (const int argument : step.arguments) bits |= argument >= 0 ? step_dimensions_[argument] : 0;
    step_dimensions_.push_back(step.kind == StepKind::reduce ? bits_of(problem.axes[0]) : bits);
  }
  origin_.offsets.assign(problem.accesses.size(), index(0));
  origin_.values.resize(problem.steps.size());
  evaluate(origin_);
}

Value FusedCode::extent(Axis axis) const {
  Value product = index(1);
  for (int dimension = axis.first; dimension < axis.stop; ++dimension)
    product = product * extents_[dimension];
  return product;
}

void FusedCode::fix(Point& point, Axis axis, const Span& span) const {
  const bool is_whole_row = bits_of(axis) == bits_of(problem_.axes[1]);
  Value rest = span.index;
  for (int dimension = axis.stop - 1; dimension >= axis.first; --dimension) {
    Value coordinate = rest;
    if (dimension > axis.first) {
      rest = coordinate / extents_[dimension];
      coordinate = coordinate - rest * extents_[dimension];
    }
    for (std::size_t access = 0; access < point.offsets.size(); ++access) {
      Value& offset = point.offsets[access];
      if (is_whole_row && is_flat_along_row(problem_, problem_.accesses[access])) {
        if (dimension == axis.first) offset = offset + span.index;
      } else if (problem_.accesses[access].strides[dimension] != 0) {
        offset = offset + coordinate * strides_[access][dimension];
      }
    }
  }
  point.fixed |= bits_of(axis);
  if (axis.stop == problem_.vector_dimension + 1 && axis.dimensions() > 0) point.span = span;
}

Point FusedCode::along(Point point, Axis axis, const Span& span) const {
  fix(point, axis, span);
  evaluate(point);
  return point;
}

Point FusedCode::along(Point point, Axis axis, Value coordinate) const {
  return along(std::move(point), axis, Span{.index = coordinate});
}

bool FusedCode::is_streamed(const Access& access) const {
  const auto spans = [&](Axis axis) { return problem_.extent(axis) == 1 || varies_along(access, axis); };
  return bytes_ahead_ > 0 && access.consecutive &&
         std::all_of(problem_.axes.begin(), problem_.axes.end(), spans);
}

Value FusedCode::locate(const Point& point, int access, bool allow_consecutive) const {
  const Access& at = problem_.accesses[access];
  const int dimension = problem_.vector_dimension;
  if (at.strides[dimension] == 0 || point.span.lanes == 1 || (at.consecutive && allow_consecutive)) {
    return point.offsets[access];
  }
  return point.offsets[access] +
         builder_.iota(problem_.index_dtype, point.span.lanes) * strides_[access][dimension];
}

Value FusedCode::load(const Point& point, int access, Value shift) const {
  const bool varies = problem_.accesses[access].strides[problem_.vector_dimension] != 0 || shift.lanes() > 1;
  const Value position = locate(point, access, shift.lanes() == 1) + shift;
  const std::int64_t bytes_ahead =
      is_streamed(problem_.accesses[access]) && position.lanes() == 1 ? bytes_ahead_ : 0;
  return widen(varies ? arrays_[access].load(position, point.span.lanes, point.span.count, bytes_ahead)
                      : arrays_[access].load(position));
}

void FusedCode::report_fault(const Step& step, Value is_bad, Failure failure) const {
  builder_.when(is_bad, [&] {
    builder_.global(step.fault, int32).store(0, builder_.constant(static_cast<int>(failure), int32));
  });
}

Value FusedCode::gather(const Point& point, const Step& step) const {
  const Value given = point.values[step.arguments[0]];
  const DType wide = size_of(given.dtype()) == 8 ? int64 : problem_.index_dtype;
  const DType wide_unsigned = wide == int64 ? uint64 : uint32;
  Value position = cast(given, wide);
  if (is_signed(given.dtype())) {
    position = select(position < 0, position + scalar(step.scalar + 2, wide), position);
  }
  Value outside = bitcast(position, wide_unsigned) >= scalar(step.scalar, wide_unsigned);
  position = cast(select(outside, 0, position), problem_.index_dtype);
  if (outside.lanes() > 1) outside = reduce_lanes(Op::bit_or, point.span.mask(outside, false));
  report_fault(step, outside);
  return load(point, step.access, position * scalar(step.scalar + 1, problem_.index_dtype));
}

Value FusedCode::trace(const Point& point, const Step& step) const {
  switch (step.kind) {
    case StepKind::load: return load(point, step.access, index(0));
    case StepKind::position:
      return cast(locate(point, step.access, false), step.dtype) + scalar(step.scalar, step.dtype);
    case StepKind::scalar: return scalar(step.scalar, real_dtype_of(accumulator_of(step.dtype)));
    case StepKind::cast: return round_to(point.values[step.arguments[0]], step.dtype);
    case StepKind::gather: return gather(point, step);
    case StepKind::apply: break;
    default: return {};
  }
  std::array<Value, 3> operands;
  for (int i = 0; i < 3 && step.arguments[i] >= 0; ++i) {
    const bool is_condition = i == 0 && step.op->flags == ElementwiseOp::selects;
    operands[i] =
        cast(point.values[step.arguments[i]], is_condition ? bool_ : accumulator_of(step.operand_dtype));
    if (step.op->flags == ElementwiseOp::compares) operands[i] = round_to(operands[i], step.operand_dtype);
  }
  const ElementwiseOp::Trace form = is_complex(step.operand_dtype) ? step.op->complex_trace : step.op->trace;
  const auto [a, b, c] = operands;
  return cast(form != nullptr ? form(a, b, c) : step.op->trace_with(step.op->context, a, b, c),
              accumulator_of(step.dtype));
}

void FusedCode::evaluate(Point& point) const {
  for (std::size_t i = 0; i < problem_.steps.size(); ++i) {
    const Step& step = problem_.steps[i];
    const bool ready = std::all_of(step.arguments.begin(), step.arguments.end(),
                                   [&](int argument) { return argument < 0 || point.values[argument]; });
    if (!point.values[i] && ready && (step_dimensions_[i] & ~point.fixed) == 0)
      point.values[i] = trace(point, step);
  }
}

Value FusedCode::reduction_term(const Point& point, const Span& span, const Step& step) const {
  const Value first = point.values[step.arguments[0]];
  const DType wide = accumulator_of(step.dtype);
  if (step.term == Term::value) return cast(first, wide);
  const Value second = point.values[step.arguments[1]];
  if (step.term == Term::product) return cast(first, wide) * cast(second, wide);
  const Value matches = round_to(first, step.operand_dtype) == round_to(second, step.operand_dtype);
  return select(matches | (first != first), cast(span.index, wide) + builder_.iota(wide, span.lanes),
                highest_of(wide));
}

void FusedCode::store(const Point& point, Store store) const {
  const Access& access = problem_.accesses[store.access];
  const Value value = cast(point.values[store.step], access.dtype);
  const Value position = locate(point, store.access, true);
  if (access.strides[problem_.vector_dimension] == 0)
    return arrays_[store.access].store(position, extract(value, 0));
  arrays_[store.access].store(position, splat(value, point.span.lanes), point.span.count,
                              access.aligned && is_streamed(access));
}

void FusedCode::finish_anchor(Point point, Axis axis, const Span& span, Value result) const {
  for (std::size_t i = 0; i < problem_.steps.size(); ++i) {
    if (problem_.steps[i].kind == StepKind::anchor) point.values[i] = result;
  }
  point = along(std::move(point), axis, span);
  for (const Store output : problem_.stores) store(point, output);
}

}  // namespace raddle::kernels
