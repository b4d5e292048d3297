#include "fusion/pins.h"

#include <atomic>
#include <deque>
#include <limits>
#include <mutex>
#include <tuple>

#include "runtime/forks.h"

namespace raddle::fusion {
namespace {

struct Pin {
  std::shared_ptr<runtime::Marker> finished;
  std::vector<Tensor> tensors;
};

struct Pins {
  explicit Pins(const runtime::Backend& on) : backend(on) {}

  const runtime::Backend& backend;
  std::mutex mutex;
  std::deque<std::shared_ptr<Pin>> oldest_first;
};

/// Null until a device has had a pin, so that programs with no renderer pay one load. Never destroyed:
/// tensors may outlive the statics.
constinit std::array<std::atomic<Pins*>, runtime::max_devices> pins_by_device = {};

bool has_finished(const Pin& pin, bool waits) {
  try {
    if (waits) pin.finished->synchronize();
    return waits || pin.finished->done();
  } catch (const std::exception&) {
    // A lost device runs nothing that could still use the memory.
    return true;
  }
}

/// Waits while more than `most_kept` are left. Markers and owners run the caller's code, so neither is
/// touched under the lock.
void release_oldest(Pins& pins, std::size_t most_kept) {
  for (;;) {
    std::unique_lock lock(pins.mutex);
    if (pins.oldest_first.empty()) return;
    const std::shared_ptr<Pin> oldest = pins.oldest_first.front();
    const bool waits = pins.oldest_first.size() > most_kept;
    lock.unlock();
    if (!has_finished(*oldest, waits)) return;
    const std::lock_guard again(pins.mutex);
    if (!pins.oldest_first.empty() && pins.oldest_first.front() == oldest) pins.oldest_first.pop_front();
  }
}

}  // namespace

void pin_until(const runtime::Backend& backend, std::shared_ptr<runtime::Marker> finished,
               std::vector<Tensor> tensors) {
  // A renderer that never waits for its frames would otherwise pin memory without bound.
  constexpr std::size_t most_pins = 64;
  std::atomic<Pins*>& slot = pins_by_device[backend.id()];
  if (slot == nullptr) {
    auto fresh = std::make_unique<Pins>(backend);
    if (Pins* none = nullptr; slot.compare_exchange_strong(none, fresh.get())) std::ignore = fresh.release();
  }
  Pins& pins = *slot;
  {
    const std::lock_guard lock(pins.mutex);
    pins.oldest_first.push_back(std::make_shared<Pin>(Pin{std::move(finished), std::move(tensors)}));
  }
  release_oldest(pins, most_pins);
}

void release_finished_pins(const runtime::Backend* backend) noexcept {
  const std::span all(pins_by_device.data(), pins_by_device.size());
  for (Pins* pins : backend != nullptr ? all.subspan(backend->id(), 1) : all) {
    if (pins != nullptr && !runtime::is_inherited(pins->backend))
      release_oldest(*pins, std::numeric_limits<std::size_t>::max());
  }
}

}  // namespace raddle::fusion
