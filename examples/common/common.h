#pragma once

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <vector>

namespace raddle {}
namespace rd = raddle;

namespace examples {

using Token = std::int32_t;
using Tokens = std::vector<Token>;

/// Ends the run with the parts, joined, as its message.
template <typename... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::runtime_error(message.str());
}

}  // namespace examples
