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
      [](const Tensor& x, const OptionalTensor& weight, double eps, double weight_offset) {
        return nn::rms_norm(x, weight.value_or(Tensor()), eps, {.weight_offset = weight_offset});
      },
      "x"_a, "weight"_a = nb::none(), "eps"_a = 1e-6, nb::kw_only(), "weight_offset"_a = 0.0, without_gil,
      "Scales each row of the last axis to unit root-mean-square, then by `weight + weight_offset`.");
  module.def(
      "group_norm",
      [](const Tensor& x, std::int64_t num_groups, const OptionalTensor& weight, const OptionalTensor& bias,
         double eps) {
        return nn::group_norm(x, num_groups, weight.value_or(Tensor()), bias.value_or(Tensor()), eps);
      },
      "x"_a, "num_groups"_a, "weight"_a = nb::none(), "bias"_a = nb::none(), "eps"_a = 1e-5, without_gil,
      "On `[batch, channels, ...]`: brings each of a sample's `num_groups` runs of channels to mean 0 and "
      "variance 1, then applies each channel's `weight` and `bias`.");
  module.def(
      "batch_norm",
      [](const Tensor& x, const Tensor& running_mean, const Tensor& running_var, const OptionalTensor& weight,
         const OptionalTensor& bias, double eps) {
        return nn::batch_norm(x, running_mean, running_var, weight.value_or(Tensor()),
                              bias.value_or(Tensor()), eps);
      },
      "x"_a, "running_mean"_a, "running_var"_a, "weight"_a = nb::none(), "bias"_a = nb::none(), nb::kw_only(),
      "eps"_a = 1e-5, without_gil,
      "Batch normalisation of `[batch, channels, ...]` for inference, with each channel's stored "
      "statistics.");
  module.def("normalize", &nn::normalize, "x"_a, "p"_a = 2.0, "axis"_a = 1, "eps"_a = 1e-12, without_gil,
             "Divides by the `p`-norm along `axis`, or by `eps` if that is larger.");
  module.def("sparsemax", &nn::sparsemax, "x"_a, "axis"_a = -1, without_gil,
             "The probabilities nearest to `x` along `axis`, many of them exactly 0.");
}

}  // namespace raddle::python
