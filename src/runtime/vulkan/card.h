#pragma once

#include <optional>
#include <string>

#include "codegen/spirv_emitter.h"
#include "runtime/backend.h"
#include "runtime/vulkan/features.h"

namespace raddle::runtime::vulkan {

/// What a physical device can do with some of its features, as far as can be told without a logical device.
struct Card {
  VkPhysicalDevice physical = nullptr;
  Features features;
  std::uint32_t queue_family = 0;
  std::string name;
  std::string driver;
  std::string toolchain;  ///< Changes whenever the driver's compiled pipelines may.
  VkPhysicalDeviceType type = 0;
  VkPhysicalDeviceLimits limits = {};
  VkPhysicalDeviceMemoryProperties memory = {};
  std::int64_t memory_bytes = 0;
  std::uint32_t timestamp_bits = 0;
  bool pins_subgroup_size = false;  ///< Pipelines must ask for the width, which would otherwise vary.
  Capabilities capabilities;
  codegen::SpirvTarget target;
};

/// Why Raddle cannot use a physical device at all; empty if it can.
std::string why_unusable(const Api& api, VkPhysicalDevice physical);

/// With no `queue_family`, it takes the first that computes. Throws ValueError if the given one does not.
Card inspect_card(const Api& api, VkPhysicalDevice physical, const Features& features,
                  std::optional<std::uint32_t> queue_family = {});

}  // namespace raddle::runtime::vulkan
