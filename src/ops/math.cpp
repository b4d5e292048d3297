#include <numbers>

#include "ops/math_complex.h"
#include "ops/pointwise.h"
#include "raddle/elementwise.h"

namespace raddle {
namespace {

using ir::Op;
using ops::complex_form;
using ops::Domain;
using ops::ElementwiseOp;
using ops::pointwise;
using ops::Value;
namespace complex_math = ops::complex_math;

template <Op op>
Value unary(Value x, Value /*unused*/, Value /*unused*/) {
  return ir::apply(op, {x});
}

Value trace_log2(Value x, Value /*unused*/, Value /*unused*/) {
  const Value power = ir::log(x) * std::numbers::log2e;
  const Value whole = ir::apply(Op::round, {power});
  // Callers round the result, so powers of two must come out exact.
  return select(ir::exp2(whole) == x, whole, power);
}

}  // namespace

Tensor reciprocal(const Tensor& x) {
  static constexpr ElementwiseOp::Trace trace = [](Value a, Value, Value) { return 1 / a; };
  static constexpr ElementwiseOp op("reciprocal", trace, ElementwiseOp::plain, trace);
  return pointwise(op, Domain::floats, {x});
}

Tensor sqrt(const Tensor& x) {
  static constexpr ElementwiseOp op("sqrt", unary<Op::sqrt>, ElementwiseOp::costly,
                                    complex_form<complex_math::sqrt>);
  return pointwise(op, Domain::floats, {x});
}

Tensor rsqrt(const Tensor& x) {
  static constexpr ElementwiseOp op(
      "rsqrt", [](Value a, Value, Value) { return 1 / ir::sqrt(a); }, ElementwiseOp::costly,
      complex_form<complex_math::rsqrt>);
  return pointwise(op, Domain::floats, {x});
}

Tensor exp(const Tensor& x) {
  static constexpr ElementwiseOp op("exp", unary<Op::exp>, ElementwiseOp::costly,
                                    complex_form<complex_math::exp>);
  return pointwise(op, Domain::floats, {x});
}

Tensor expm1(const Tensor& x) {
  static constexpr ElementwiseOp op("expm1", unary<Op::expm1>, ElementwiseOp::costly,
                                    complex_form<complex_math::expm1>);
  return pointwise(op, Domain::floats, {x});
}

Tensor log(const Tensor& x) {
  static constexpr ElementwiseOp op("log", unary<Op::log>, ElementwiseOp::costly,
                                    complex_form<complex_math::log>);
  return pointwise(op, Domain::floats, {x});
}

Tensor log1p(const Tensor& x) {
  static constexpr ElementwiseOp op("log1p", unary<Op::log1p>, ElementwiseOp::costly,
                                    complex_form<complex_math::log1p>);
  return pointwise(op, Domain::floats, {x});
}

Tensor sin(const Tensor& x) {
  static constexpr ElementwiseOp op("sin", unary<Op::sin>, ElementwiseOp::costly,
                                    complex_form<complex_math::sin>);
  return pointwise(op, Domain::floats, {x});
}

Tensor cos(const Tensor& x) {
  static constexpr ElementwiseOp op("cos", unary<Op::cos>, ElementwiseOp::costly,
                                    complex_form<complex_math::cos>);
  return pointwise(op, Domain::floats, {x});
}

Tensor tanh(const Tensor& x) {
  static constexpr ElementwiseOp op("tanh", unary<Op::tanh>, ElementwiseOp::costly,
                                    complex_form<complex_math::tanh>);
  return pointwise(op, Domain::floats, {x});
}

Tensor erf(const Tensor& x) {
  static constexpr ElementwiseOp op("erf", unary<Op::erf>, ElementwiseOp::costly);
  return pointwise(op, Domain::floats, {x});
}

Tensor log2(const Tensor& x) {
  static constexpr ElementwiseOp op("log2", trace_log2, ElementwiseOp::costly,
                                    complex_form<complex_math::log2>);
  return pointwise(op, Domain::floats, {x});
}

Tensor log10(const Tensor& x) {
  static constexpr ElementwiseOp op(
      "log10", [](Value a, Value, Value) { return ir::log(a) * std::numbers::log10e; }, ElementwiseOp::costly,
      complex_form<complex_math::log10>);
  return pointwise(op, Domain::floats, {x});
}

Tensor tan(const Tensor& x) {
  static constexpr ElementwiseOp op(
      "tan", [](Value a, Value, Value) { return ir::apply(Op::sin, {a}) / ir::apply(Op::cos, {a}); },
      ElementwiseOp::costly, complex_form<complex_math::tan>);
  return pointwise(op, Domain::floats, {x});
}

}  // namespace raddle
