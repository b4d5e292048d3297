#pragma once

#include <list>
#include <map>
#include <memory>

#include "core/function_ref.h"
#include "runtime/vulkan/context.h"

namespace raddle::runtime::vulkan {

/// A range of a buffer. This is what a `Binding::memory` points to.
struct Region {
  static const Region& of(const Binding& binding) { return *static_cast<const Region*>(binding.memory); }

  VkBuffer buffer = nullptr;
  std::int64_t offset = 0;  ///< In the buffer.
  std::int64_t size = 0;
  std::uint64_t address = 0;  ///< Of its first byte, for shaders.
  std::byte* host = nullptr;  ///< The same for the host, if it is mapped.
  bool is_foreign = false;    ///< A renderer's own.
};

std::uint64_t address_of(const Context& context, VkBuffer buffer);

/// A device's memory. Drivers allocate slowly and may allow only 4,096 allocations, so small regions share
/// one.
class Heap {
 public:
  explicit Heap(Context& context) : context_(context) {}

  /// Device-local, and aligned to 256 bytes. Null if there is no room.
  Region* allocate(std::int64_t bytes);
  /// Before memory goes back to the driver, `finish_work` is called. A region that merely goes to another
  /// owner needs no wait, since all of the device's commands run in order.
  void free(const Region* region, FunctionRef<void()> finish_work);
  /// Mapped, coherent, and kept until `release`. Throws MemoryError if there is no room.
  Region* allocate_mapped(std::int64_t bytes);
  /// Gives everything back. Regions can still be freed afterwards.
  void release();

 private:
  struct Chunk {
    VkDeviceMemory memory = nullptr;
    Region whole;
    std::map<std::int64_t, std::int64_t> gaps;  ///< Offsets and sizes.
  };
  struct Part : Region {
    std::list<Chunk>::iterator chunk;
  };

  /// Adds a chunk at the back, unless there is no room.
  bool add_chunk(std::int64_t bytes, bool is_mapped);
  Region* take_from(std::list<Chunk>::iterator chunk, std::int64_t bytes);
  void destroy(Chunk& chunk) const;

  Context& context_;
  std::mutex mutex_;
  std::list<Chunk> chunks_;
};

}  // namespace raddle::runtime::vulkan
