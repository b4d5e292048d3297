#include "runtime/vulkan/memory.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/fail.h"

namespace raddle::runtime::vulkan {
namespace {

constexpr std::int64_t alignment = 256;
constexpr std::int64_t shared_chunk_bytes = 64 << 20;
constexpr std::int64_t largest_sharer = 8 << 20;

/// A renderer may read a tensor in any of these ways.
constexpr VkBufferUsageFlags usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                     VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                                     VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                     VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | VK_BUFFER_USAGE_INDEX_BUFFER_BIT |
                                     VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT;

/// Drivers list their types so that the first that fits is the best.
std::uint32_t choose_type(const VkPhysicalDeviceMemoryProperties& memory, std::uint32_t allowed,
                          bool is_mapped) {
  const VkMemoryPropertyFlags needed =
      is_mapped ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT : 0;
  const VkMemoryPropertyFlags liked =
      is_mapped ? VK_MEMORY_PROPERTY_HOST_CACHED_BIT : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  for (const VkMemoryPropertyFlags wanted : {needed | liked, needed}) {
    for (std::uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      if ((allowed >> type & 1) != 0 && (memory.memoryTypes[type].propertyFlags & wanted) == wanted)
        return type;
    }
  }
  fail<DeviceError>("vulkan: the device has no memory for storage buffers.");
}

bool is_out_of_memory(VkResult result) {
  return result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY ||
         result == VK_ERROR_TOO_MANY_OBJECTS;
}

}  // namespace

std::uint64_t address_of(const Context& context, VkBuffer buffer) {
  const VkBufferDeviceAddressInfo request{.buffer = buffer};
  return context.vk.vkGetBufferDeviceAddress(context.device, &request);
}

bool Heap::add_chunk(std::int64_t bytes, bool is_mapped) {
  const Api& vk = context_.vk;
  VkDevice device = context_.device;
  Chunk chunk{.whole = {.size = bytes}, .gaps = {{0, bytes}}};
  const VkBufferCreateInfo buffer_request{.size = static_cast<VkDeviceSize>(bytes), .usage = usage};
  VkResult result = vk.vkCreateBuffer(device, &buffer_request, nullptr, &chunk.whole.buffer);
  if (is_out_of_memory(result)) return false;
  context_.check(result, "create a buffer");

  VkMemoryRequirements needs = {};
  vk.vkGetBufferMemoryRequirements(device, chunk.whole.buffer, &needs);
  const VkMemoryAllocateFlagsInfo flags{.flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo request{
      .pNext = &flags,
      .allocationSize = needs.size,
      .memoryTypeIndex = choose_type(context_.card.memory, needs.memoryTypeBits, is_mapped)};
  VkDeviceMemory memory = nullptr;
  result = vk.vkAllocateMemory(device, &request, nullptr, &memory);
  if (result == VK_SUCCESS) {
    chunk.memory = memory;
    result = vk.vkBindBufferMemory(device, chunk.whole.buffer, memory, 0);
  }
  void* host = nullptr;
  if (result == VK_SUCCESS && is_mapped) result = vk.vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &host);
  if (result != VK_SUCCESS) destroy(chunk);
  if (is_out_of_memory(result)) return false;
  context_.check(result, "allocate memory");

  chunk.whole.address = address_of(context_, chunk.whole.buffer);
  chunk.whole.host = static_cast<std::byte*>(host);
  if (is_mapped) chunk.gaps.clear();
  chunks_.push_back(std::move(chunk));
  return true;
}

void Heap::destroy(Chunk& chunk) const {
  if (chunk.whole.buffer == nullptr) return;
  context_.vk.vkDestroyBuffer(context_.device, std::exchange(chunk.whole.buffer, nullptr), nullptr);
  context_.vk.vkFreeMemory(context_.device, chunk.memory, nullptr);
}

Region* Heap::take_from(std::list<Chunk>::iterator chunk, std::int64_t bytes) {
  const auto gap = std::find_if(chunk->gaps.begin(), chunk->gaps.end(),
                                [&](const auto& each) { return each.second >= bytes; });
  if (gap == chunk->gaps.end()) return nullptr;
  const auto [offset, size] = *gap;
  chunk->gaps.erase(gap);
  if (size > bytes) chunk->gaps.emplace(offset + bytes, size - bytes);
  return new Part{{chunk->whole.buffer, offset, bytes, chunk->whole.address + offset}, chunk};
}

Region* Heap::allocate(std::int64_t bytes) {
  bytes = round_up(std::max<std::int64_t>(bytes, 1), alignment);
  const std::lock_guard lock(mutex_);
  context_.require_working();
  const bool shares = bytes <= largest_sharer;
  for (auto chunk = chunks_.begin(); shares && chunk != chunks_.end(); ++chunk) {
    if (Region* region = take_from(chunk, bytes)) return region;
  }
  const bool has_room = (shares && add_chunk(shared_chunk_bytes, false)) || add_chunk(bytes, false);
  return has_room ? take_from(std::prev(chunks_.end()), bytes) : nullptr;
}

void Heap::free(const Region* region, FunctionRef<void()> finish_work) {
  const std::unique_ptr<const Part> part(static_cast<const Part*>(region));
  std::unique_lock lock(mutex_);
  auto& gaps = part->chunk->gaps;
  auto gap = gaps.emplace(part->offset, part->size).first;
  const auto join_next = [&](auto first) {
    const auto next = std::next(first);
    if (next == gaps.end() || first->first + first->second != next->first) return;
    first->second += next->second;
    gaps.erase(next);
  };
  join_next(gap);
  if (gap != gaps.begin()) join_next(std::prev(gap));
  if (gaps.begin()->second < part->chunk->whole.size) return;

  Chunk emptied = std::move(*part->chunk);
  chunks_.erase(part->chunk);
  lock.unlock();
  finish_work();
  destroy(emptied);
}

Region* Heap::allocate_mapped(std::int64_t bytes) {
  const std::lock_guard lock(mutex_);
  context_.require_working();
  if (!add_chunk(bytes, true)) fail<MemoryError>("vulkan: out of memory that the host can map.");
  return &chunks_.back().whole;
}

void Heap::release() {
  const std::lock_guard lock(mutex_);
  for (Chunk& chunk : chunks_) destroy(chunk);
}

}  // namespace raddle::runtime::vulkan
