#include <numbers>

#include "ops/pointwise.h"
#include "raddle/elementwise.h"
#include "raddle/normalization.h"
#include "raddle/reduction.h"
#include "raddle/softmax.h"

namespace raddle::nn {
namespace {

using ops::floating_dtype;
using ops::OperationScope;
using ops::widened;

void require_matches_last_axis(const Tensor& x, const Tensor& parameter, const char* parameter_name) {
  if (x.ndim() == 0) fail<ValueError>("{}: needs at least one axis.", OperationScope::name());
  if (!parameter.defined() || parameter.shape() == Shape{x.shape(-1)}) return;
  fail<ValueError>("{}: {} has shape {}, but the last axis of {} needs [{}].", OperationScope::name(),
                   parameter_name, parameter.shape(), x.shape(), x.shape(-1));
}

/// With its largest element at 0, a row's exponentials cannot overflow.
Tensor below_maximum(const Tensor& x, int axis) {
  Tensor wide = widened(x);
  return x.shape()[normalize_axis(OperationScope::name(), axis, x.ndim())] == 0
             ? wide
             : wide - max(wide, axis, keep_dims);
}

Tensor unit_root_mean_square(const Tensor& wide, const Tensor& weight, double eps) {
  Tensor scaled = wide * rsqrt(mean(square(wide), -1, keep_dims) + eps);
  return weight.defined() ? scaled * weight : scaled;
}

}  // namespace

Tensor softmax(const Tensor& x, int axis) {
  const OperationScope scope("softmax");
  // Base 2 is quicker, and what it loses on large arguments is far below the precision of a 16-bit result.
  static constexpr ops::ElementwiseOp quick_exp(
      "quick_exp", [](ops::Value a, ops::Value, ops::Value) { return ir::exp2(a * std::numbers::log2e); },
      ops::ElementwiseOp::costly);
  const Tensor shifted = below_maximum(x, axis);
  const Tensor weights =
      is_narrow_float(x.dtype()) ? ops::pointwise(quick_exp, ops::Domain::floats, {shifted}) : exp(shifted);
  return astype(weights * reciprocal(sum(weights, axis, keep_dims)), floating_dtype(x.dtype()));
}

Tensor log_softmax(const Tensor& x, int axis) {
  const OperationScope scope("log_softmax");
  const Tensor shifted = below_maximum(x, axis);
  return astype(shifted - log(sum(exp(shifted), axis, keep_dims)), floating_dtype(x.dtype()));
}

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  const OperationScope scope("layer_norm");
  require_matches_last_axis(x, weight, "weight");
  require_matches_last_axis(x, bias, "bias");
  const Tensor wide = widened(x);
  const Tensor scaled = unit_root_mean_square(wide - mean(wide, -1, keep_dims), weight, eps);
  return astype(bias.defined() ? scaled + bias : scaled, floating_dtype(x.dtype()));
}

Tensor rms_norm(const Tensor& x, const Tensor& weight, double eps) {
  const OperationScope scope("rms_norm");
  require_matches_last_axis(x, weight, "weight");
  return astype(unit_root_mean_square(widened(x), weight, eps), floating_dtype(x.dtype()));
}

}  // namespace raddle::nn
