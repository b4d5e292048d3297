#include "runtime/cuda/context.h"

#include "core/fail.h"

namespace raddle::runtime::cuda {

// Retained on first use and never released. Threads that race to be first get the same handle.
ContextHandle PrimaryContext::handle() const {
  ContextHandle handle = handle_.load(std::memory_order_acquire);
  if (handle == nullptr) {
    driver_.check(driver_.retain_primary_context(&handle, device_), "open the device");
    handle_.store(handle, std::memory_order_release);
  }
  return handle;
}

std::optional<int> PrimaryContext::enter() const {
  ContextHandle wanted = handle();
  ContextHandle current = nullptr;
  if (driver_.get_current_context(&current) == Result::success && current == wanted) return std::nullopt;
  driver_.check(driver_.push_context(wanted), "enter the device's context");
  return 0;  // The driver's own stack remembers the previous one.
}

void PrimaryContext::leave(int /*previous*/) const noexcept {
  ContextHandle popped = nullptr;
  driver_.pop_context(&popped);
}

driver::PointerFacts PrimaryContext::inspect(const void* pointer) const {
  using Kind = driver::PointerFacts::Kind;
  MemoryType type = MemoryType::unknown;
  unsigned managed = 0;
  int ordinal = -1;
  std::array names = {PointerAttribute::memory_type, PointerAttribute::is_managed,
                      PointerAttribute::device_ordinal};
  std::array<void*, 3> values = {&type, &managed, &ordinal};
  driver_.check(
      driver_.get_pointer_attributes(names.size(), names.data(), values.data(), driver::address_of(pointer)),
      "inspect a pointer");
  if (managed != 0) return {Kind::managed, ordinal};
  if (type == MemoryType::unknown) return {Kind::pageable};
  return {type == MemoryType::device ? Kind::device : Kind::pinned, ordinal};
}

StreamHandle PrimaryContext::accept_stream(StreamHandle stream) const {
  if (driver::address_of(stream) <= driver::last_builtin_stream) return stream;
  const driver::ContextScope scope(*this);
  ContextHandle owner = nullptr;
  if (driver_.get_stream_context(stream, &owner) != Result::success || owner != handle()) {
    fail<ValueError>("Stream::adopt: the stream does not belong to this device's primary context.");
  }
  return stream;
}

}  // namespace raddle::runtime::cuda
