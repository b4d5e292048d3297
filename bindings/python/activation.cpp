#include "raddle/activation.h"

#include "bindings.h"

namespace raddle::python {
namespace {

Tensor gelu(const Tensor& x, const std::string& approximate) {
  if (approximate != "none" && approximate != "tanh") {
    throw ValueError("gelu: approximate is 'none' or 'tanh', not '" + approximate + "'.");
  }
  return nn::gelu(x, {approximate == "tanh" ? nn::GeluApproximation::tanh : nn::GeluApproximation::none});
}

}  // namespace

void bind_activation(nb::module_& module) {
  module.def("relu", &nn::relu, "x"_a, without_gil, "`maximum(x, 0)`.");
  module.def("sigmoid", &nn::sigmoid, "x"_a, without_gil, "`1 / (1 + exp(-x))`.");
  module.def("silu", &nn::silu, "x"_a, without_gil, "`x * sigmoid(x)`.");
  module.def("gelu", &gelu, "x"_a, "approximate"_a = "none", without_gil,
             "`x` times the normal distribution function of `x`, or with 'tanh' the usual approximation.");
}

}  // namespace raddle::python
