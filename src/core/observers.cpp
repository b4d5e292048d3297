#include "core/observers.h"

#include <mutex>

#include "core/fail.h"
#include "core/nvtx.h"
#include "core/settings.h"
#include "core/trace_file.h"

namespace raddle {
namespace {

constinit thread_local int callback_depth = 0;

}  // namespace

void read_observer_variables() {
  static std::mutex mutex;
  if ((observers & unread_variables) == 0) return;
  const std::lock_guard lock(mutex);
  if ((observers & unread_variables) == 0) return;
  if (const std::string path = environment_variable("RADDLE_TRACE"); !path.empty())
    trace::open_file("RADDLE_TRACE", path);
  if (nvtx::attach()) observers |= annotating;
  observers &= ~unread_variables;
}

CallbackScope::CallbackScope() {
  ++callback_depth;
  observers += one_callback;
}

CallbackScope::~CallbackScope() {
  observers -= one_callback;
  --callback_depth;
}

void CallbackScope::refuse(const char* operation) {
  if (observers.load(std::memory_order_relaxed) >= one_callback && callback_depth > 0)
    fail<ValueError>("{}: tensors cannot be used inside a callback or a kernel's body.", operation);
}

}  // namespace raddle
