#include <span>

#include "kernels/recurrent/linear_recurrence.h"
#include "ops/recurrent.h"

namespace raddle::recurrent {
namespace {

using kernels::LinearGeometry;
using Mode = LinearGeometry::Mode;

/// For operands of `[batch, length, channels]`, and a row-major output.
LinearGeometry geometry_of(const Tensor& a, const Tensor& b, Mode mode) {
  const Strides output = row_major_strides(b.shape());
  return {.batch = b.shape(0),
          .length = b.shape(1),
          .channels = b.shape(2),
          .part_length = b.shape(1),
          .strides = {leading_strides(a), leading_strides(b), {output[0], output[1], output[2]}},
          .mode = mode};
}

Result run(const LinearGeometry& geometry, const Tensor& a, const Tensor& b, const Tensor& initial,
           const Shape& shape, DType dtype) {
  const bool summarizes = geometry.mode == Mode::summaries;
  const Tensor last = fusion::reserve({geometry.batch, summarizes ? geometry.parts() : 1, geometry.channels},
                                      accumulator_of(dtype), b.device());
  const std::array operands = {a, b, last, initial};
  const Tensor output =
      fusion::run(kernels::linear_recurrence_routine(geometry),
                  std::span(operands).first(initial.defined() ? 4 : 3), shape, dtype, b.device());
  return {output, fusion::written_by(output, last)};
}

}  // namespace

Tensor starts_of_parts(const Tensor& factors, const Tensor& sums, const Tensor& initial) {
  return run(geometry_of(factors, sums, Mode::states_before), factors, sums, initial, sums.shape(),
             sums.dtype())
      .output;
}

Result linear_recurrence(const Tensor& a, const Tensor& b, const LinearRecurrenceOptions& options) {
  const ops::OperationScope scope("linear_recurrence");
  for (const Tensor* operand : {&a, &b}) {
    if (!is_complex(operand->dtype())) require_floats({operand});
  }
  const std::optional<Shape> both = try_broadcast(a.shape(), b.shape());
  if (!both) fail<ValueError>("linear_recurrence: shapes {} and {} do not broadcast.", a.shape(), b.shape());
  const Shape& shape = *both;
  const int axis = normalize_axis(ops::OperationScope::name(), options.axis, shape.size());
  Shape state_shape = shape;
  state_shape.erase(axis);
  const DType dtype = result_type(a.dtype(), b.dtype());
  const DType wide = accumulator_of(dtype);
  Tensor initial = options.initial_state;
  if (!is_complex(dtype)) ops::require_real(initial);
  ops::require_shape_for("initial_state", initial, state_shape, broadcast_to(b, shape));
  if (element_count(shape) == 0) return without_steps(shape, state_shape, initial, dtype, b.device());

  const std::int64_t length = shape[axis];
  const std::int64_t outer = element_count(Shape(std::span(shape).first(axis)));
  const std::int64_t inner = element_count(state_shape) / outer;
  // With time last, the rows stand in for the channels.
  const auto arranged = [&](const Tensor& x) {
    const Tensor flat = reshape(broadcast_to(x, shape), {outer, length, inner});
    return inner == 1 ? swapaxes(flat, 0, 2) : flat;
  };
  const Tensor factors = arranged(a);
  const Tensor terms = arranged(b);
  LinearGeometry geometry = geometry_of(factors, terms, Mode::states_after);
  if (inner == 1) geometry.strides[2] = {0, 1, outer == 1 ? 0 : length};
  geometry.part_length =
      kernels::linear_part_length(geometry, runtime::Backend::of(b.device()).capabilities());
  if (initial.defined()) initial = contiguous(in_dtype(initial, wide));
  if (geometry.parts() > 1) {
    LinearGeometry first_pass = geometry;
    first_pass.mode = Mode::summaries;
    const Result parts =
        run(first_pass, factors, terms, {}, {geometry.batch, geometry.parts(), geometry.channels}, wide);
    initial = starts_of_parts(parts.output, parts.state, initial);
  }
  const Result result = run(geometry, factors, terms, initial, shape, dtype);
  return {result.output, reshape(result.state, state_shape)};
}

}  // namespace raddle::recurrent
