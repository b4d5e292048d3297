#include "raddle/mask.h"

#include "host_data.h"

namespace raddle::python {
namespace {

Tensor filled(nb::pointer_and_handle<TensorObject> x, const Tensor& mask, OperandLike value) {
  const OwnedOperand owned(value, x.h);
  const Tensor values = x.p->read();
  const ReleasedGil released;
  return masked_fill(values, mask, owned.operand());
}

}  // namespace

void bind_mask(nb::module_& module) {
  module.def(
      "count_nonzero",
      [](const Tensor& x, const std::optional<Shape>& axis, bool keepdims) {
        return count_nonzero(x, to_axes(axis), {.keepdims = keepdims});
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false, without_gil,
      "How many elements are not zero, as int64. NaN is not zero.");
  module.def(
      "causal_mask",
      [](std::int64_t queries, std::optional<std::int64_t> keys, const std::optional<DeviceLike>& device,
         std::optional<std::int64_t> window) {
        return causal_mask(queries, keys.value_or(queries), resolve(device), {.window = window});
      },
      "queries"_a, "keys"_a = nb::none(), nb::kw_only(), "device"_a = nb::none(), "window"_a = nb::none(),
      without_gil,
      "`[queries, keys]`: true where a key does not come after its query, and is among the `window` latest."
      "\n\nThe last query aligns with the last key.");
  module.def("length_mask", &length_mask, "lengths"_a, "max_length"_a, without_gil,
             "`[..., max_length]`: true at the positions below each length.");
  module.def("masked_fill", &filled, "x"_a, "mask"_a, "value"_a,
             "`x` with `value` where `mask` is true. Both broadcast to `x`, whose dtype stays.");
}

}  // namespace raddle::python
