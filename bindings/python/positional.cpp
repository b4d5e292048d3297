#include "raddle/positional.h"

#include "bindings.h"

namespace raddle::python {

void bind_positional(nb::module_& module) {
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
  module.def(
      "rope",
      [](const Tensor& x, std::int64_t offset, double base, bool interleaved,
         std::optional<Scaling> scaling) {
        return nn::rope(x, {.offset = offset, .base = base, .interleaved = interleaved, .scaling = scaling});
      },
      "x"_a, nb::kw_only(), "offset"_a = 0, "base"_a = 10000.0, "interleaved"_a = false,
      "scaling"_a = nb::none(), without_gil,
      "Rotary position embedding on `[..., length, size]`, whose first row is at position `offset`.\n\nIt "
      "rotates element `i` with `i + size / 2`, or with its neighbour if `interleaved`.");
}

}  // namespace raddle::python
