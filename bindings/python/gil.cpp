#include "gil.h"

#include <unistd.h>

namespace raddle::python {
namespace {

/// Before 3.14, Python ends a thread that asks for the GIL during shutdown by unwinding its stack, which
/// aborts the process at the first destructor. Such a thread sleeps instead, as it does in later versions.
template <typename Acquire>
void acquire_or_sleep(const Acquire& acquire) {
  try {
    acquire();
  } catch (...) {
    while (true) pause();
  }
}

}  // namespace

ReleasedGil::~ReleasedGil() {
  acquire_or_sleep([this] { PyEval_RestoreThread(state_); });
}

std::shared_ptr<void> python_owner(void* resource, void (*release)(void*)) {
  return {resource, [release](void* held) {
            if (Py_IsInitialized() == 0) return;
            PyGILState_STATE state = PyGILState_UNLOCKED;
            acquire_or_sleep([&state] { state = PyGILState_Ensure(); });
            {
              // The owner may be dropped while an exception is on its way out.
              const nanobind::error_scope pending;
              release(held);
            }
            PyGILState_Release(state);
          }};
}

}  // namespace raddle::python
