#include "raddle/normalization.h"

#include <cmath>

#include "ops/layer_arguments.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"
#include "raddle/reduction.h"

namespace raddle::nn {
namespace {

using ops::floating_dtype;
using ops::OperationScope;
using ops::require_parameter;
using ops::widened;

Shape row_of(const Tensor& x) {
  if (x.ndim() == 0) fail<ValueError>("{}: needs at least one axis.", OperationScope::name());
  return {x.shape(-1)};
}

Shape channels_of(const Tensor& x) {
  if (x.ndim() < 2)
    fail<ValueError>("{}: needs [batch, channels, ...], not {}.", OperationScope::name(), x.shape());
  return {x.shape(1)};
}

/// `parameter` as `leading`, with an axis of size 1 for each that follows the channels of `x`.
Tensor for_channels(const Tensor& parameter, Shape leading, const Tensor& x) {
  for (int axis = 2; axis < x.ndim(); ++axis) leading.push_back(1);
  return parameter.defined() ? reshape(parameter, leading) : parameter;
}

Tensor unit_root_mean_square(const Tensor& wide, const Axes& axes, double eps) {
  return wide * rsqrt(mean(square(wide), axes, keep_dims) + eps);
}

Tensor standardized(const Tensor& x, const Axes& axes, double eps) {
  const Tensor wide = widened(x);
  return unit_root_mean_square(wide - mean(wide, axes, keep_dims), axes, eps);
}

Tensor finish(Tensor wide, const Tensor& weight, const Tensor& bias, const Tensor& x) {
  if (weight.defined()) wide = wide * weight;
  return astype(bias.defined() ? wide + bias : wide, floating_dtype(x.dtype()));
}

Tensor norm_along(const Tensor& wide, double p, int axis) {
  if (p == 2) return sqrt(sum(square(wide), axis, keep_dims));
  if (p == 1) return sum(abs(wide), axis, keep_dims);
  if (std::isinf(p)) return max(abs(wide), axis, keep_dims);
  return pow(sum(pow(abs(wide), p), axis, keep_dims), 1 / p);
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  const OperationScope scope("layer_norm");
  require_parameter("weight", weight, row_of(x), x);
  require_parameter("bias", bias, row_of(x), x);
  return finish(standardized(x, -1, eps), weight, bias, x);
}

Tensor rms_norm(const Tensor& x, const Tensor& weight, double eps, RmsNormOptions options) {
  const OperationScope scope("rms_norm");
  require_parameter("weight", weight, row_of(x), x);
  const Tensor unit = unit_root_mean_square(widened(x), -1, eps);
  if (!weight.defined() || options.weight_offset == 0) return finish(unit, weight, {}, x);
  // As one step, since a sum over the weights alone would take a kernel of its own.
  static constexpr ops::ElementwiseOp scale(
      "scale_with_offset", [](ops::Value a, ops::Value by, ops::Value offset) { return a * (by + offset); });
  return finish(ops::pointwise(scale, ops::Domain::floats, {unit, weight, options.weight_offset}), {}, {}, x);
}

Tensor group_norm(const Tensor& x, std::int64_t num_groups, const Tensor& weight, const Tensor& bias,
                  double eps) {
  const OperationScope scope("group_norm");
  require_parameter("weight", weight, channels_of(x), x);
  require_parameter("bias", bias, channels_of(x), x);
  if (num_groups < 1 || x.shape(1) % num_groups != 0) {
    fail<ValueError>("group_norm: num_groups must divide the channels of {}, but it is {}.", x.shape(),
                     num_groups);
  }
  const Shape groups = {num_groups, x.shape(1) / num_groups};
  Shape grouped = x.shape();
  grouped[1] = groups[1];
  grouped.insert(1, num_groups);
  Shape within;
  for (int axis = 2; axis < grouped.size(); ++axis) within.push_back(axis);
  const Tensor unit = standardized(reshape(x, grouped), Axes(within), eps);
  return reshape(finish(unit, for_channels(weight, groups, x), for_channels(bias, groups, x), x), x.shape());
}

Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                  const Tensor& weight, const Tensor& bias, double eps) {
  const OperationScope scope("batch_norm");
  const Shape channels = channels_of(x);
  require_parameter("running_mean", running_mean, channels, x);
  require_parameter("running_var", running_var, channels, x);
  require_parameter("weight", weight, channels, x);
  require_parameter("bias", bias, channels, x);
  Tensor scale = rsqrt(widened(running_var) + eps);
  if (weight.defined()) scale = scale * weight;
  const Tensor centred = widened(x) - for_channels(running_mean, channels, x);
  return finish(centred, for_channels(scale, channels, x), for_channels(bias, channels, x), x);
}

Tensor normalize(const Tensor& x, double p, int axis, double eps) {
  const OperationScope scope("normalize");
  if (!(p > 0)) fail<ValueError>("normalize: p must be positive, not {}.", p);
  axis = normalize_axis(OperationScope::name(), axis, x.ndim());
  const Tensor wide = widened(x);
  if (x.size() == 0) return finish(wide, {}, {}, x);
  return finish(wide, reciprocal(maximum(norm_along(wide, p, axis), eps)), {}, x);
}

}  // namespace raddle::nn
