#include "raddle/normalization.h"

#include "bindings.h"

namespace raddle::python {

void bind_normalization(nb::module_& module) {
  module.def(
      "layer_norm",
      [](const Tensor& x, const OptionalTensor& weight, const OptionalTensor& bias, double eps) {
        return nn::layer_norm(x, weight.value_or(Tensor()), bias.value_or(Tensor()), eps);
      },
      "x"_a, "weight"_a = nb::none(), "bias"_a = nb::none(), "eps"_a = 1e-5, without_gil,
      "Brings each row of the last axis to mean 0 and variance 1, then applies `weight` and `bias`.");
  module.def(
      "rms_norm",
      [](const Tensor& x, const OptionalTensor& weight, double eps) {
        return nn::rms_norm(x, weight.value_or(Tensor()), eps);
      },
      "x"_a, "weight"_a = nb::none(), "eps"_a = 1e-6, without_gil,
      "Scales each row of the last axis to unit root-mean-square, then by `weight`.");
}

}  // namespace raddle::python
