#pragma once

#include <atomic>
#include <string_view>

#include "interop/vulkan_renderer.h"

namespace raddle {

/// Stands between Raddle and the driver. It counts Raddle's calls, and can make some of them fail.
class VulkanSpy {
 public:
  enum Call : std::uint8_t { create_device, allocate, create_pool, copy, submit, wait, poll, call_count };

  /// Clears the counts and the faults.
  static vulkan::Adapter watch(vulkan::Adapter adapter) {
    for (int call = 0; call < call_count; ++call) counts[call] = faults[call] = 0;
    find_in_instance_ = std::exchange(adapter.get_instance_proc_addr, in_instance);
    return adapter;
  }

  static inline std::array<std::atomic<int>, call_count> counts;
  /// If not 0, the VkResult that a call gives instead of reaching the driver.
  static inline std::array<std::atomic<int>, call_count> faults;

 private:
  template <Call call, typename Result, typename... Parameters>
  static PFN_vkVoidFunction wrap(Result (*function)(Parameters...)) {
    static Result (*real)(Parameters...) = nullptr;
    real = function;
    return reinterpret_cast<PFN_vkVoidFunction>(+[](Parameters... arguments) {
      ++counts[call];
      const int fault = faults[call];
      return fault != 0 ? static_cast<Result>(fault) : real(arguments...);
    });
  }

  static PFN_vkVoidFunction intercept(std::string_view name, PFN_vkVoidFunction real) {
#define RADDLE_WATCH(function, call) \
  if (name == #function) return wrap<call>(reinterpret_cast<PFN_##function>(real))
    RADDLE_WATCH(vkCreateDevice, create_device);
    RADDLE_WATCH(vkAllocateMemory, allocate);
    RADDLE_WATCH(vkCreateCommandPool, create_pool);
    RADDLE_WATCH(vkCmdCopyBuffer, copy);
    RADDLE_WATCH(vkQueueSubmit, submit);
    RADDLE_WATCH(vkWaitSemaphores, wait);
    RADDLE_WATCH(vkGetSemaphoreCounterValue, poll);
#undef RADDLE_WATCH
    return real;
  }

  static PFN_vkVoidFunction in_device(VkDevice device, const char* name) {
    return intercept(name, find_in_device_(device, name));
  }

  static PFN_vkVoidFunction in_instance(VkInstance instance, const char* name) {
    const PFN_vkVoidFunction real = find_in_instance_(instance, name);
    if (name != std::string_view("vkGetDeviceProcAddr")) return intercept(name, real);
    find_in_device_ = reinterpret_cast<PFN_vkGetDeviceProcAddr>(real);
    return reinterpret_cast<PFN_vkVoidFunction>(in_device);
  }

  static inline PFN_vkGetInstanceProcAddr find_in_instance_ = nullptr;
  static inline PFN_vkGetDeviceProcAddr find_in_device_ = nullptr;
};

}  // namespace raddle
