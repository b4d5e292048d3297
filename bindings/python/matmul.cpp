#include "raddle/matmul.h"

#include "bindings.h"

namespace raddle::python {

void bind_matmul(nb::module_& module) {
  module.def(
      "linear",
      [](const Tensor& x, const Tensor& weight, const OptionalTensor& bias) {
        return nn::linear(x, weight, bias.value_or(Tensor()));
      },
      "x"_a, "weight"_a, "bias"_a = nb::none(), without_gil,
      "`x @ weight.T + bias`, with `weight` as `[outputs, inputs]`.");
}

}  // namespace raddle::python
