#include "raddle/activation.h"

#include <numbers>

#include "ops/pointwise.h"

namespace raddle::nn {
namespace {

using ops::Domain;
using ops::ElementwiseOp;
using ops::pointwise;
using ops::Value;

Value logistic(Value x) { return ir::apply(ir::Op::reciprocal, {1 + ir::exp(-x)}); }

Value exact_gelu(Value x, Value /*unused*/, Value /*unused*/) {
  return x * 0.5 * (1 + ir::apply(ir::Op::erf, {x * (1 / std::numbers::sqrt2)}));
}

/// `(1 + tanh(u)) / 2` is the logistic function of `2u`, which is cheaper and does not cancel for negative
/// `x`.
Value tanh_gelu(Value x, Value /*unused*/, Value /*unused*/) {
  constexpr double slope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * logistic(x * fma(x * x, slope * 0.044715, slope));
}

}  // namespace

Tensor relu(const Tensor& x) {
  static constexpr ElementwiseOp op("relu", [](Value a, Value, Value) { return ir::maximum(a, 0); });
  return pointwise(op, Domain::numbers, {x});
}

Tensor sigmoid(const Tensor& x) {
  static constexpr ElementwiseOp op(
      "sigmoid", [](Value a, Value, Value) { return logistic(a); }, ElementwiseOp::costly);
  return pointwise(op, Domain::floats, {x});
}

Tensor silu(const Tensor& x) {
  static constexpr ElementwiseOp op(
      "silu", [](Value a, Value, Value) { return a * logistic(a); }, ElementwiseOp::costly);
  return pointwise(op, Domain::floats, {x});
}

Tensor gelu(const Tensor& x, GeluOptions options) {
  static constexpr ElementwiseOp exact("gelu", exact_gelu, ElementwiseOp::costly);
  static constexpr ElementwiseOp approximate("gelu_tanh", tanh_gelu, ElementwiseOp::costly);
  return pointwise(options.approximate == GeluApproximation::tanh ? approximate : exact, Domain::floats, {x});
}

}  // namespace raddle::nn
