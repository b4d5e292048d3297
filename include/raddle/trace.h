#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "raddle/export.h"

namespace raddle {

/// Writes what happens from now on to `path`, in Chrome's JSON format, which Perfetto opens: operations,
/// compilation, tuning, each stream's time on its device, and memory. It ends any trace that is being
/// written. `RADDLE_TRACE` does the same for a whole run. Throws FileError if the file cannot be written.
RADDLE_API void start_trace(const std::string& path);
/// Waits for the submitted work, and closes the file. A normal exit does that too.
RADDLE_API void stop_trace();

enum class LogLevel : std::uint8_t {
  debug,    ///< A kernel was compiled, or a runtime is unavailable.
  info,     ///< A tuning result, or a bundle's contents.
  warning,  ///< Something works, but more slowly than it could.
};

using LogCallback = std::function<void(LogLevel level, std::string_view message)>;

/// Raddle prints nothing by itself. The callback may run on any thread, on several at once, and must not use
/// tensors or devices. What it throws is dropped. An empty one turns the log off.
RADDLE_API void set_log_callback(LogCallback callback);

}  // namespace raddle
