#include "raddle/activation.h"

#include "bindings.h"
#include "choices.h"

namespace raddle::python {
namespace {

using Number = std::variant<std::int64_t, double>;

Scalar to_scalar(Number number) {
  return std::visit([](auto value) { return Scalar(value); }, number);
}

constexpr Choices<nn::GeluApproximation, 2> approximations{"approximate", {"none", "tanh"}};

}  // namespace

void bind_activation(nb::module_& module) {
  const auto plain = [&](const char* name, Tensor (*function)(const Tensor&), const char* description) {
    module.def(name, function, "x"_a, without_gil, description);
  };
  plain("relu", nn::relu, "`maximum(x, 0)`.");
  plain("relu6", nn::relu6, "`clip(x, 0, 6)`.");
  plain("selu", nn::selu, "`1.0507 * elu(x, 1.6733)`, which keeps a unit variance.");
  plain("sigmoid", nn::sigmoid, "`1 / (1 + exp(-x))`.");
  plain("logsigmoid", nn::logsigmoid, "The logarithm of `sigmoid`, without its underflow.");
  plain("silu", nn::silu, "`x * sigmoid(x)`.");
  plain("mish", nn::mish, "`x * tanh(softplus(x))`.");
  plain("softsign", nn::softsign, "`x / (1 + abs(x))`.");
  plain("tanhshrink", nn::tanhshrink, "`x - tanh(x)`.");
  plain("hardsigmoid", nn::hardsigmoid, "`clip(x / 6 + 0.5, 0, 1)`.");
  plain("hardswish", nn::hardswish, "`x * hardsigmoid(x)`.");

  const auto with_number = [&](const char* name, Tensor (*function)(const Tensor&, double),
                               const char* keyword, double otherwise, const char* description) {
    module.def(name, function, "x"_a, nb::arg(keyword) = otherwise, without_gil, description);
  };
  with_number("leaky_relu", nn::leaky_relu, "negative_slope", 0.01,
              "`x` where it is positive, else `negative_slope * x`.");
  with_number("elu", nn::elu, "alpha", 1, "`x` where it is positive, else `alpha * (exp(x) - 1)`.");
  with_number("celu", nn::celu, "alpha", 1, "`x` where it is positive, else `alpha * (exp(x / alpha) - 1)`.");
  with_number("hardshrink", nn::hardshrink, "lambd", 0.5, "0 within `lambd` of 0, else `x`.");
  with_number("softshrink", nn::softshrink, "lambd", 0.5, "`x` moved toward 0 by at most `lambd`.");

  module.def("softplus", &nn::softplus, "x"_a, "beta"_a = 1.0, "threshold"_a = 20.0, without_gil,
             "`log(1 + exp(beta * x)) / beta`, or `x` itself where `beta * x` is above `threshold`.");
  module.def("hardtanh", &nn::hardtanh, "x"_a, "min_val"_a = -1.0, "max_val"_a = 1.0, without_gil,
             "`clip(x, min_val, max_val)`.");
  module.def(
      "threshold",
      [](const Tensor& x, Number threshold, Number value) {
        return nn::threshold(x, to_scalar(threshold), to_scalar(value));
      },
      "x"_a, "threshold"_a, "value"_a, without_gil, "`value` where `x` is at most `threshold`, else `x`.");
  module.def(
      "gelu",
      [](const Tensor& x, const std::string& approximate) {
        return nn::gelu(x, {approximations.parse("gelu", approximate)});
      },
      "x"_a, "approximate"_a = "none", without_gil,
      "`x` times the normal distribution function of `x`, or with 'tanh' the usual approximation.");
  module.def(
      "swiglu",
      [](const Tensor& gate, const OptionalTensor& up) { return nn::swiglu(gate, up.value_or(Tensor())); },
      "gate"_a, "up"_a = nb::none(), without_gil,
      "`silu(gate) * up`.\n\nWithout `up`, the first half of the last axis is the gate and the second is "
      "`up`.");
  module.def(
      "geglu",
      [](const Tensor& gate, const OptionalTensor& up, const std::string& approximate) {
        return nn::geglu(gate, up.value_or(Tensor()), {approximations.parse("geglu", approximate)});
      },
      "gate"_a, "up"_a = nb::none(), nb::kw_only(), "approximate"_a = "none", without_gil,
      "`gelu(gate) * up`.\n\nWithout `up`, the first half of the last axis is the gate and the second is "
      "`up`.");
}

}  // namespace raddle::python
