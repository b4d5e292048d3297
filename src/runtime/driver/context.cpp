#include "runtime/driver/context.h"

#include "runtime/small_reads.h"

namespace raddle::runtime::driver {

ReadSlot Context::take_read_slot() const {
  ReadSlot slot;
  if (const std::lock_guard lock(slots_mutex_); !spare_slots_.empty()) {
    slot = spare_slots_.back();
    spare_slots_.pop_back();
    return slot;
  }
  api_.check(api_.allocate_host(&slot.host, SmallReads::most_bytes, host_memory_portable),
             "allocate pinned memory");
  api_.check(api_.create_event(&slot.copied, event_without_timing), "create an event");
  return slot;
}

void Context::give_back(const ReadSlot& slot) const {
  const std::lock_guard lock(slots_mutex_);
  spare_slots_.push_back(slot);
}

}  // namespace raddle::runtime::driver
