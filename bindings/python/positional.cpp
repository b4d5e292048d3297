#include "raddle/positional.h"

#include "rope_options.h"

namespace raddle::python {
namespace {

void bind_llama3_scaling(nb::module_& module) {
  using Scaling = nn::Llama3Scaling;
  const Scaling defaults;
  nb::class_<Scaling>(
      module, "Llama3Scaling",
      "Llama 3's stretch of the slow rotations, with the names of a checkpoint's `rope_scaling`.")
      .def(
          "__init__",
          [](Scaling* self, double factor, double low, double high, std::int64_t positions) {
            new (self) Scaling{factor, low, high, positions};
          },
          nb::kw_only(), "factor"_a = defaults.factor, "low_freq_factor"_a = defaults.low_freq_factor,
          "high_freq_factor"_a = defaults.high_freq_factor,
          "original_max_position_embeddings"_a = defaults.original_max_position_embeddings)
      .def_ro("factor", &Scaling::factor)
      .def_ro("low_freq_factor", &Scaling::low_freq_factor)
      .def_ro("high_freq_factor", &Scaling::high_freq_factor)
      .def_ro("original_max_position_embeddings", &Scaling::original_max_position_embeddings);
}

void bind_yarn_scaling(nb::module_& module) {
  using Scaling = nn::YarnScaling;
  const Scaling defaults;
  nb::class_<Scaling>(
      module, "YarnScaling",
      "YaRN's stretch of the slow rotations, with the names of a checkpoint's `rope_scaling`.")
      .def(
          "__init__",
          [](Scaling* self, double factor, std::int64_t positions, double fast, double slow,
             std::optional<double> attention_factor, double mscale, double mscale_all_dim, bool truncate) {
            new (self)
                Scaling{factor, positions, fast, slow, attention_factor, mscale, mscale_all_dim, truncate};
          },
          nb::kw_only(), "factor"_a = defaults.factor,
          "original_max_position_embeddings"_a = defaults.original_max_position_embeddings,
          "beta_fast"_a = defaults.beta_fast, "beta_slow"_a = defaults.beta_slow,
          "attention_factor"_a = nb::none(), "mscale"_a = defaults.mscale,
          "mscale_all_dim"_a = defaults.mscale_all_dim, "truncate"_a = defaults.truncate)
      .def_ro("factor", &Scaling::factor)
      .def_ro("original_max_position_embeddings", &Scaling::original_max_position_embeddings)
      .def_ro("beta_fast", &Scaling::beta_fast)
      .def_ro("beta_slow", &Scaling::beta_slow)
      .def_ro("attention_factor", &Scaling::attention_factor)
      .def_ro("mscale", &Scaling::mscale)
      .def_ro("mscale_all_dim", &Scaling::mscale_all_dim)
      .def_ro("truncate", &Scaling::truncate);
}

Tensor rope(const nn::RopeOptions& options, const Tensor& x) { return nn::rope(x, options); }

}  // namespace

void bind_positional(nb::module_& module) {
  bind_llama3_scaling(module);
  bind_yarn_scaling(module);
  def_with_rope_options(
      module, "rope", rope, "x"_a, without_gil,
      "Rotary position embedding on `[..., length, size]`.\n\nIt rotates element `i` with `i + size / 2`, or "
      "with its neighbour if `interleaved`, in the first `rotary_size` elements of a row. A row's position "
      "is `offset` plus its index, or plus its entry in `positions`: `[length]`, or with all but the last "
      "axis of `x`, any of size 1. `sections` shares out the pairs among several axes, along a first axis "
      "more of `positions`, in a 'consecutive', 'cyclic' or 'independent' `section_layout`.");
  module.def(
      "alibi_slopes",
      [](std::int64_t heads, double max_bias, std::optional<DType> dtype,
         const std::optional<DeviceLike>& device) {
        return nn::alibi_slopes(heads, max_bias, dtype.value_or(float32), resolve(device));
      },
      "heads"_a, "max_bias"_a = 8.0, nb::kw_only(), dtype_argument() = nb::none(), "device"_a = nb::none(),
      without_gil,
      "ALiBi's slope for each head. For a power of two they fall evenly in the exponent, to `2 ** "
      "-max_bias`.");
  module.def("alibi_bias", &nn::alibi_bias, "slopes"_a, "queries"_a, "keys"_a, without_gil,
             "`[heads, queries, keys]` to add to attention's scores: each head's slope times minus the "
             "distance between query and key. The last query is aligned with the last key.");
  module.def(
      "sinusoidal",
      [](const Tensor& positions, std::int64_t size, double base, bool interleaved, bool endpoint,
         std::optional<DType> dtype) {
        return nn::sinusoidal(positions, size,
                              {.base = base,
                               .interleaved = interleaved,
                               .endpoint = endpoint,
                               .dtype = dtype.value_or(float32)});
      },
      "positions"_a, "size"_a, nb::kw_only(), "base"_a = 10000.0, "interleaved"_a = false,
      "endpoint"_a = false, dtype_argument() = nb::none(), without_gil,
      "The sines and cosines of `positions` at `size / 2` frequencies, along a new last axis.\n\nThe sines "
      "come first, unless `interleaved`. With `endpoint` the last frequency is `1 / base` itself, as in "
      "Whisper.");
}

}  // namespace raddle::python
