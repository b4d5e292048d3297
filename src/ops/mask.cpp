#include "raddle/mask.h"

#include <algorithm>

#include "ops/pointwise.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"

namespace raddle {

using ops::OperationScope;

Tensor count_nonzero(const Tensor& x, const Axes& axes, ReduceOptions options) {
  const OperationScope scope("count_nonzero");
  return sum(astype(x, bool_), axes, options);
}

Tensor causal_mask(std::int64_t queries, std::int64_t keys, Device device, CausalMaskOptions options) {
  const OperationScope scope("causal_mask");
  validate_shape("causal_mask", {queries, keys});
  Tensor seen = tril(ones({queries, keys}, bool_, device), keys - queries);
  if (!options.window) return seen;
  if (*options.window < 1)
    fail<ValueError>("causal_mask: the window {} must be at least 1.", *options.window);
  return triu(seen, keys - queries - std::min(*options.window, keys) + 1);
}

Tensor length_mask(const Tensor& lengths, std::int64_t max_length) {
  const OperationScope scope("length_mask");
  if (!is_integer(lengths.dtype()))
    fail<TypeError>("length_mask: lengths must be integers, not {}.", lengths.dtype());
  // uint64 does not promote with a signed integer.
  const DType whole = lengths.dtype() == uint64 ? uint64 : fusion::integers_for(0, max_length);
  return arange(0, validate_shape("length_mask", {max_length}), 1, whole, lengths.device()) <
         expand_dims(lengths, -1);
}

Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value) {
  const OperationScope scope("masked_fill");
  if (mask.dtype() != bool_)
    fail<TypeError>("masked_fill: the mask must be bool, not {}. Compare it with 0.", mask.dtype());
  for (const Tensor* given : {&mask, value.tensor()}) {
    if (given == nullptr || broadcasts_to(given->shape(), x.shape())) continue;
    fail<ValueError>("masked_fill: shape {} does not broadcast to the input's, {}.", given->shape(),
                     x.shape());
  }
  return where(mask,
               value.tensor() != nullptr ? astype(*value.tensor(), x.dtype())
                                         : ops::fill(value, {}, x.dtype(), x.device()),
               x);
}

}  // namespace raddle
