#include "core/log.h"

#include "core/callback.h"

namespace raddle {
namespace {

Callback<LogLevel, std::string_view>& log_callback() {
  static auto* instance = new Callback<LogLevel, std::string_view>;
  return *instance;
}

}  // namespace

void set_log_callback(LogCallback callback) { log_callback().set(std::move(callback)); }
bool is_logging() { return log_callback().is_set(); }
void write_log(LogLevel level, std::string_view message) { log_callback()(level, message); }

}  // namespace raddle
