#include "raddle/activation.h"

#include <numbers>

#include "ops/pointwise.h"
#include "raddle/elementwise.h"
#include "raddle/indexing.h"

namespace raddle::nn {
namespace {

using ops::Domain;
using ops::ElementwiseOp;
using ops::OperationScope;
using ops::pointwise;
using ops::Value;

Value logistic(Value x) { return ir::apply(ir::Op::reciprocal, {1 + ir::exp(-x)}); }

/// The normal distribution's tail beyond `x`, from 0 to 16, as a power of two. The polynomial is a minimax
/// fit to the error of `x` times the tail. It takes half the instructions of `erf`, and does not cancel.
Value normal_tail(Value x) {
  Value power = fma(x, -1.52025825e-06, 2.44792627e-05);
  for (const double term :
       {-1.19978489e-04, -2.84088979e-04, 7.23624788e-03, -5.26000224e-02, -0.459180057, -1.15110767, -1.0})
    power = fma(power, x, term);
  return ir::exp2(power);
}

Value exact_gelu(Value x, Value /*unused*/, Value /*unused*/) {
  if (x.dtype() == float32) {
    const Value size = minimum(abs(x), 16);
    // As the formula with `erf`, this gives NaN for minus infinity.
    return fma(-size, normal_tail(size), fma(x, 0.5, abs(x) * 0.5));
  }
  return x * 0.5 * (1 + ir::apply(ir::Op::erf, {x * (1 / std::numbers::sqrt2)}));
}

/// `(1 + tanh(u)) / 2` is the logistic function of `2u`, which is cheaper and does not cancel for negative
/// `x`.
Value tanh_gelu(Value x, Value /*unused*/, Value /*unused*/) {
  constexpr double slope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * logistic(x * fma(x * x, slope * 0.044715, slope));
}

Value clamp(Value x, ir::Term lowest, ir::Term highest) { return minimum(maximum(x, lowest), highest); }
Value ramp(Value x) { return clamp(x + 3, 0, 6) * (1.0 / 6); }
Value exponential_unit(Value x, ir::Term alpha, Value exponent) {
  return select(x > 0, x, ir::apply(ir::Op::expm1, {exponent}) * alpha);
}

/// `log(1 + e)` for `e` from 0 to 1 is `2 * atanh(s)` with `s = e / (2 + e)`, whose series is short in
/// float32.
Value small_log1p(Value e) {
  if (e.dtype() != float32) return ir::apply(ir::Op::log1p, {e});
  const Value twice = e * ir::apply(ir::Op::reciprocal, {fma(e, 0.5, 1)});
  const Value square = twice * twice * 0.25;
  Value series = fma(square, 1.0 / 13, 1.0 / 11);
  for (int power = 9; power >= 1; power -= 2) series = fma(series, square, 1.0 / power);
  return twice * series;
}

/// `log(1 + exp(x))`, from an exponential that cannot overflow.
Value log_one_plus_exp(Value x) {
  const Value rest = small_log1p(ir::exp(-abs(x)));
  return select(x > 0, x + rest, rest);
}

/// `tanh(log(1 + e))` is `n / (n + 2)` with `n = e * (e + 2)`, and has rounded to 1 before `x` is 20.
Value trace_mish(Value x, Value /*unused*/, Value /*unused*/) {
  const Value e = ir::exp(minimum(x, 20));
  const Value n = e * (e + 2);
  return x * (n * ir::apply(ir::Op::reciprocal, {n + 2}));
}

Value trace_softplus(Value x, Value beta, Value threshold) {
  return select(x * beta > threshold, x, log_one_plus_exp(x * beta) * (1 / beta));
}

template <typename Activate>
Tensor gated(const Tensor& gate, const Tensor& up, const Activate& activate) {
  if (up.defined()) return activate(gate) * up;
  if (gate.ndim() == 0 || gate.shape(-1) % 2 != 0) {
    fail<ValueError>("{}: a packed input needs a last axis of even size, not {}. Or pass `up` separately.",
                     OperationScope::name(), gate.shape());
  }
  const std::int64_t half = gate.shape(-1) / 2;
  return activate(slice(gate, {ellipsis, Slice{0, half}})) * slice(gate, {ellipsis, Slice{half}});
}

}  // namespace

Tensor relu(const Tensor& x) {
  static constexpr ElementwiseOp op("relu", [](Value a, Value, Value) { return ir::maximum(a, 0); });
  return pointwise(op, Domain::numbers, {x});
}

Tensor relu6(const Tensor& x) {
  static constexpr ElementwiseOp op("relu6", [](Value a, Value, Value) { return clamp(a, 0, 6); });
  return pointwise(op, Domain::numbers, {x});
}

Tensor leaky_relu(const Tensor& x, double negative_slope) {
  static constexpr ElementwiseOp op("leaky_relu",
                                    [](Value a, Value slope, Value) { return select(a > 0, a, a * slope); });
  return pointwise(op, Domain::floats, {x, negative_slope});
}

Tensor elu(const Tensor& x, double alpha) {
  static constexpr ElementwiseOp op(
      "elu", [](Value a, Value scale, Value) { return exponential_unit(a, scale, a); },
      ElementwiseOp::costly);
  return pointwise(op, Domain::floats, {x, alpha});
}

Tensor celu(const Tensor& x, double alpha) {
  if (alpha == 0) fail<ValueError>("celu: alpha must not be 0.");
  static constexpr ElementwiseOp op(
      "celu", [](Value a, Value scale, Value) { return exponential_unit(a, scale, a * (1 / scale)); },
      ElementwiseOp::costly);
  return pointwise(op, Domain::floats, {x, alpha});
}

Tensor selu(const Tensor& x) {
  constexpr double alpha = 1.6732632423543772;
  constexpr double scale = 1.0507009873554805;
  static constexpr ElementwiseOp op(
      "selu", [](Value a, Value, Value) { return exponential_unit(a, alpha, a) * scale; },
      ElementwiseOp::costly);
  return pointwise(op, Domain::floats, {x});
}

Tensor sigmoid(const Tensor& x) {
  static constexpr ElementwiseOp op(
      "sigmoid", [](Value a, Value, Value) { return logistic(a); }, ElementwiseOp::costly);
  return pointwise(op, Domain::floats, {x});
}

Tensor logsigmoid(const Tensor& x) {
  static constexpr ElementwiseOp op(
      "logsigmoid", [](Value a, Value, Value) { return -log_one_plus_exp(-a); }, ElementwiseOp::costly);
  return pointwise(op, Domain::floats, {x});
}

Tensor silu(const Tensor& x) {
  static constexpr ElementwiseOp op(
      "silu", [](Value a, Value, Value) { return a * logistic(a); }, ElementwiseOp::costly);
  return pointwise(op, Domain::floats, {x});
}

Tensor mish(const Tensor& x) {
  static constexpr ElementwiseOp op("mish", trace_mish, ElementwiseOp::costly);
  return pointwise(op, Domain::floats, {x});
}

Tensor softplus(const Tensor& x, double beta, double threshold) {
  if (beta == 0) fail<ValueError>("softplus: beta must not be 0.");
  static constexpr ElementwiseOp op("softplus", trace_softplus, ElementwiseOp::costly);
  return pointwise(op, Domain::floats, {x, beta, threshold});
}

Tensor softsign(const Tensor& x) {
  // The result is 1 by here, and some GPUs cannot divide by much more.
  constexpr double far = 0x1p60;
  static constexpr ElementwiseOp op(
      "softsign", [](Value a, Value, Value) { return clamp(a, -far, far) / (1 + minimum(abs(a), far)); });
  return pointwise(op, Domain::floats, {x});
}

Tensor tanhshrink(const Tensor& x) {
  static constexpr ElementwiseOp op(
      "tanhshrink", [](Value a, Value, Value) { return a - ir::apply(ir::Op::tanh, {a}); },
      ElementwiseOp::costly);
  return pointwise(op, Domain::floats, {x});
}

Tensor hardsigmoid(const Tensor& x) {
  static constexpr ElementwiseOp op("hardsigmoid", [](Value a, Value, Value) { return ramp(a); });
  return pointwise(op, Domain::floats, {x});
}

Tensor hardswish(const Tensor& x) {
  static constexpr ElementwiseOp op("hardswish", [](Value a, Value, Value) { return a * ramp(a); });
  return pointwise(op, Domain::floats, {x});
}

Tensor hardtanh(const Tensor& x, double min_val, double max_val) {
  if (!(min_val <= max_val))
    fail<ValueError>("hardtanh: min_val, {}, must not be above max_val, {}.", min_val, max_val);
  static constexpr ElementwiseOp op("hardtanh",
                                    [](Value a, Value low, Value high) { return clamp(a, low, high); });
  return pointwise(op, Domain::floats, {x, min_val, max_val});
}

Tensor hardshrink(const Tensor& x, double lambd) {
  static constexpr ElementwiseOp op(
      "hardshrink", [](Value a, Value limit, Value) { return select(abs(a) <= limit, 0, a); },
      ElementwiseOp::compares);
  return pointwise(op, Domain::floats, {x, lambd});
}

Tensor softshrink(const Tensor& x, double lambd) {
  if (!(lambd >= 0)) fail<ValueError>("softshrink: lambd must be at least 0, not {}.", lambd);
  static constexpr ElementwiseOp op("softshrink",
                                    [](Value a, Value limit, Value) { return a - clamp(a, -limit, limit); });
  return pointwise(op, Domain::floats, {x, lambd});
}

Tensor threshold(const Tensor& x, Scalar threshold, Scalar value) {
  static constexpr ElementwiseOp op(
      "threshold", [](Value a, Value limit, Value other) { return select(a <= limit, other, a); },
      ElementwiseOp::compares);
  return pointwise(op, Domain::numbers, {x, threshold, value});
}

Tensor gelu(const Tensor& x, GeluOptions options) {
  static constexpr ElementwiseOp exact("gelu", exact_gelu, ElementwiseOp::costly);
  static constexpr ElementwiseOp approximate("gelu_tanh", tanh_gelu, ElementwiseOp::costly);
  return pointwise(options.approximate == GeluApproximation::tanh ? approximate : exact, Domain::floats, {x});
}

Tensor swiglu(const Tensor& gate, const Tensor& up) {
  const OperationScope scope("swiglu");
  return gated(gate, up, silu);
}

Tensor geglu(const Tensor& gate, const Tensor& up, GeluOptions options) {
  const OperationScope scope("geglu");
  return gated(gate, up, [&](const Tensor& x) { return gelu(x, options); });
}

}  // namespace raddle::nn
