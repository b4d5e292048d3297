#include "raddle/fused.h"

#include "core/arithmetic.h"
#include "ops/layer_arguments.h"
#include "raddle/activation.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"

namespace raddle::nn {
namespace {

using ops::floating_dtype;
using ops::OperationScope;
using ops::require_parameter;

template <typename Norm>
NormalizedSum add_and_norm(const Tensor& x, const Tensor& residual, const Norm& norm) {
  require_parameter("residual", residual, x.shape(), x);
  const Tensor total = x + residual;
  return {astype(norm(total), floating_dtype(x.dtype())), total};
}

template <typename Norm>
Tensor gated_norm(const Tensor& x, const Tensor& gate, const Tensor& weight, const Tensor& bias,
                  GatedNormOptions options, const Norm& norm) {
  if (x.ndim() == 0) fail<ValueError>("{}: needs at least one axis.", OperationScope::name());
  require_parameter("gate", gate, x.shape(), x);
  require_parameter("weight", weight, {x.shape(-1)}, x);
  require_parameter("bias", bias, {x.shape(-1)}, x);
  Shape grouped = x.shape();
  if (const std::optional<std::int64_t> size = options.group_size) {
    if (*size < 1 || x.shape(-1) % *size != 0) {
      fail<ValueError>("{}: group_size must divide the last axis of {}, but it is {}.",
                       OperationScope::name(), x.shape(), *size);
    }
    grouped.back() /= *size;
    grouped.push_back(*size);
  }
  const Tensor wide_gate = ops::widened(gate);
  const Tensor opening = options.activation == GateActivation::silu ? silu(wide_gate) : sigmoid(wide_gate);
  Tensor wide = ops::widened(x);
  if (!options.norm_before_gate) wide = wide * opening;
  wide = reshape(norm(reshape(wide, grouped)), x.shape());
  if (weight.defined()) wide = wide * weight;
  if (bias.defined()) wide = wide + bias;
  return astype(options.norm_before_gate ? wide * opening : wide, floating_dtype(x.dtype()));
}

}  // namespace

NormalizedSum add_rms_norm(const Tensor& x, const Tensor& residual, const Tensor& weight, double eps,
                           RmsNormOptions options) {
  const OperationScope scope("add_rms_norm");
  return add_and_norm(x, residual,
                      [&](const Tensor& total) { return rms_norm(total, weight, eps, options); });
}

NormalizedSum add_layer_norm(const Tensor& x, const Tensor& residual, const Tensor& weight,
                             const Tensor& bias, double eps) {
  const OperationScope scope("add_layer_norm");
  return add_and_norm(x, residual, [&](const Tensor& total) { return layer_norm(total, weight, bias, eps); });
}

Tensor gated_rms_norm(const Tensor& x, const Tensor& gate, const Tensor& weight, double eps,
                      GatedNormOptions options) {
  const OperationScope scope("gated_rms_norm");
  return gated_norm(x, gate, weight, {}, options,
                    [&](const Tensor& rows) { return rms_norm(rows, {}, eps); });
}

Tensor gated_layer_norm(const Tensor& x, const Tensor& gate, const Tensor& weight, const Tensor& bias,
                        double eps, GatedNormOptions options) {
  const OperationScope scope("gated_layer_norm");
  return gated_norm(x, gate, weight, bias, options,
                    [&](const Tensor& rows) { return layer_norm(rows, {}, {}, eps); });
}

QueriesAndKeys qk_norm(const Tensor& q, const Tensor& k, const Tensor& q_weight, const Tensor& k_weight,
                       double eps, RmsNormOptions options) {
  const OperationScope scope("qk_norm");
  return {rms_norm(q, q_weight, eps, options), rms_norm(k, k_weight, eps, options)};
}

Tensor rope_and_append(const Tensor& q, const Tensor& k, const Tensor& v, KeyValueCache& cache,
                       const RopeOptions& options) {
  const OperationScope scope("rope_and_append");
  if (q.ndim() != 4 || k.ndim() != 4 || q.shape(0) != k.shape(0) || q.shape(2) != k.shape(2) ||
      q.shape(3) != k.shape(3)) {
    fail<ValueError>(
        "rope_and_append: q {} and k {} must be [batch, heads, length, size], equal but for their heads.",
        q.shape(), k.shape());
  }
  RopeOptions placed = options;
  if (!options.positions.defined()) placed.positions = cache.next_positions(q.shape(2));
  Tensor rotated = rope(q, placed);
  cache.append(rope(k, placed), v);
  return rotated;
}

}  // namespace raddle::nn
