#include "raddle/attention.h"

#include "bindings.h"

namespace raddle::python {

void bind_attention(nb::module_& module) {
  module.def(
      "attention",
      [](const Tensor& q, const Tensor& k, const Tensor& v, const OptionalTensor& mask, bool causal,
         std::optional<double> scale) {
        return nn::attention(q, k, v, {.mask = mask.value_or(Tensor()), .causal = causal, .scale = scale});
      },
      "q"_a, "k"_a, "v"_a, nb::kw_only(), "mask"_a = nb::none(), "causal"_a = false, "scale"_a = nb::none(),
      without_gil,
      "`softmax(q @ k.mT * scale) @ v` on `[batch, heads, length, size]`.\n\n`k` and `v` may have fewer "
      "heads. "
      "A true `mask` entry keeps, and a float mask is added to the scores. `causal` aligns the last query "
      "with "
      "the last key. A row with every key masked is 0.");
}

}  // namespace raddle::python
