#pragma once

#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "choices.h"
#include "raddle/positional.h"

namespace raddle::python {

inline constexpr Choices<nn::SectionLayout, 3> section_layouts{"section_layout",
                                                               {"consecutive", "cyclic", "independent"}};

/// Defines `function(options, leading...)`, with a keyword for each field of `RopeOptions`. `before` names
/// the leading arguments and gives the other annotations.
template <typename... Leading, typename... Before>
void def_with_rope_options(nb::module_& module, const char* name,
                           Tensor (*function)(const nn::RopeOptions&, Leading...), const Before&... before) {
  module.def(
      name,
      [name, function](Leading... leading, std::int64_t offset, double base, bool interleaved,
                       std::optional<nn::Llama3Scaling> scaling, std::optional<nn::YarnScaling> yarn,
                       const OptionalTensor& positions, std::optional<std::int64_t> rotary_size,
                       const std::optional<std::vector<std::int64_t>>& sections,
                       const std::string& section_layout) {
        return function({.offset = offset,
                         .base = base,
                         .interleaved = interleaved,
                         .scaling = scaling,
                         .yarn = yarn,
                         .positions = positions.value_or(Tensor()),
                         .rotary_size = rotary_size,
                         .sections = sections.value_or(std::vector<std::int64_t>()),
                         .section_layout = section_layouts.parse(name, section_layout)},
                        leading...);
      },
      before..., nb::kw_only(), "offset"_a = 0, "base"_a = 10000.0, "interleaved"_a = false,
      "scaling"_a = nb::none(), "yarn"_a = nb::none(), "positions"_a = nb::none(),
      "rotary_size"_a = nb::none(), "sections"_a = nb::none(), "section_layout"_a = "consecutive");
}

}  // namespace raddle::python
