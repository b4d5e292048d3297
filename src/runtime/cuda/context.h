#pragma once

#include <atomic>

#include "runtime/cuda/driver.h"

namespace raddle::runtime::cuda {

/// A device's primary context, which the CUDA runtime API and so other libraries use too.
class Context {
 public:
  Context(const Driver& driver, int device) : driver_(driver), device_(device) {}

  const Driver& driver() const { return driver_; }

  /// Retained on first use and never released. Threads that race to be first get the same handle.
  ContextHandle handle() const {
    ContextHandle handle = handle_.load(std::memory_order_acquire);
    if (handle == nullptr) {
      driver_.check(driver_.retain_primary_context(&handle, device_), "open the device");
      handle_.store(handle, std::memory_order_release);
    }
    return handle;
  }

  /// Runs `body` in the context, for destructors. If the context cannot be entered, as when the process is
  /// ending, the driver has dropped its objects already.
  template <typename Body>
  void clean_up(const Body& body) const noexcept {
    ContextHandle handle = handle_.load(std::memory_order_acquire);
    if (handle == nullptr || driver_.push_context(handle) != Result::success) return;
    body(driver_);
    driver_.pop_context(&handle);
  }

 private:
  const Driver& driver_;
  int device_;
  mutable std::atomic<ContextHandle> handle_ = nullptr;
};

/// Makes a context current on this thread, and then puts back what the caller had.
class ContextScope {
 public:
  explicit ContextScope(const Context& context) : driver_(context.driver()) {
    ContextHandle wanted = context.handle();
    ContextHandle current = nullptr;
    if (driver_.get_current_context(&current) == Result::success && current == wanted) return;
    driver_.check(driver_.push_context(wanted), "enter the device's context");
    pushed_ = true;
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() {
    ContextHandle popped = nullptr;
    if (pushed_) driver_.pop_context(&popped);
  }

 private:
  const Driver& driver_;
  bool pushed_ = false;
};

/// What the driver knows about an address. Pageable host memory is `unknown`.
struct PointerFacts {
  MemoryType type = MemoryType::unknown;
  unsigned managed = 0;
  int device_ordinal = -1;
};

inline PointerFacts inspect_pointer(const Driver& driver, const void* pointer) {
  PointerFacts facts;
  std::array names = {PointerAttribute::memory_type, PointerAttribute::is_managed,
                      PointerAttribute::device_ordinal};
  std::array<void*, 3> values = {&facts.type, &facts.managed, &facts.device_ordinal};
  driver.check(driver.get_pointer_attributes(names.size(), names.data(), values.data(), address_of(pointer)),
               "inspect a pointer");
  return facts;
}

}  // namespace raddle::runtime::cuda
