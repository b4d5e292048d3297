#pragma once

#include <array>
#include <string>

#include "core/format.h"

namespace raddle::insight {

/// With three digits and a prefix, as in "12.6 MB".
inline std::string with_unit(double amount, std::string_view unit) {
  constexpr std::array<std::string_view, 6> prefixes = {"", "k", "M", "G", "T", "P"};
  std::size_t prefix = 0;
  for (; amount >= 999.5 && prefix + 1 < prefixes.size(); ++prefix) amount /= 1000;
  return text("{:.3g} {}{}", amount, prefixes[prefix], unit);
}

}  // namespace raddle::insight
