#include "runtime/host_backend.h"

#include <chrono>
#include <cstring>

#include "core/counters.h"

namespace raddle::runtime {
namespace {

using Clock = std::chrono::steady_clock;

class HostMarker final : public Marker {
 public:
  explicit HostMarker(bool timed) : time_(timed ? Clock::now() : Clock::time_point()) {}

  bool done() const override { return true; }
  void synchronize() const override {}
  double seconds_since(const Marker& start) const override {
    return std::chrono::duration<double>(time_ - static_cast<const HostMarker&>(start).time_).count();
  }

 private:
  Clock::time_point time_;
};

void transfer(void* destination, const void* source, std::int64_t bytes) {
  std::memmove(destination, source, bytes);
  counters.bytes_copied.fetch_add(bytes, std::memory_order_relaxed);
}

}  // namespace

// An empty transfer may come with null pointers, which the C library does not take.

void HostStream::upload(const Binding& destination, const void* source, std::int64_t bytes) {
  if (bytes > 0) transfer(locate(destination, bytes), source, bytes);
}

void HostStream::download(void* destination, const Binding& source, std::int64_t bytes) {
  if (bytes > 0) transfer(destination, locate(source, bytes), bytes);
}

void HostStream::copy(const Binding& destination, const Binding& source, std::int64_t bytes) {
  if (bytes > 0) transfer(locate(destination, bytes), locate(source, bytes), bytes);
}

void HostStream::fill(const Binding& destination, std::uint8_t byte, std::int64_t bytes) {
  if (bytes > 0) std::memset(locate(destination, bytes), byte, bytes);
}

std::unique_ptr<Marker> HostStream::record(bool timed) { return std::make_unique<HostMarker>(timed); }

SharedWords HostBackend::allocate_shared_words(int count) {
  const std::lock_guard lock(words_mutex_);
  std::int32_t* words = words_.emplace_front(count).data();
  return {words, words};
}

}  // namespace raddle::runtime
