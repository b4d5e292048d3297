#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <memory>
#include <utility>

namespace raddle::python {

/// Lets other Python threads run while it lives.
class ReleasedGil {
 public:
  ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();

 private:
  PyThreadState* state_;
};

/// For `def`. Any operation may flush the queue, and so compile, compute or wait.
inline constexpr nanobind::call_guard<ReleasedGil> without_gil;

/// An owner for borrowed memory that calls `release(resource)` with the GIL, from whichever thread drops it.
/// After the interpreter has stopped, the resource is left to the operating system.
std::shared_ptr<void> python_owner(void* resource, void (*release)(void*));

/// Lets Ctrl-C end the main thread's long calls with KeyboardInterrupt, and exit those of daemon threads.
void allow_interruptions();

/// A value inside a Python object that is changed without the GIL. Both members are called with the GIL.
template <typename T>
class Guarded {
 public:
  explicit Guarded(T value) : value_(std::move(value)) {}

  /// The reference is good until the GIL is released or Python code runs.
  const T& read() const {
    while (changing_.load(std::memory_order_acquire)) {
      const ReleasedGil released;
      changing_.wait(true);
    }
    return value_;
  }

  /// Calls `change(value)` without the GIL, while other threads' reads and changes wait.
  template <typename Change>
  void update(const Change& change) {
    read();
    changing_ = true;
    const ReleasedGil released;
    const Finish finish{changing_};
    change(value_);
  }

 private:
  struct Finish {
    std::atomic<bool>& changing;
    ~Finish() {
      changing = false;
      changing.notify_all();
    }
  };

  T value_;
  std::atomic<bool> changing_ = false;
};

}  // namespace raddle::python
