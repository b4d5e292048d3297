#pragma once

#include <vector>

#include "runtime/vulkan/abi.h"

namespace raddle::runtime::vulkan {

static_assert(sizeof(void*) == 8, "The handles are declared as 64-bit platforms have them.");

inline constexpr std::uint32_t version_1_2 = 1 << 22 | 2 << 12;

/// Vulkan's functions for one instance, and after `bind` for one device. Those of absent extensions are null.
struct Api {
  Api(PFN_vkGetInstanceProcAddr find, VkInstance for_instance);
  /// Throws DeviceError if the device lacks a function.
  void bind(VkDevice device);

  VkInstance instance;
#define RADDLE_VULKAN_MEMBER(name) PFN_##name name = nullptr;
  RADDLE_VULKAN_GLOBAL_FUNCTIONS(RADDLE_VULKAN_MEMBER)
  RADDLE_VULKAN_INSTANCE_FUNCTIONS(RADDLE_VULKAN_MEMBER)
  RADDLE_VULKAN_DEVICE_FUNCTIONS(RADDLE_VULKAN_MEMBER)
#undef RADDLE_VULKAN_MEMBER
};

/// Whether an environment variable is set to anything but 0.
bool is_switched_on(const char* variable);

/// The loader's entry point. Throws DeviceError if there is no loader.
PFN_vkGetInstanceProcAddr open_loader();

/// Raddle's own instance, which is never destroyed. Throws DeviceError with the reason if there can be none.
const Api& own_instance();

/// Throws if a call failed, or if the validation layers have ever reported something.
void check(VkResult result, const char* action);

/// What a function lists when it is asked first for the count, and then for the items.
template <typename Item, typename Function, typename... Leading>
std::vector<Item> list_of(Function function, Leading... leading) {
  std::uint32_t count = 0;
  function(leading..., &count, nullptr);
  std::vector<Item> items(count);
  if (count > 0) function(leading..., &count, items.data());
  items.resize(count);
  return items;
}

}  // namespace raddle::runtime::vulkan
