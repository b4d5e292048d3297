#include "runtime/vulkan/api.h"

#include <atomic>
#include <cstdio>
#include <string>

#include "core/fail.h"
#include "core/settings.h"
#include "runtime/shared_library.h"

namespace raddle::runtime::vulkan {
namespace {

/// The first message stays for good, so that code which recovers from errors cannot hide it.
constinit std::atomic<const std::string*> first_complaint = nullptr;

VkBool32 note_complaint(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                        VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                        const VkDebugUtilsMessengerCallbackDataEXT* data, void* /*user*/) {
  std::fprintf(stderr, "raddle: vulkan: %s\n", data->pMessage);
  const auto* message = new std::string(data->pMessage);
  if (const std::string* none = nullptr; !first_complaint.compare_exchange_strong(none, message))
    delete message;
  return 0;
}

/// The system's copy of a library, and then that of the active conda environment.
std::vector<std::string> places_of(const char* library) {
  std::vector<std::string> places = {library};
  if (const std::string prefix = environment_variable("CONDA_PREFIX"); !prefix.empty()) {
    places.push_back(text("{}/lib/{}", prefix, library));
  }
  return places;
}

const char* describe(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return "the host is out of memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "the device is out of memory";
    case VK_ERROR_DEVICE_LOST: return "the device was lost";
    case VK_ERROR_INITIALIZATION_FAILED: return "the driver did not start";
    default: return "the driver refused";
  }
}

Api create_instance() {
  const PFN_vkGetInstanceProcAddr find = open_loader();
  const bool validates = is_switched_on("RADDLE_VULKAN_VALIDATION");
  const char* layer = "VK_LAYER_KHRONOS_validation";
  const char* extension = "VK_EXT_debug_utils";
  const VkApplicationInfo application{.pEngineName = "Raddle", .apiVersion = version_1_2};
  VkInstanceCreateInfo request{.pApplicationInfo = &application};
  if (validates) {
    request.enabledLayerCount = request.enabledExtensionCount = 1;
    request.ppEnabledLayerNames = &layer;
    request.ppEnabledExtensionNames = &extension;
  }

  VkInstance instance = nullptr;
  const VkResult result = Api(find, nullptr).vkCreateInstance(&request, nullptr, &instance);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) {
    fail<DeviceError>("the loader found no driver for Vulkan 1.2. Install your GPU's Vulkan driver.");
  }
  if (result == VK_ERROR_LAYER_NOT_PRESENT) {
    fail<DeviceError>("RADDLE_VULKAN_VALIDATION is set, but {} was not found. Install the validation layers.",
                      layer);
  }
  if (result != VK_SUCCESS)
    fail<DeviceError>("no instance could be made: {} (error {}).", describe(result), result);

  Api api(find, instance);
  if (validates) {
    const VkDebugUtilsMessengerCreateInfoEXT listener{
        .messageSeverity =
            VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
        .pfnUserCallback = note_complaint};
    VkDebugUtilsMessengerEXT messenger = nullptr;
    check(api.vkCreateDebugUtilsMessengerEXT(instance, &listener, nullptr, &messenger),
          "listen to the validation layers");
  }
  return api;
}

}  // namespace

Api::Api(PFN_vkGetInstanceProcAddr find, VkInstance for_instance) : instance(for_instance) {
#define RADDLE_VULKAN_FIND(name) name = reinterpret_cast<PFN_##name>(find(instance, #name));
  if (instance == nullptr) {
    RADDLE_VULKAN_GLOBAL_FUNCTIONS(RADDLE_VULKAN_FIND)
  } else {
    RADDLE_VULKAN_INSTANCE_FUNCTIONS(RADDLE_VULKAN_FIND)
  }
#undef RADDLE_VULKAN_FIND
}

void Api::bind(VkDevice device) {
  const auto require = [&](const char* name) {
    const PFN_vkVoidFunction function = vkGetDeviceProcAddr(device, name);
    if (function == nullptr)
      fail<DeviceError>("vulkan: the device has no {}, which is part of Vulkan 1.2.", name);
    return function;
  };
#define RADDLE_VULKAN_REQUIRE(name) name = reinterpret_cast<PFN_##name>(require(#name));
  RADDLE_VULKAN_DEVICE_FUNCTIONS(RADDLE_VULKAN_REQUIRE)
#undef RADDLE_VULKAN_REQUIRE
}

bool is_switched_on(const char* variable) {
  const std::string setting = environment_variable(variable);
  return !setting.empty() && setting != "0";
}

PFN_vkGetInstanceProcAddr open_loader() {
  const std::string chosen = environment_variable("RADDLE_VULKAN_LIBRARY");
  const std::optional<SharedLibrary> library =
      SharedLibrary::open(chosen.empty() ? places_of("libvulkan.so.1") : std::vector{chosen});
  if (!library && !chosen.empty())
    fail<DeviceError>("RADDLE_VULKAN_LIBRARY names {}, which did not load.", chosen);
  if (!library) {
    fail<DeviceError>(
        "libvulkan.so.1 was not found. Install the Vulkan loader, or set RADDLE_VULKAN_LIBRARY.");
  }
  PFN_vkGetInstanceProcAddr find = nullptr;
  library->bind(find, "vkGetInstanceProcAddr");
  return find;
}

const Api& own_instance() {
  static const Api api = create_instance();
  return api;
}

void check(VkResult result, const char* action) {
  if (const std::string* complaint = first_complaint.load()) {
    fail<DeviceError>("vulkan: the validation layers reported: {}", *complaint);
  }
  if (result >= VK_SUCCESS) return;
  const std::string message = text("vulkan: could not {}: {} (error {}).", action, describe(result), result);
  if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY)
    throw MemoryError(message);
  throw DeviceError(message);
}

}  // namespace raddle::runtime::vulkan
