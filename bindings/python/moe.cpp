#include "raddle/moe.h"

#include <nanobind/stl/tuple.h>

#include "bindings.h"
#include "choices.h"

namespace raddle::python {
namespace {

constexpr Choices<moe::Scoring, 2> scorings{"scoring", {"softmax", "sigmoid"}};
constexpr Choices<moe::Activation, 4> activations{"activation", {"silu", "gelu", "gelu_tanh", "relu"}};

std::tuple<Tensor, Tensor> route(const Tensor& logits, std::int64_t k, const std::string& scoring,
                                 bool normalize, const OptionalTensor& bias, double scale) {
  const moe::Routing routing = moe::route(logits, k,
                                          {.scoring = scorings.parse("route", scoring),
                                           .normalize = normalize,
                                           .bias = bias.value_or(Tensor()),
                                           .scale = scale});
  return {routing.weights, routing.experts};
}

}  // namespace

void bind_moe(nb::module_& module) {
  module.def("route", &route, "logits"_a, "k"_a, nb::kw_only(), "scoring"_a = "softmax", "normalize"_a = true,
             "bias"_a = nb::none(), "scale"_a = 1.0, without_gil,
             "The `(weights, experts)` of each token's `k` best experts, from logits `[..., "
             "experts]`.\n\n`bias` counts "
             "in the choice, but not in the weights.");
  module.def(
      "align",
      [](const Tensor& experts, std::int64_t expert_count, std::int64_t block_size) {
        const moe::Alignment aligned = moe::align(experts, expert_count, block_size);
        return std::tuple(aligned.choices, aligned.block_experts, aligned.length);
      },
      "experts"_a, "expert_count"_a, "block_size"_a, without_gil,
      "`(choices, block_experts, length)`: the positions in the flattened `experts`, sorted by expert, with "
      "each "
      "expert's padded to whole blocks.\n\nPadding holds `experts.size`, and unused blocks have the expert "
      "-1.");
  module.def("linear", &moe::linear, "x"_a, "weight"_a, "experts"_a, without_gil,
             "`nn.linear` with each chosen expert's part of `weight`, `[experts, outputs, inputs]`.\n\n`x` "
             "has a row "
             "for each token or for each choice. The result is `[..., k, outputs]`.");
  module.def(
      "layer",
      [](const Tensor& x, const std::tuple<Tensor, Tensor>& routing, const Tensor& gate, const Tensor& up,
         const Tensor& down, const std::string& activation) {
        return moe::layer(x, {std::get<0>(routing), std::get<1>(routing)}, gate, up, down,
                          {activations.parse("layer", activation)});
      },
      "x"_a, "routing"_a, "gate"_a, "up"_a, "down"_a, nb::kw_only(), "activation"_a = "silu", without_gil,
      "The weighted sum of `down(activation(gate(x)) * up(x))` over each token's experts.\n\n`routing` is "
      "what `route` "
      "gives. `gate` and `up` are `[experts, hidden, size]`, and `down` is `[experts, size, hidden]`.");
}

}  // namespace raddle::python
