#pragma once

#include <exception>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/driver/api.h"

namespace raddle::runtime::driver {

/// What the driver knows about an address.
struct PointerFacts {
  enum class Kind : std::uint8_t { pageable, pinned, managed, device };

  Kind kind = Kind::pageable;
  int device_ordinal = -1;
};

/// Pinned memory for one small read, and the event that follows its copy.
struct ReadSlot {
  void* host = nullptr;
  EventHandle copied = nullptr;
};

/// One device as the driver's calls reach it: they all work on whichever is current on the calling thread.
class Context {
 public:
  explicit Context(const Api& api) : api_(api) {}
  virtual ~Context() = default;

  const Api& api() const { return api_; }

  /// Needs the context to be current.
  virtual PointerFacts inspect(const void* pointer) const = 0;
  /// The handle to use for a caller's stream. Throws ValueError if that belongs to another device.
  virtual StreamHandle accept_stream(StreamHandle stream) const = 0;

  /// Runs `body` in the context, for destructors.
  template <typename Body>
  void clean_up(const Body& body) const noexcept;
  /// The same once the device has done all its work.
  template <typename Body>
  void clean_up_when_idle(const Body& body) const noexcept {
    const std::lock_guard lock(capturing);
    clean_up([&](const Api& api) {
      api.succeeded(api.synchronize_device());
      return body(api);
    });
  }

  /// Needs the context to be current. Slots are never freed, since that would wait for the whole device.
  ReadSlot take_read_slot() const;
  void give_back(const ReadSlot& slot) const;

  /// Held while a stream is captured, since a wait for the whole device then fails.
  mutable std::mutex capturing;

 private:
  friend class ContextScope;

  /// Returns what `leave` needs to undo it, or nothing if the context was current already.
  virtual std::optional<int> enter() const = 0;
  virtual void leave(int previous) const noexcept = 0;

  const Api& api_;
  mutable std::mutex slots_mutex_;
  mutable std::vector<ReadSlot> spare_slots_;
};

/// Makes a context current on this thread, and then puts back what the caller had.
class ContextScope {
 public:
  explicit ContextScope(const Context& context) : context_(context), previous_(context.enter()) {}
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() {
    if (previous_) context_.leave(*previous_);
  }

 private:
  const Context& context_;
  std::optional<int> previous_;
};

template <typename Body>
void Context::clean_up(const Body& body) const noexcept {
  try {
    const ContextScope scope(*this);
    api_.succeeded(body(api_));
  } catch (const std::exception&) {
    // The process is ending or the device is lost, and the driver has dropped its objects already.
  }
}

}  // namespace raddle::runtime::driver
