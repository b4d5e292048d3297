#include "raddle/recurrent.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>

#include "bindings.h"

namespace raddle::python {
namespace {

std::pair<Tensor, Tensor> as_pair(const recurrent::Result& result) { return {result.output, result.state}; }

void bind_scan(nb::module_& module, const char* name, decltype(&recurrent::selective_scan) scan,
               const char* description) {
  module.def(
      name,
      [scan](const Tensor& x, const Tensor& delta, const Tensor& a, const Tensor& b, const Tensor& c,
             const OptionalTensor& d, const OptionalTensor& z, const OptionalTensor& delta_bias,
             bool delta_softplus, const OptionalTensor& initial_state) {
        return as_pair(scan(x, delta, a, b, c,
                            {.d = d.value_or(Tensor()),
                             .z = z.value_or(Tensor()),
                             .delta_bias = delta_bias.value_or(Tensor()),
                             .delta_softplus = delta_softplus,
                             .initial_state = initial_state.value_or(Tensor())}));
      },
      "x"_a, "delta"_a, "a"_a, "b"_a, "c"_a, "d"_a = nb::none(), "z"_a = nb::none(),
      "delta_bias"_a = nb::none(), "delta_softplus"_a = false, nb::kw_only(), "initial_state"_a = nb::none(),
      without_gil, description);
}

void bind_rule(nb::module_& module, const char* name, decltype(&recurrent::gated_delta_rule) rule,
               const char* description) {
  module.def(
      name,
      [rule](const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& g, const Tensor& beta,
             std::optional<double> scale, bool normalize_qk, const OptionalTensor& initial_state) {
        return as_pair(rule(q, k, v, g, beta, {scale, normalize_qk, initial_state.value_or(Tensor())}));
      },
      "q"_a, "k"_a, "v"_a, "g"_a, "beta"_a, nb::kw_only(), "scale"_a = nb::none(), "normalize_qk"_a = false,
      "initial_state"_a = nb::none(), without_gil, description);
}

}  // namespace

void bind_recurrent(nb::module_& module) {
  module.def(
      "linear_recurrence",
      [](const Tensor& a, const Tensor& b, int axis, const OptionalTensor& initial_state) {
        return as_pair(recurrent::linear_recurrence(a, b, {axis, initial_state.value_or(Tensor())}));
      },
      "a"_a, "b"_a, nb::kw_only(), "axis"_a = -2, "initial_state"_a = nb::none(), without_gil,
      "`h[t] = a[t] * h[t - 1] + b[t]` along `axis`, where `a` and `b` broadcast. Returns every `h`, and the "
      "last.");
  bind_scan(module, "selective_scan", recurrent::selective_scan,
            "Mamba's scan: `h = exp(delta * a) * h + delta * b * x` and `y = (sum(c * h) + d * x) * silu(z)` "
            "at each time. Returns `y` and the last `h`.\n\n`x`, `delta` and `z` are `[batch, channels, "
            "length]`, `a` is `[channels, states]`, and `h` is `[batch, channels, states]`. `b` and `c` are "
            "`[batch, states, length]` or `[batch, groups, states, length]`.");
  bind_scan(module, "selective_scan_step", recurrent::selective_scan_step,
            "`selective_scan` for one time: the operands lack the last axis.");
  bind_rule(
      module, "gated_delta_rule", recurrent::gated_delta_rule,
      "`S *= exp(g)`, `S += outer(k, beta * (v - k @ S))` and `o = scale * q @ S` at each time. Returns `o` "
      "and the last `S`.\n\n`q` and `k` are `[batch, length, key_heads, key_size]`, `v` is `[batch, length, "
      "heads, value_size]`, `g` and `beta` are `[batch, length, heads]`, and `S` is `[batch, heads, "
      "key_size, value_size]`. `normalize_qk` first brings queries and keys to unit length.");
  bind_rule(module, "gated_delta_rule_step", recurrent::gated_delta_rule_step,
            "`gated_delta_rule` for one time: the operands lack the axis of the length.");
  module.def(
      "gated_delta_inputs",
      [](const Tensor& qkv, const Tensor& a, const Tensor& b, const Tensor& a_log, const Tensor& dt_bias,
         std::int64_t key_heads, std::int64_t key_size) {
        const auto inputs = recurrent::gated_delta_inputs(qkv, a, b, a_log, dt_bias, key_heads, key_size);
        return std::tuple(inputs.q, inputs.k, inputs.v, inputs.g, inputs.beta);
      },
      "qkv"_a, "a"_a, "b"_a, "a_log"_a, "dt_bias"_a, "key_heads"_a, "key_size"_a, without_gil,
      "`(q, k, v, g, beta)` for `gated_delta_rule`, from a layer's projections.\n\n`qkv` has all the "
      "queries, keys and values side by side in its last axis. `g` is `-exp(a_log) * softplus(a + dt_bias)`, "
      "and `beta` is `sigmoid(b)`.");
}

}  // namespace raddle::python
