#include "runtime/driver/api.h"

#include "core/fail.h"

namespace raddle::runtime::driver {

const char* Api::describe(Result result) const {
  const char* description = nullptr;
  succeeded(get_error_string(result, &description));
  return description != nullptr ? description : "unknown error";
}

bool Api::succeeded(Result result) const {
  if (result != Result::success && take_last_error != nullptr) take_last_error();
  return result == Result::success;
}

bool Api::check_unless(Result answer, Result result, const char* action) const {
  if (result != answer) check(result, action);
  return succeeded(result);
}

void Api::report(Result result, const char* action) const {
  succeeded(result);
  const std::string message =
      text("{}: could not {}: {} (error {}).", runtime, action, describe(result), static_cast<int>(result));
  if (result == Result::out_of_memory) throw MemoryError(message);
  throw DeviceError(message);
}

}  // namespace raddle::runtime::driver
