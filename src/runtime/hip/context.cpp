#include "runtime/hip/context.h"

#include "core/fail.h"

namespace raddle::runtime::hip {

std::optional<int> DeviceContext::enter() const {
  // CUDA's driver answers with an error after its shutdown. HIP would read freed memory.
  if (has_shut_down()) fail<DeviceError>("hip: the process is ending.");
  int current = 0;
  driver_.check(driver_.get_device(&current), "find the current device");
  if (current == ordinal_) return std::nullopt;
  driver_.check(driver_.set_device(ordinal_), "select the device");
  return current;
}

driver::PointerFacts DeviceContext::inspect(const void* pointer) const {
  using Kind = driver::PointerFacts::Kind;
  PointerAttributes attributes;
  // Some releases report memory that they do not know as an error.
  const bool known = driver_.check_unless(
      Result::invalid_value, driver_.get_pointer_attributes(&attributes, pointer), "inspect a pointer");
  if (!known || attributes.type == MemoryType::unregistered) return {Kind::pageable};
  if (attributes.is_managed != 0 || attributes.type == MemoryType::managed)
    return {Kind::managed, attributes.device};
  return {attributes.type == MemoryType::device ? Kind::device : Kind::pinned, attributes.device};
}

StreamHandle DeviceContext::accept_stream(StreamHandle stream) const {
  // Null names the same stream, and is older than the explicit handle.
  if (driver::address_of(stream) == legacy_stream) return nullptr;
  if (driver::address_of(stream) <= driver::last_builtin_stream) return stream;
  const driver::ContextScope scope(*this);
  int owner = -1;
  if (!driver_.succeeded(driver_.get_stream_device(stream, &owner)) || owner != ordinal_) {
    fail<ValueError>("Stream::adopt: the stream does not belong to hip:{}.", ordinal_);
  }
  return stream;
}

}  // namespace raddle::runtime::hip
