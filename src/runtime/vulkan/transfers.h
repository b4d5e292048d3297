#pragma once

#include <array>

#include "runtime/small_reads.h"
#include "runtime/vulkan/queue.h"

namespace raddle::runtime::vulkan {

void record_copy(const Api& vk, const Binding& destination, const Binding& source, std::int64_t bytes,
                 Record record);

/// Copies and fills, as `CommandStream` describes them. The host's data passes through a ring of mapped
/// memory.
class Transfers {
 public:
  Transfers(Context& context, Heap& heap, Queue& queue) : context_(context), heap_(heap), queue_(queue) {}

  void upload(const Binding& destination, const void* source, std::int64_t bytes);
  void download(void* destination, const Binding& source, std::int64_t bytes, SmallReads::Poll poll);
  Serial copy(const Binding& destination, const Binding& source, std::int64_t bytes);
  void fill(const Binding& destination, std::uint8_t byte, std::int64_t bytes);

 private:
  struct Segment {
    Region* memory = nullptr;
    Serial last_use = 0;
  };

  /// A piece of the current segment that the device is not using. It needs the lock.
  Region stage(std::int64_t bytes);

  Context& context_;
  Heap& heap_;
  Queue& queue_;
  std::mutex mutex_;
  std::array<Segment, 3> segments_;
  std::size_t current_ = 0;
  std::int64_t used_ = 0;
};

}  // namespace raddle::runtime::vulkan
