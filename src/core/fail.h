#pragma once

#include <string_view>

#include "core/format.h"
#include "raddle/error.h"

namespace raddle {

/// Throws `ErrorType` with a formatted message.
template <typename ErrorType, typename... Arguments>
[[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view pattern, const Arguments&... arguments) {
  throw ErrorType(text(pattern, arguments...));
}

/// States one of Raddle's own invariants.
inline void expect(bool holds, const char* what) {
  if (!holds) fail<InternalError>("internal error: expected that {}", what);
}

}  // namespace raddle
