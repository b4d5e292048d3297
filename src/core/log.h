#pragma once

#include "core/format.h"
#include "raddle/trace.h"

namespace raddle {

bool is_logging();
void write_log(LogLevel level, std::string_view message);

/// Tells the host's callback, if there is one.
template <typename... Arguments>
void note(LogLevel level, std::string_view pattern, const Arguments&... arguments) {
  if (is_logging()) write_log(level, text(pattern, arguments...));
}

}  // namespace raddle
