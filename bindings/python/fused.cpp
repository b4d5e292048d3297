#include "raddle/fused.h"

#include <nanobind/stl/pair.h>

#include "choices.h"
#include "rope_options.h"

namespace raddle::python {
namespace {

constexpr Choices<nn::GateActivation, 2> activations{"activation", {"silu", "sigmoid"}};

Tensor rope_and_append(const nn::RopeOptions& options, const Tensor& q, const Tensor& k, const Tensor& v,
                       Guarded<nn::KeyValueCache>& object) {
  Tensor rotated;
  object.update([&](nn::KeyValueCache& cache) { rotated = nn::rope_and_append(q, k, v, cache, options); });
  return rotated;
}

}  // namespace

void bind_fused(nb::module_& module) {
  module.def(
      "add_rms_norm",
      [](const Tensor& x, const Tensor& residual, const OptionalTensor& weight, double eps,
         double weight_offset) {
        const auto both = nn::add_rms_norm(x, residual, weight.value_or(Tensor()), eps, {weight_offset});
        return std::pair(both.normalized, both.sum);
      },
      "x"_a, "residual"_a, "weight"_a = nb::none(), "eps"_a = 1e-6, nb::kw_only(), "weight_offset"_a = 0.0,
      without_gil, "`rms_norm(x + residual)` in the dtype of `x`, and that sum, in one kernel.");
  module.def(
      "add_layer_norm",
      [](const Tensor& x, const Tensor& residual, const OptionalTensor& weight, const OptionalTensor& bias,
         double eps) {
        const auto both =
            nn::add_layer_norm(x, residual, weight.value_or(Tensor()), bias.value_or(Tensor()), eps);
        return std::pair(both.normalized, both.sum);
      },
      "x"_a, "residual"_a, "weight"_a = nb::none(), "bias"_a = nb::none(), "eps"_a = 1e-5, without_gil,
      "`layer_norm(x + residual)` in the dtype of `x`, and that sum, in one kernel.");
  module.def(
      "gated_rms_norm",
      [](const Tensor& x, const Tensor& gate, const OptionalTensor& weight, double eps, bool norm_before_gate,
         std::optional<std::int64_t> group_size, const std::string& activation) {
        return nn::gated_rms_norm(
            x, gate, weight.value_or(Tensor()), eps,
            {norm_before_gate, group_size, activations.parse("gated_rms_norm", activation)});
      },
      "x"_a, "gate"_a, "weight"_a = nb::none(), "eps"_a = 1e-6, nb::kw_only(), "norm_before_gate"_a = true,
      "group_size"_a = nb::none(), "activation"_a = "silu", without_gil,
      "`rms_norm(x) * activation(gate)`, or without `norm_before_gate` `rms_norm(x * "
      "activation(gate))`.\n\n`activation` is 'silu' or 'sigmoid'. `group_size` normalises runs of that size "
      "instead of whole rows.");
  module.def(
      "gated_layer_norm",
      [](const Tensor& x, const Tensor& gate, const OptionalTensor& weight, const OptionalTensor& bias,
         double eps, bool norm_before_gate, std::optional<std::int64_t> group_size,
         const std::string& activation) {
        return nn::gated_layer_norm(
            x, gate, weight.value_or(Tensor()), bias.value_or(Tensor()), eps,
            {norm_before_gate, group_size, activations.parse("gated_layer_norm", activation)});
      },
      "x"_a, "gate"_a, "weight"_a = nb::none(), "bias"_a = nb::none(), "eps"_a = 1e-5, nb::kw_only(),
      "norm_before_gate"_a = true, "group_size"_a = nb::none(), "activation"_a = "silu", without_gil,
      "As `gated_rms_norm`, with `layer_norm`.");
  module.def(
      "qk_norm",
      [](const Tensor& q, const Tensor& k, const OptionalTensor& q_weight, const OptionalTensor& k_weight,
         double eps, double weight_offset) {
        const auto both =
            nn::qk_norm(q, k, q_weight.value_or(Tensor()), k_weight.value_or(Tensor()), eps, {weight_offset});
        return std::pair(both.q, both.k);
      },
      "q"_a, "k"_a, "q_weight"_a = nb::none(), "k_weight"_a = nb::none(), "eps"_a = 1e-6, nb::kw_only(),
      "weight_offset"_a = 0.0, without_gil,
      "`rms_norm` of each head's queries and keys. Each fuses with a `rope` and a cache's write after it.");
  def_with_rope_options(
      module, "rope_and_append", rope_and_append, "q"_a, "k"_a, "v"_a, "cache"_a,
      "Appends `rope(k)` and `v` to `cache`, and returns `rope(q)`.\n\nThe keywords are those of `rope`. "
      "Without `positions`, the first row is at the cache's length plus `offset`.");
}

}  // namespace raddle::python
