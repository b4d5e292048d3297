#pragma once

#include <array>
#include <string>
#include <string_view>

#include "raddle/error.h"

namespace raddle::python {

/// The strings that stand for an enumeration in Python, in the order of its values.
template <typename Enum, std::size_t count>
struct Choices {
  std::string_view parameter;
  std::array<std::string_view, count> names;

  /// Throws ValueError, in the name of `operation`, unless `name` is one of them.
  Enum parse(std::string_view operation, const std::string& name) const {
    std::string known;
    for (std::size_t i = 0; i < count; ++i) {
      if (names[i] == name) return static_cast<Enum>(i);
      known.append(i == 0 ? "'" : i + 1 < count ? ", '" : " or '").append(names[i]).append("'");
    }
    throw ValueError(std::string(operation) + ": " + std::string(parameter) + " is " + known + ", not '" +
                     name + "'.");
  }
  std::string name_of(Enum value) const { return std::string(names[static_cast<std::size_t>(value)]); }
};

}  // namespace raddle::python
