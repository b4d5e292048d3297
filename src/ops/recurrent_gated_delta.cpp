#include <cmath>
#include <span>

#include "kernels/recurrent/gated_delta.h"
#include "ops/recurrent.h"
#include "raddle/activation.h"
#include "raddle/indexing.h"

namespace raddle::recurrent {
namespace {

using ops::OperationScope;
using ops::require_parameter;

/// `q` has `rank` axes, of which the second of four is time.
void check(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& g, const Tensor& beta,
           const GatedDeltaOptions& options, int rank) {
  const char* name = OperationScope::name();
  require_floats({&q, &k, &v, &g, &beta});
  if (q.ndim() != rank || v.ndim() != rank || q.shape(0) != v.shape(0) || q.shape(-3) != v.shape(-3)) {
    fail<ValueError>("{}: q {} and v {} must be [batch, {}heads, size], equal but for the last two axes.",
                     name, q.shape(), v.shape(), rank == 4 ? "length, " : "");
  }
  if (q.shape(-2) == 0 ? v.shape(-2) != 0 : v.shape(-2) % q.shape(-2) != 0)
    fail<ValueError>("{}: the heads of v {} must be a multiple of those of q {}.", name, v.shape(),
                     q.shape());
  if (q.shape(-1) > kernels::largest_delta_key_size)
    fail<ValueError>("{}: the keys' size can be at most {}, but q is {}.", name,
                     kernels::largest_delta_key_size, q.shape());
  Shape gates = v.shape();
  gates.pop_back();
  require_parameter("k", k, q.shape(), q);
  require_parameter("g", g, gates, v);
  require_parameter("beta", beta, gates, v);
  require_parameter("initial_state", options.initial_state,
                    {v.shape(0), v.shape(-2), q.shape(-1), v.shape(-1)}, v);
}

Result run(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& g, const Tensor& beta,
           const GatedDeltaOptions& options) {
  const DType dtype = result_type(q.dtype(), result_type(k.dtype(), v.dtype()));
  const DType wide = accumulator_of(dtype);
  const Device device = v.device();
  const Tensor& initial = options.initial_state;
  const Shape state_shape = {v.shape(0), v.shape(2), q.shape(3), v.shape(3)};
  if (v.size() == 0 || q.size() == 0) return without_steps(v.shape(), state_shape, initial, dtype, device);

  const auto vectors = [&](const Tensor& x) { return with_runs(in_dtype(x, dtype)); };
  const Tensor last = fusion::reserve(state_shape, wide, device);
  const std::array operands = {vectors(q),
                               vectors(k),
                               vectors(v),
                               g,
                               beta,
                               last,
                               initial.defined() ? contiguous(in_dtype(initial, wide)) : Tensor()};
  kernels::DeltaGeometry geometry{
      .batch = v.shape(0),
      .length = v.shape(1),
      .heads = v.shape(2),
      .key_heads = q.shape(2),
      .key_size = q.shape(3),
      .value_size = v.shape(3),
      .scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(q.shape(3)))),
      .normalizes = options.normalize_qk};
  for (std::size_t i = 0; i < geometry.strides.size(); ++i)
    geometry.strides[i] = leading_strides(operands[i]);
  const Tensor output =
      fusion::run(kernels::gated_delta_routine(geometry, runtime::Backend::of(device).capabilities()),
                  std::span(operands).first(initial.defined() ? 7 : 6), v.shape(), dtype, device);
  return {output, fusion::written_by(output, last)};
}

}  // namespace

Result gated_delta_rule(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& g,
                        const Tensor& beta, const GatedDeltaOptions& options) {
  const OperationScope scope("gated_delta_rule");
  check(q, k, v, g, beta, options, 4);
  return run(q, k, v, g, beta, options);
}

Result gated_delta_rule_step(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& g,
                             const Tensor& beta, const GatedDeltaOptions& options) {
  const OperationScope scope("gated_delta_rule_step");
  check(q, k, v, g, beta, options, 3);
  const auto timed = [](const Tensor& x) { return expand_dims(x, 1); };
  const Result result = run(timed(q), timed(k), timed(v), timed(g), timed(beta), options);
  return {squeeze(result.output, 1), result.state};
}

GatedDeltaInputs gated_delta_inputs(const Tensor& qkv, const Tensor& a, const Tensor& b, const Tensor& a_log,
                                    const Tensor& dt_bias, std::int64_t key_heads, std::int64_t key_size) {
  const OperationScope scope("gated_delta_inputs");
  require_floats({&qkv, &a, &b, &a_log, &dt_bias});
  if (qkv.ndim() == 0 || a_log.ndim() != 1 || a_log.size() == 0) {
    fail<ValueError>("gated_delta_inputs: qkv needs an axis, and a_log must be [heads], not {} and {}.",
                     qkv.shape(), a_log.shape());
  }
  const std::int64_t heads = a_log.size();
  const std::int64_t width = qkv.shape(-1);
  if (key_heads < 1 || key_size < 1 || key_size > width / 2 / key_heads ||
      (width - 2 * key_heads * key_size) % heads != 0) {
    fail<ValueError>(
        "gated_delta_inputs: a row of qkv {} does not split into twice {} heads of size {}, and {} heads of "
        "values.",
        qkv.shape(), key_heads, key_size, heads);
  }
  Shape gates = qkv.shape();
  gates.back() = heads;
  require_parameter("a", a, gates, qkv);
  require_parameter("b", b, gates, qkv);
  require_parameter("dt_bias", dt_bias, {heads}, qkv);

  const auto heads_from = [&](std::int64_t first, std::int64_t count, std::int64_t size) {
    Shape shape = qkv.shape();
    shape.back() = count;
    shape.push_back(size);
    return reshape(slice(qkv, {ellipsis, Slice{first, first + count * size}}), shape);
  };
  const std::int64_t keys = key_heads * key_size;
  const Tensor steps = nn::softplus(ops::widened(a) + dt_bias);
  return {heads_from(0, key_heads, key_size), heads_from(keys, key_heads, key_size),
          heads_from(2 * keys, heads, (width - 2 * keys) / heads),
          steps * -exp(ops::widened(broadcast_to(a_log, gates))), nn::sigmoid(b)};
}

}  // namespace raddle::recurrent
