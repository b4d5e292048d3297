#include "gil.h"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "raddle/stream.h"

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

unsigned long main_thread = 0;
PyObject* signal_module = nullptr;
constinit std::atomic<int> calls_under_way = 0;
constinit std::atomic<bool> is_exiting = false;

/// It may run under a stream's lock, where no handler must run, so it only looks and leaves the signal
/// pending. A program's own handler may want the call to go on, and has its turn afterwards.
bool is_ctrl_c_pending() noexcept {
  if (PyThread_get_thread_ident() != main_thread || Py_IsInitialized() == 0) return false;
  const nanobind::gil_scoped_acquire acquired;
  const nanobind::error_scope pending;
  try {
    const nanobind::handle signals(signal_module);
    if (!signals.attr("getsignal")(SIGINT).is(signals.attr("default_int_handler"))) return false;
  } catch (const std::exception&) {
    return false;
  }
  if (PyOS_InterruptOccurred() == 0) return false;
  PyErr_SetInterrupt();
  return true;
}

/// `exit` is about to destroy the statics of drivers and compilers, which a daemon thread may be inside. It
/// can start no new call by now. The wait is bounded, since it may also be stuck, as in a collective.
void wait_for_other_threads() {
  using namespace std::chrono_literals;
  is_exiting = true;
  const auto deadline = std::chrono::steady_clock::now() + 5s;
  while (calls_under_way > 0 && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(1ms);
  // A trace or a bundle may still wait for its work.
  is_exiting = false;
}

}  // namespace

void allow_interruptions() {
  main_thread = nanobind::cast<unsigned long>(
      nanobind::module_::import_("threading").attr("main_thread")().attr("ident"));
  // The functions of `signal` itself are written in Python, and would run the handlers.
  signal_module = nanobind::module_::import_("_signal").release().ptr();
  set_interruption_check([]() noexcept { return is_exiting || is_ctrl_c_pending(); });
  Py_AtExit(wait_for_other_threads);
  // The thread that forks is the child's only one.
  pthread_atfork(nullptr, nullptr, [] {
    calls_under_way = 0;
    main_thread = PyThread_get_thread_ident();
  });
}

ReleasedGil::ReleasedGil() {
  calls_under_way.fetch_add(1, std::memory_order_relaxed);
  state_ = PyEval_SaveThread();
}

ReleasedGil::~ReleasedGil() {
  calls_under_way.fetch_sub(1, std::memory_order_release);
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
