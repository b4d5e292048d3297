#pragma once

#include <bitset>
#include <deque>
#include <set>
#include <string>
#include <vector>

#include "runtime/vulkan/api.h"

namespace raddle::runtime::vulkan {

/// The device features that Raddle uses. It cannot work without the first three.
enum class Feature : std::uint8_t {
  int64,
  buffer_addresses,
  timeline_semaphores,
  float64,
  float16,
  int8,
  int16,
  storage_8bit,
  storage_16bit,
  subgroup_size_control,
  full_subgroups,
  memory_model,
  cooperative_matrix,
  shared_views,
  shared_8bit,
  shared_16bit,
  bfloat16,
  bfloat16_matrix,
  count
};

using Extensions = std::set<std::string, std::less<>>;

Extensions extensions_of(const Api& api, VkPhysicalDevice physical);

class Features {
 public:
  /// Those that a physical device with Vulkan 1.2 offers.
  static Features offered(const Api& api, VkPhysicalDevice physical);
  /// Those that a device was created with.
  static Features enabled(const VkDeviceCreateInfo& request);
  static Features required();

  bool has(Feature feature) const { return bits_[static_cast<int>(feature)]; }
  /// As Vulkan spells them.
  std::vector<std::string> names() const;
  /// The required ones that are not among these, as a list for a message. Empty if there are none.
  std::string missing() const;

 private:
  std::bitset<static_cast<int>(Feature::count)> bits_;
};

/// Adds features to requests for a device, and holds what those then point to.
class FeatureRequest {
 public:
  /// Sets each feature in the structure that `request` has for it, or else in a new one.
  void add(const Features& features, VkDeviceCreateInfo& request);

 private:
  /// Room for any one structure that is not a collection of others.
  struct Link {
    VkBaseOutStructure head;
    VkBool32 flags[4];
  };

  std::deque<Link> links_;
  std::deque<VkPhysicalDeviceFeatures> cores_;
  std::deque<std::vector<const char*>> extensions_;
};

}  // namespace raddle::runtime::vulkan
