#pragma once

#include <span>
#include <vector>

#include "runtime/vulkan/memory.h"

namespace raddle::runtime::vulkan {

/// Memory that a command uses.
struct Access {
  const Region* region;
  bool writes;
};

inline constexpr VkPipelineStageFlags own_stages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;

/// Orders the commands of one command buffer.
class Barriers {
 public:
  explicit Barriers(const Api& vk) : vk_(vk) {}

  void add(VkCommandBuffer commands, VkPipelineStageFlags earlier, VkPipelineStageFlags later);
  /// Comes before a command, and adds a barrier if that conflicts with one since the last.
  void admit(VkCommandBuffer commands, std::span<const Access> accesses);

 private:
  struct Range {
    std::uint64_t first;
    std::uint64_t stop;
    bool writes;
  };

  const Api& vk_;
  std::vector<Range> since_barrier_;
};

/// The renderer's next submission may change its buffer, or read the result there.
bool touches_foreign_memory(std::span<const Access> accesses);

/// Lets its second argument add a command that makes these accesses.
using Record = FunctionRef<void(std::span<const Access>, FunctionRef<void(VkCommandBuffer)>)>;

}  // namespace raddle::runtime::vulkan
