#pragma once

#include <raddle/device.h>
#include <vulkan/vulkan.h>

#include <functional>
#include <optional>
#include <span>

#include "common.h"

namespace examples::qview {

void check(VkResult result, const char* what);

/// Undoes things in the reverse of their order.
class Cleanup {
 public:
  Cleanup() = default;
  Cleanup(const Cleanup&) = delete;
  Cleanup& operator=(const Cleanup&) = delete;
  ~Cleanup() { run(); }

  void add(std::function<void()> step) { steps_.push_back(std::move(step)); }
  void run() {
    for (; !steps_.empty(); steps_.pop_back()) steps_.back()();
  }

 private:
  std::vector<std::function<void()>> steps_;
};

/// What a window asks of the instance.
struct SurfaceSource {
  std::span<const char* const> extensions;
  std::function<VkSurfaceKHR(VkInstance)> make;
};

/// The renderer's Vulkan device, which Raddle adopts.
class Gpu {
 public:
  explicit Gpu(const std::optional<SurfaceSource>& window);

  /// Calls a `vkCreate` function, and leaves its `vkDestroy` function to `owner`.
  template <typename Info, typename Handle>
  Handle create(Cleanup& owner,
                VkResult (*make)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*),
                const std::type_identity_t<Info>& info) const {
    Handle handle = {};
    check(make(device, &info, nullptr, &handle), "make an object");
    owner.add([on = device, handle, destroy] { destroy(on, handle, nullptr); });
    return handle;
  }

  VkDeviceMemory allocate(Cleanup& owner, const VkMemoryRequirements& needs,
                          VkMemoryPropertyFlags wanted) const;
  /// Also resets it.
  void wait_for(VkFence fence) const;

  VkSurfaceKHR surface = {};
  VkPhysicalDevice adapter = {};
  VkPhysicalDeviceProperties properties = {};
  VkDevice device = {};
  VkQueue queue = {};
  std::uint32_t family = 0;
  rd::Device tensors = rd::Device::cpu();

 private:
  void choose_adapter();
  void open_device();

  VkInstance instance_ = {};
  Cleanup cleanup_;
};

/// A buffer that the host writes and reads.
class HostBuffer {
 public:
  HostBuffer(const Gpu& gpu, VkBufferUsageFlags usage) : gpu_(gpu), usage_(usage) {}

  /// Growing loses the contents.
  std::byte* reserve(std::size_t bytes);
  const VkBuffer& handle() const { return handle_; }

 private:
  const Gpu& gpu_;
  VkBufferUsageFlags usage_;
  VkBuffer handle_ = {};
  void* data_ = nullptr;
  std::size_t size_ = 0;
  Cleanup cleanup_;
};

/// Calls a function of Vulkan's that gives a count, and then a list.
template <typename Item, typename Function, typename... Arguments>
std::vector<Item> list_of(Function function, Arguments... arguments) {
  std::uint32_t count = 0;
  function(arguments..., &count, nullptr);
  std::vector<Item> items(count);
  function(arguments..., &count, items.data());
  items.resize(count);
  return items;
}

}  // namespace examples::qview
