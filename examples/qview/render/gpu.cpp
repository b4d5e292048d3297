#include "render/gpu.h"

#include <raddle/vulkan.h>

#include <bit>

namespace examples::qview {
namespace {

namespace bridge = rd::vulkan;

int rank_of(VkPhysicalDeviceType type) {
  return type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 3 : type == VK_PHYSICAL_DEVICE_TYPE_CPU ? 1 : 2;
}

std::optional<std::uint32_t> family_for(VkPhysicalDevice adapter, VkSurfaceKHR surface) {
  constexpr VkQueueFlags wanted = VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT;
  const auto families = list_of<VkQueueFamilyProperties>(vkGetPhysicalDeviceQueueFamilyProperties, adapter);
  for (std::uint32_t family = 0; family < families.size(); ++family) {
    VkBool32 presents = VK_TRUE;
    if (surface != VK_NULL_HANDLE) vkGetPhysicalDeviceSurfaceSupportKHR(adapter, family, surface, &presents);
    if ((families[family].queueFlags & wanted) == wanted && presents == VK_TRUE) return family;
  }
  return {};
}

}  // namespace

void check(VkResult result, const char* what) {
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
    fail("no Vulkan driver was found. Install your GPU's, or mesa-vulkan-drivers.");
  if (result < 0) fail("Vulkan could not ", what, " (error ", result, ")");
}

Gpu::Gpu(const std::optional<SurfaceSource>& window) {
  const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .pApplicationName = "qview",
                                         .apiVersion = VK_API_VERSION_1_2};
  const std::span<const char* const> extensions =
      window ? window->extensions : std::span<const char* const>();
  const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                     .pApplicationInfo = &application,
                                     .enabledExtensionCount = static_cast<std::uint32_t>(extensions.size()),
                                     .ppEnabledExtensionNames = extensions.data()};
  check(vkCreateInstance(&info, nullptr, &instance_), "start");
  cleanup_.add([this] { vkDestroyInstance(instance_, nullptr); });
  if (window) {
    surface = window->make(instance_);
    cleanup_.add([this] { vkDestroySurfaceKHR(instance_, surface, nullptr); });
  }
  choose_adapter();
  open_device();
}

void Gpu::choose_adapter() {
  std::string refusal = "Install your GPU's driver, or mesa-vulkan-drivers.";
  for (VkPhysicalDevice candidate : list_of<VkPhysicalDevice>(vkEnumeratePhysicalDevices, instance_)) {
    VkPhysicalDeviceProperties offered;
    vkGetPhysicalDeviceProperties(candidate, &offered);
    const std::optional<std::uint32_t> found = family_for(candidate, surface);
    if (!found || (adapter != nullptr && rank_of(offered.deviceType) <= rank_of(properties.deviceType)))
      continue;
    try {
      bridge::requirements({vkGetInstanceProcAddr, instance_, candidate});
      std::tie(adapter, properties, family) = std::tie(candidate, offered, *found);
    } catch (const rd::BridgeError& error) {
      refusal = error.what();
    }
  }
  if (adapter == nullptr) fail("no Vulkan device can both draw and compute. ", refusal);
}

void Gpu::open_device() {
  const float priority = 1;
  const VkDeviceQueueCreateInfo queues = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                          .queueFamilyIndex = family,
                                          .queueCount = 1,
                                          .pQueuePriorities = &priority};
  const char* const swapchain = VK_KHR_SWAPCHAIN_EXTENSION_NAME;
  VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                             .queueCreateInfoCount = 1,
                             .pQueueCreateInfos = &queues,
                             .enabledExtensionCount = surface != VK_NULL_HANDLE ? 1U : 0U,
                             .ppEnabledExtensionNames = &swapchain};
  const bridge::Adapter shared = {vkGetInstanceProcAddr, instance_, adapter};
  bridge::Requirements requirements = bridge::requirements(shared);
  requirements.add_to(info);
  check(vkCreateDevice(adapter, &info, nullptr, &device), "open the device");
  cleanup_.add([this] { vkDestroyDevice(device, nullptr); });
  vkGetDeviceQueue(device, family, 0, &queue);
  tensors = bridge::adopt({shared, device, &info, queue, family});
  cleanup_.add([this] { bridge::release(tensors); });
}

VkDeviceMemory Gpu::allocate(Cleanup& owner, const VkMemoryRequirements& needs,
                             VkMemoryPropertyFlags wanted) const {
  VkPhysicalDeviceMemoryProperties memory;
  vkGetPhysicalDeviceMemoryProperties(adapter, &memory);
  for (std::uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
    if ((needs.memoryTypeBits >> type & 1) == 0 ||
        (memory.memoryTypes[type].propertyFlags & wanted) != wanted)
      continue;
    return create(owner, vkAllocateMemory, vkFreeMemory,
                  {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                   .allocationSize = needs.size,
                   .memoryTypeIndex = type});
  }
  fail("the Vulkan device has no suitable memory");
}

void Gpu::wait_for(VkFence fence) const {
  check(vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX), "finish a frame");
  check(vkResetFences(device, 1, &fence), "reset a fence");
}

std::byte* HostBuffer::reserve(std::size_t bytes) {
  if (bytes > size_ || size_ == 0) {
    cleanup_.run();
    size_ = std::bit_ceil(bytes);
    handle_ = gpu_.create(cleanup_, vkCreateBuffer, vkDestroyBuffer,
                          {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size_, .usage = usage_});
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(gpu_.device, handle_, &needs);
    VkDeviceMemory memory = gpu_.allocate(
        cleanup_, needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    check(vkBindBufferMemory(gpu_.device, handle_, memory, 0), "bind a buffer");
    check(vkMapMemory(gpu_.device, memory, 0, VK_WHOLE_SIZE, 0, &data_), "map a buffer");
  }
  return static_cast<std::byte*>(data_);
}

}  // namespace examples::qview
