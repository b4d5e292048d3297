// The hyperbolic functions that have no opcode. Each takes one exponential or one logarithm.

#include <limits>
#include <numbers>

#include "ir/ranged_math.h"
#include "ops/math_complex.h"
#include "ops/pointwise.h"
#include "ops/real_math.h"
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
namespace real_math = ops::real_math;

/// Near here e^a overflows before its half does, so that half is made from e^(a / 2).
Value nears_overflow(Value a) { return a > (a.dtype() == float32 ? 88 : 709); }

/// log(1 + `excess`), or for a huge `a`, whose square could overflow, log(2 a).
Value log_of_sum(Value a, Value excess) {
  const Value is_huge = a > 0x1p54;
  const Value logarithm = ir::finite_log1p(select(is_huge, a, excess));
  return select(a < std::numeric_limits<double>::infinity(),
                select(is_huge, logarithm + std::numbers::ln2, logarithm), a);
}

/// Of a positive number. The minimum keeps a driver from squaring first, which would overflow.
Value half_square(Value x) { return ir::minimum(x * 0.5, x) * x; }

Value trace_acosh(Value x, Value /*unused*/, Value /*unused*/) {
  const Value t = x - 1;
  return select(t < 0, std::numeric_limits<double>::quiet_NaN(), log_of_sum(x, t + ir::sqrt(t * (t + 2))));
}

Value trace_atanh(Value x, Value /*unused*/, Value /*unused*/) {
  const Value a = abs(x);
  return real_math::copysign(ir::apply(Op::log1p, {(a + a) / (1 - a)}) * 0.5, x);
}

}  // namespace

Value ops::real_math::sinh(Value x) {
  const Value a = abs(x);
  const Value grown = ir::apply(Op::expm1, {select(nears_overflow(a), a * 0.5, a)});
  return copysign(select(nears_overflow(a), half_square(grown), (grown + grown / (grown + 1)) * 0.5), x);
}

Value ops::real_math::cosh(Value x) {
  const Value a = abs(x);
  const Value power = ir::exp(select(nears_overflow(a), a * 0.5, a));
  return select(nears_overflow(a), half_square(power), (power + 1 / power) * 0.5);
}

Value ops::real_math::asinh(Value x) {
  const Value a = abs(x);
  const Value square = fma(a, a, 1);
  const Value one_and_root = fma(square, ir::apply(Op::reciprocal, {ir::sqrt(square)}), 1);
  return copysign(log_of_sum(a, fma(a * a, ir::apply(Op::reciprocal, {one_and_root}), a)), x);
}

Tensor sinh(const Tensor& x) {
  static constexpr ElementwiseOp op(
      "sinh", [](Value a, Value, Value) { return real_math::sinh(a); }, ElementwiseOp::costly,
      complex_form<complex_math::sinh>);
  return pointwise(op, Domain::floats, {x});
}

Tensor cosh(const Tensor& x) {
  static constexpr ElementwiseOp op(
      "cosh", [](Value a, Value, Value) { return real_math::cosh(a); }, ElementwiseOp::costly,
      complex_form<complex_math::cosh>);
  return pointwise(op, Domain::floats, {x});
}

Tensor asinh(const Tensor& x) {
  static constexpr ElementwiseOp op(
      "asinh", [](Value a, Value, Value) { return real_math::asinh(a); }, ElementwiseOp::costly,
      complex_form<complex_math::asinh>);
  return pointwise(op, Domain::floats, {x});
}

Tensor acosh(const Tensor& x) {
  static constexpr ElementwiseOp op("acosh", trace_acosh, ElementwiseOp::costly,
                                    complex_form<complex_math::acosh>);
  return pointwise(op, Domain::floats, {x});
}

Tensor atanh(const Tensor& x) {
  static constexpr ElementwiseOp op("atanh", trace_atanh, ElementwiseOp::costly,
                                    complex_form<complex_math::atanh>);
  return pointwise(op, Domain::floats, {x});
}

}  // namespace raddle
