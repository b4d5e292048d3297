#include "ops/channels_last.h"
#include "ops/math_complex.h"
#include "ops/pointwise.h"
#include "raddle/capture.h"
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

/// On bool, sums and maxima are "or", and products and minima are "and".
template <Op op, Op on_bool>
Value combine(Value a, Value b, Value /*unused*/) {
  return ir::apply(a.dtype() == bool_ ? on_bool : op, {a, b});
}

/// For a trace that serves complex numbers as it is.
constexpr ElementwiseOp also_complex(std::string_view name, ElementwiseOp::Trace trace) {
  return {name, trace, ElementwiseOp::plain, trace};
}

template <Op op>
Value to_whole(Value x, Value /*unused*/, Value /*unused*/) {
  return is_floating(x.dtype()) ? ir::apply(op, {x}) : x;
}

Value complex_round(Value z, Value /*unused*/, Value /*unused*/) {
  return make_complex(ir::apply(Op::round, {real_part(z)}), ir::apply(Op::round, {imaginary_part(z)}));
}

Value with_sign_of(Value magnitude, Value sign) {
  const DType bits = size_of(sign.dtype()) == 8 ? int64 : int32;
  return select(bitcast(sign, bits) < 0, -magnitude, magnitude);
}

struct Division {
  Value quotient;
  Value remainder;
};

Division floored_integer_division(Value a, Value b) {
  // The hardware traps on both 0 and, for the lowest number, -1.
  const Value negates = is_signed(b.dtype()) ? b == -1 : b == 0;
  const Value divisor = select((b == 0) | negates, 1, b);
  const Value quotient = a / divisor;
  const Value rest = a - quotient * divisor;
  const Value overshoots = (rest != 0) & ((rest < 0) != (b < 0));
  return {select(b == 0, 0, select(negates, -a, select(overshoots, quotient - 1, quotient))),
          select(overshoots, rest + b, rest)};
}

/// Through the exact remainder, so that the two results agree as they do in NumPy.
Division floored_float_division(Value a, Value b) {
  const Value rest = a % b;
  const Value overshoots = (rest != 0) & ((rest < 0) != (b < 0));
  const Value whole = ir::apply(Op::round, {(a - rest) / b - cast(overshoots, a.dtype())});
  const Value zero = a.builder().constant(0, a.dtype());
  return {select(b == 0, a / b, select(whole == 0, with_sign_of(zero, a / b), whole)),
          select(rest == 0, with_sign_of(zero, b), select(overshoots, rest + b, rest))};
}

Division floored_division(Value a, Value b) {
  return is_floating(a.dtype()) ? floored_float_division(a, b) : floored_integer_division(a, b);
}

Value trace_pow(Value a, Value b, Value /*unused*/) {
  if (is_complex(a.dtype())) return complex_math::pow(a, b);
  if (is_floating(a.dtype())) return ir::apply(Op::pow, {a, b});
  ir::Builder& builder = a.builder();
  const int lanes = std::max(a.lanes(), b.lanes());
  const ir::Variable power(splat(builder.constant(1, a.dtype()), lanes));
  const ir::Variable base(splat(a, lanes));
  builder.loop(0, builder.constant(8 * size_of(a.dtype()), int32), 1, [&](Value bit) {
    const Value factor = base.get();
    const Value so_far = power.get();
    power.set(select((b >> cast(bit, b.dtype()) & 1) == 1, so_far * factor, so_far));
    base.set(factor * factor);
  });
  // A negative power of anything but 1 or -1 is a fraction, which truncates to 0.
  return select((b < 0) & (abs(a) != 1), 0, power.get());
}

Tensor& rebind(const char* name, Tensor& a, const Tensor& result) {
  if (result.shape() != a.shape()) {
    fail<ValueError>("{}: the result's shape {} is not the target's, {}.", name, result.shape(), a.shape());
  }
  if (is_floating(result.dtype()) != is_floating(a.dtype()) ||
      (a.dtype() == bool_ && result.dtype() != bool_)) {
    fail<TypeError>("{}: a {} result does not fit a {} target. Cast the target first.", name, result.dtype(),
                    a.dtype());
  }
  assign(a, result.dtype() == a.dtype() ? result : astype(result, a.dtype()));
  return a;
}

}  // namespace

Tensor astype(const Tensor& x, DType dtype) {
  const ops::OperationScope scope("astype");
  // A pending 8- or 16-bit float may carry extra precision, which a cast has to drop.
  const fusion::Node& node = fusion::TensorAccess::node(x);
  const bool is_rounded = node.is_ready() || accumulator_of(dtype) == dtype;
  if (x.dtype() == dtype && is_rounded && !node.is_volatile) return x;
  if (ops::passes_on_channels_last(x))
    return ops::channels_from_end(fusion::cast(ops::channels_to_end(x), dtype));
  return fusion::cast(x, dtype);
}

