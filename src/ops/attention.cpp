#include "raddle/attention.h"

#include <cmath>

#include "kernels/attention/attention_routine.h"
#include "ops/pointwise.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"

namespace raddle::nn {
namespace {

using kernels::MaskKind;
using ops::OperationScope;

void check_shapes(const Tensor& q, const Tensor& k, const Tensor& v) {
  const auto refuse = [&](const char* problem) {
    fail<ValueError>("attention: {}: q {}, k {}, v {}.", problem, q.shape(), k.shape(), v.shape());
  };
  if (q.ndim() != 4 || k.ndim() != 4 || v.ndim() != 4)
    refuse("each operand must be [batch, heads, length, size]");
  if (k.shape(0) != q.shape(0) || v.shape(0) != q.shape(0)) refuse("the batch sizes differ");
  if (k.shape(1) != v.shape(1) || k.shape(2) != v.shape(2))
    refuse("k and v must have the same heads and length");
  if (k.shape(3) != q.shape(3) || q.shape(3) == 0) refuse("q and k must have the same size, above 0");
  if (k.shape(1) == 0 ? q.shape(1) != 0 : q.shape(1) % k.shape(1) != 0) {
    refuse("the heads of q must be a multiple of those of k");
  }
}

/// The kernels read each head's vector as one run.
Tensor as_operand(const Tensor& x, DType dtype) {
  Tensor typed = x.dtype() == dtype ? x : astype(x, dtype);
  return typed.strides().back() == 1 || x.shape(3) == 1 ? typed : copy(typed);
}

/// A stride along an axis of size 1 is arbitrary, and must not spoil the alignment.
template <std::size_t count>
void copy_strides(const Tensor& x, std::array<std::int64_t, count>& strides) {
  for (std::size_t axis = 0; axis < count; ++axis)
    strides[axis] = x.shape()[axis] == 1 ? 0 : x.strides()[axis];
}

}  // namespace

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options) {
  const OperationScope scope("attention");
  check_shapes(q, k, v);
  const DType dtype = result_type(q.dtype(), result_type(k.dtype(), v.dtype()));
  if (!is_floating(dtype) || is_float8(dtype))
    fail<TypeError>("attention: needs a float dtype of 16 bits or more, not {}.", dtype);
  kernels::AttentionGeometry geometry{
      .dtype = dtype,
      .batch = q.shape(0),
      .heads = q.shape(1),
      .key_heads = k.shape(1),
      .queries = q.shape(2),
      .keys = k.shape(2),
      .key_size = q.shape(3),
      .value_size = v.shape(3),
      // A single query sees every key.
      .causal = options.causal && q.shape(2) > 1,
      .scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(q.shape(3))))};
  std::array<Tensor, 4> operands = {as_operand(q, dtype), as_operand(k, dtype), as_operand(v, dtype)};
  copy_strides(operands[0], geometry.q_strides);
  copy_strides(operands[1], geometry.k_strides);
  copy_strides(operands[2], geometry.v_strides);

  if (const Tensor& mask = options.mask; mask.defined()) {
    const Shape scores = {geometry.batch, geometry.heads, geometry.queries, geometry.keys};
    if (is_integer(mask.dtype()))
      fail<TypeError>("attention: the mask must be bool or float, not {}.", mask.dtype());
    if (!broadcasts_to(mask.shape(), scores)) {
      fail<ValueError>("attention: a mask of shape {} does not broadcast to the scores' shape {}.",
                       mask.shape(), scores);
    }
    geometry.mask = mask.dtype() == bool_ ? MaskKind::keep : MaskKind::additive;
    operands[3] = broadcast_to(mask.dtype() == bool_ ? mask : astype(mask, accumulator_of(dtype)), scores);
    copy_strides(operands[3], geometry.mask_strides);
  }
  if (geometry.keys == 0)
    return zeros({geometry.batch, geometry.heads, geometry.queries, geometry.value_size}, dtype, q.device());
  return fusion::run(std::make_shared<kernels::AttentionRoutine>(geometry),
                     std::span(operands).first(options.mask.defined() ? 4 : 3),
                     {geometry.batch, geometry.heads, geometry.queries, geometry.value_size}, dtype,
                     q.device());
}

}  // namespace raddle::nn
