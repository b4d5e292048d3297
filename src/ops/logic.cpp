#include "ops/pointwise.h"
#include "raddle/elementwise.h"

namespace raddle {
namespace {

using ir::Op;
using ops::Domain;
using ops::ElementwiseOp;
using ops::pointwise;
using ops::Value;

template <Op op>
Value binary(Value a, Value b, Value /*unused*/) {
  return ir::apply(op, {a, b});
}

Value trace_isnan(Value x, Value /*unused*/, Value /*unused*/) { return x != x; }

Value trace_isinf(Value x, Value /*unused*/, Value /*unused*/) {
  if (is_complex(x.dtype()))
    return trace_isinf(real_part(x), {}, {}) | trace_isinf(imaginary_part(x), {}, {});
  return is_floating(x.dtype()) ? ir::abs(x) == highest_of(x.dtype()) : x != x;
}

Value trace_isfinite(Value x, Value /*unused*/, Value /*unused*/) {
  return (x == x) & ~trace_isinf(x, {}, {});
}

Value trace_where(Value condition, Value a, Value b) { return select(condition, a, b); }

/// Whether a shift by `count`, which may be negative, moves every bit out.
Value shifts_out(Value count) { return (count < 0) | (count >= 8 * size_of(count.dtype())); }

Value trace_left_shift(Value x, Value count, Value /*unused*/) {
  return select(shifts_out(count), 0, x << select(shifts_out(count), 0, count));
}

Value trace_right_shift(Value x, Value count, Value /*unused*/) {
  const Value shifted = x >> select(shifts_out(count), 8 * size_of(x.dtype()) - 1, count);
  return is_signed(x.dtype()) ? shifted : select(shifts_out(count), 0, shifted);
}

}  // namespace

Tensor isnan(const Tensor& x) {
  static constexpr ElementwiseOp op("isnan", trace_isnan, ElementwiseOp::plain, trace_isnan);
  return pointwise(op, Domain::predicate, {x});
}

Tensor isinf(const Tensor& x) {
  static constexpr ElementwiseOp op("isinf", trace_isinf, ElementwiseOp::compares, trace_isinf);
  return pointwise(op, Domain::predicate, {x});
}

Tensor isfinite(const Tensor& x) {
  static constexpr ElementwiseOp op("isfinite", trace_isfinite, ElementwiseOp::compares, trace_isfinite);
  return pointwise(op, Domain::predicate, {x});
}

Tensor equal(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op("equal", binary<Op::equal>, ElementwiseOp::compares, binary<Op::equal>);
  return pointwise(op, Domain::predicate, {a, b});
}

Tensor not_equal(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op("not_equal", binary<Op::not_equal>, ElementwiseOp::compares,
                                    binary<Op::not_equal>);
  return pointwise(op, Domain::predicate, {a, b});
}

Tensor less(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op("less", binary<Op::less>, ElementwiseOp::compares);
  return pointwise(op, Domain::predicate, {a, b});
}

Tensor less_equal(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op("less_equal", binary<Op::less_equal>, ElementwiseOp::compares);
  return pointwise(op, Domain::predicate, {a, b});
}

Tensor greater(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op(
      "greater", [](Value x, Value y, Value) { return x > y; }, ElementwiseOp::compares);
  return pointwise(op, Domain::predicate, {a, b});
}

Tensor greater_equal(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op(
      "greater_equal", [](Value x, Value y, Value) { return x >= y; }, ElementwiseOp::compares);
  return pointwise(op, Domain::predicate, {a, b});
}

Tensor logical_not(const Tensor& x) {
  static constexpr ElementwiseOp op("logical_not", [](Value a, Value, Value) { return ~a; });
  return pointwise(op, Domain::logic, {x});
}

Tensor logical_and(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op("logical_and", binary<Op::bit_and>);
  return pointwise(op, Domain::logic, {a, b});
}

Tensor logical_or(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op("logical_or", binary<Op::bit_or>);
  return pointwise(op, Domain::logic, {a, b});
}

Tensor logical_xor(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op("logical_xor", binary<Op::bit_xor>);
  return pointwise(op, Domain::logic, {a, b});
}

Tensor bitwise_invert(const Tensor& x) {
  static constexpr ElementwiseOp op("bitwise_invert", [](Value a, Value, Value) { return ~a; });
  return pointwise(op, Domain::bits, {x});
}

Tensor bitwise_and(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op("bitwise_and", binary<Op::bit_and>);
  return pointwise(op, Domain::bits, {a, b});
}

Tensor bitwise_or(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op("bitwise_or", binary<Op::bit_or>);
  return pointwise(op, Domain::bits, {a, b});
}

Tensor bitwise_xor(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op("bitwise_xor", binary<Op::bit_xor>);
  return pointwise(op, Domain::bits, {a, b});
}

Tensor bitwise_left_shift(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op("bitwise_left_shift", trace_left_shift);
  return pointwise(op, Domain::integers, {a, b});
}

Tensor bitwise_right_shift(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op("bitwise_right_shift", trace_right_shift);
  return pointwise(op, Domain::integers, {a, b});
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op("where", trace_where, ElementwiseOp::selects, trace_where);
  return pointwise(op, Domain::any, {condition, a, b});
}

}  // namespace raddle
