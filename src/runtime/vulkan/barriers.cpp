#include "runtime/vulkan/barriers.h"

#include <algorithm>

namespace raddle::runtime::vulkan {

void Barriers::add(VkCommandBuffer commands, VkPipelineStageFlags earlier, VkPipelineStageFlags later) {
  constexpr VkAccessFlags own_writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  constexpr VkAccessFlags own_accesses = own_writes | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;
  constexpr VkAccessFlags any_access =
      VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT | VK_ACCESS_HOST_READ_BIT;
  const VkMemoryBarrier memory{
      .srcAccessMask = earlier == own_stages ? own_writes : VK_ACCESS_MEMORY_WRITE_BIT,
      .dstAccessMask = later == own_stages ? own_accesses : any_access};
  vk_.vkCmdPipelineBarrier(commands, earlier, later, 0, 1, &memory, 0, nullptr, 0, nullptr);
  since_barrier_.clear();
}

void Barriers::admit(VkCommandBuffer commands, std::span<const Access> accesses) {
  constexpr std::size_t most_ranges = 64;
  const auto range_of = [](Access access) {
    return Range{access.region->address, access.region->address + access.region->size, access.writes};
  };
  const auto conflicts = [&](Access access) {
    const Range range = range_of(access);
    return std::any_of(since_barrier_.begin(), since_barrier_.end(), [&](const Range& earlier) {
      return (range.writes || earlier.writes) && range.first < earlier.stop && earlier.first < range.stop;
    });
  };
  if (since_barrier_.size() >= most_ranges || std::any_of(accesses.begin(), accesses.end(), conflicts))
    add(commands, own_stages, own_stages);
  std::transform(accesses.begin(), accesses.end(), std::back_inserter(since_barrier_), range_of);
}

bool touches_foreign_memory(std::span<const Access> accesses) {
  return std::any_of(accesses.begin(), accesses.end(),
                     [](Access access) { return access.region->is_foreign; });
}

}  // namespace raddle::runtime::vulkan
