#pragma once

#include <array>
#include <string_view>

namespace examples::qview {

struct BuiltIn {
  const char* name;
  const char* title;
  std::string_view source;
};

/// The files in circuits/.
extern const std::array<BuiltIn, 3> built_in_circuits;

}  // namespace examples::qview