Tensor negative(const Tensor& x) {
  static constexpr ElementwiseOp op = also_complex("negative", [](Value a, Value, Value) { return -a; });
  return pointwise(op, Domain::numbers, {x});
}

Tensor positive(const Tensor& x) {
  static constexpr ElementwiseOp op = also_complex("positive", [](Value a, Value, Value) { return a; });
  return pointwise(op, Domain::numbers, {x});
}

Tensor abs(const Tensor& x) {
  static constexpr ElementwiseOp op(
      "abs", [](Value a, Value, Value) { return a.dtype() == bool_ ? a : ir::abs(a); }, ElementwiseOp::plain,
      complex_form<complex_math::abs>);
  return pointwise(op, Domain::to_real, {x});
}

Tensor sign(const Tensor& x) {
  static constexpr ElementwiseOp op(
      "sign",
      [](Value a, Value, Value) {
        return select(a != a, a, cast(a > 0, a.dtype()) - cast(a < 0, a.dtype()));
      },
      ElementwiseOp::plain, complex_form<complex_math::sign>);
  return pointwise(op, Domain::numbers, {x});
}

Tensor square(const Tensor& x) {
  static constexpr ElementwiseOp op = also_complex("square", [](Value a, Value, Value) { return a * a; });
  return pointwise(op, Domain::numbers, {x});
}

Tensor floor(const Tensor& x) {
  static constexpr ElementwiseOp op("floor", to_whole<Op::floor>, ElementwiseOp::compares);
  return pointwise(op, Domain::any, {x});
}

Tensor ceil(const Tensor& x) {
  static constexpr ElementwiseOp op("ceil", to_whole<Op::ceil>, ElementwiseOp::compares);
  return pointwise(op, Domain::any, {x});
}

Tensor trunc(const Tensor& x) {
  static constexpr ElementwiseOp op("trunc", to_whole<Op::trunc>, ElementwiseOp::compares);
  return pointwise(op, Domain::any, {x});
}

Tensor round(const Tensor& x) {
  static constexpr ElementwiseOp op("round", to_whole<Op::round>, ElementwiseOp::compares, complex_round);
  return pointwise(op, Domain::any, {x});
}

Tensor add(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op = also_complex("add", combine<Op::add, Op::bit_or>);
  return pointwise(op, Domain::any, {a, b});
}

Tensor subtract(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op = also_complex("subtract", [](Value x, Value y, Value) { return x - y; });
  return pointwise(op, Domain::numbers, {a, b});
}

Tensor multiply(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op = also_complex("multiply", combine<Op::multiply, Op::bit_and>);
  return pointwise(op, Domain::any, {a, b});
}

Tensor divide(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op = also_complex("divide", [](Value x, Value y, Value) { return x / y; });
  return pointwise(op, Domain::floats, {a, b});
}

Tensor floor_divide(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op(
      "floor_divide", [](Value x, Value y, Value) { return floored_division(x, y).quotient; },
      ElementwiseOp::costly);
  return pointwise(op, Domain::numbers, {a, b});
}

Tensor remainder(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op(
      "remainder", [](Value x, Value y, Value) { return floored_division(x, y).remainder; },
      ElementwiseOp::costly);
  return pointwise(op, Domain::numbers, {a, b});
}

Tensor pow(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op("pow", trace_pow, ElementwiseOp::costly, trace_pow);
  static constexpr ElementwiseOp squared = also_complex("pow_2", [](Value x, Value, Value) { return x * x; });
  static constexpr ElementwiseOp cubed =
      also_complex("pow_3", [](Value x, Value, Value) { return x * x * x; });
  const ops::OperationScope scope("pow");
  // The common powers are many times cheaper as products.
  const double exponent = b.tensor() == nullptr && b.scalar().imag() == 0 ? b.scalar().as<double>() : 0;
  return pointwise(exponent == 2 ? squared : exponent == 3 ? cubed : op, Domain::numbers, {a, b});
}

Tensor maximum(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op("maximum", combine<Op::maximum, Op::bit_or>);
  return pointwise(op, Domain::any, {a, b});
}

Tensor minimum(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op("minimum", combine<Op::minimum, Op::bit_and>);
  return pointwise(op, Domain::any, {a, b});
}

Tensor clip(const Tensor& x, const std::optional<Operand>& min, const std::optional<Operand>& max) {
  const ops::OperationScope scope("clip");
  const Tensor raised = min ? maximum(x, *min) : x;
  return max ? minimum(raised, *max) : raised;
}

Tensor& operator+=(Tensor& a, const Operand& b) { return rebind("add", a, a + b); }
Tensor& operator-=(Tensor& a, const Operand& b) { return rebind("subtract", a, a - b); }
Tensor& operator*=(Tensor& a, const Operand& b) { return rebind("multiply", a, a * b); }
Tensor& operator/=(Tensor& a, const Operand& b) { return rebind("divide", a, a / b); }

}  // namespace raddle
