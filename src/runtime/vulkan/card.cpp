#include "runtime/vulkan/card.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "core/fail.h"
#include "core/hash.h"

namespace raddle::runtime::vulkan {
namespace {

/// Those of absent extensions stay zero.
struct Properties {
  Properties(const Api& api, VkPhysicalDevice physical) {
    const Extensions extensions = extensions_of(api, physical);
    const auto link = [&](auto& structure, const char* extension = nullptr) {
      if (extension == nullptr || extensions.contains(extension))
        structure.pNext = std::exchange(head.pNext, &structure);
    };
    link(subgroups);
    link(floats);
    link(driver);
    link(allocations);
    link(buffers, "VK_KHR_maintenance4");
    link(widths, "VK_EXT_subgroup_size_control");
    link(nvidia, "VK_NV_shader_sm_builtins");
    link(amd, "VK_AMD_shader_core_properties2");
    api.vkGetPhysicalDeviceProperties2(physical, &head);
  }

  VkPhysicalDeviceProperties2 head = {};
  VkPhysicalDeviceSubgroupProperties subgroups = {};
  VkPhysicalDeviceFloatControlsProperties floats = {};
  VkPhysicalDeviceDriverProperties driver = {};
  VkPhysicalDeviceMaintenance3Properties allocations = {};
  VkPhysicalDeviceMaintenance4Properties buffers = {};
  VkPhysicalDeviceSubgroupSizeControlProperties widths = {};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia = {};
  VkPhysicalDeviceShaderCoreProperties2AMD amd = {};
};

std::vector<VkQueueFamilyProperties> queue_families_of(const Api& api, VkPhysicalDevice physical) {
  return list_of<VkQueueFamilyProperties>(api.vkGetPhysicalDeviceQueueFamilyProperties, physical);
}

bool computes(const VkQueueFamilyProperties& family) {
  return (family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
}

int compute_units_of(const Properties& properties) {
  if (properties.nvidia.shaderSMCount > 0) return properties.nvidia.shaderSMCount;
  if (properties.amd.activeComputeUnitCount > 0) return properties.amd.activeComputeUnitCount;
  // Vulkan itself does not say, and the heuristics only need the order of magnitude.
  switch (properties.head.properties.deviceType) {
    case VK_PHYSICAL_DEVICE_TYPE_CPU: return std::max<int>(std::thread::hardware_concurrency(), 1);
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return 32;
    default: return 8;
  }
}

/// Shuffles need subgroups that are full, and of a width that is known when the kernel is traced.
void choose_subgroups(Card& card, const Properties& properties) {
  constexpr auto operations = VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  const auto& widths = properties.widths;
  const bool can_pin = card.features.has(Feature::subgroup_size_control) &&
                       (widths.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  const bool varies = widths.minSubgroupSize != widths.maxSubgroupSize;
  if ((properties.subgroups.supportedOperations & operations) != operations ||
      !card.features.has(Feature::full_subgroups) || (varies && !can_pin)) {
    return;
  }
  Capabilities& capabilities = card.capabilities;
  card.target.subgroup_size = capabilities.subgroup_size = properties.subgroups.subgroupSize;
  card.pins_subgroup_size = varies;
  if (!varies) return;
  capabilities.max_threads =
      std::min<std::int64_t>(capabilities.max_threads,
                             std::int64_t{widths.maxComputeWorkgroupSubgroups} * capabilities.subgroup_size);
}

void choose_float_controls(Card& card, const VkPhysicalDeviceFloatControlsProperties& has) {
  using codegen::FloatControls;
  auto& controls = card.target.float_controls;
  controls = {{{has.shaderSignedZeroInfNanPreserveFloat16 != 0, has.shaderDenormPreserveFloat16 != 0,
                has.shaderRoundingModeRTEFloat16 != 0},
               {has.shaderSignedZeroInfNanPreserveFloat32 != 0, has.shaderDenormPreserveFloat32 != 0,
                has.shaderRoundingModeRTEFloat32 != 0},
               {has.shaderSignedZeroInfNanPreserveFloat64 != 0, has.shaderDenormPreserveFloat64 != 0,
                has.shaderRoundingModeRTEFloat64 != 0}}};
  // Some devices have one switch for several widths.
  const auto tie = [&](VkShaderFloatControlsIndependence independence, bool FloatControls::*control) {
    if (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL) return;
    bool common = controls[0].*control && controls[2].*control;
    if (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE)
      controls[1].*control = common &= controls[1].*control;
    controls[0].*control = controls[2].*control = common;
  };
  tie(has.denormBehaviorIndependence, &FloatControls::keeps_subnormals);
  tie(has.roundingModeIndependence, &FloatControls::rounds_to_even);
  // GPUs round float32 to even unasked. Asked, NVIDIA's driver also makes every reciprocal a slow, exact one.
  if (has.roundingModeIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE)
    controls[1].rounds_to_even = false;
}

void choose_matrices(Card& card, const Api& api) {
  const Features& features = card.features;
  Capabilities& capabilities = card.capabilities;
  if (!features.has(Feature::cooperative_matrix) || !features.has(Feature::memory_model) ||
      !features.has(Feature::float16) || capabilities.subgroup_size == 1) {
    return;
  }
  // Lavapipe takes some 20 seconds to compile a kernel that has matrices, a hundred times as long as without.
  if (capabilities.software && !is_switched_on("RADDLE_VULKAN_SOFTWARE_MATRICES")) return;
  const auto offers = list_of<VkCooperativeMatrixPropertiesKHR>(
      api.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR, card.physical);
  const auto is_offered = [&](std::array<int, 3> shape, VkComponentTypeKHR factors) {
    return std::any_of(offers.begin(), offers.end(), [&](const VkCooperativeMatrixPropertiesKHR& offer) {
      return shape == std::array{static_cast<int>(offer.MSize), static_cast<int>(offer.NSize),
                                 static_cast<int>(offer.KSize)} &&
             offer.AType == factors && offer.BType == factors &&
             offer.CType == VK_COMPONENT_TYPE_FLOAT32_KHR && offer.ResultType == offer.CType &&
             offer.scope == VK_SCOPE_SUBGROUP_KHR;
    });
  };
  for (const std::array<int, 3> shape :
       {std::array{16, 16, 16}, {16, 8, 16}, {8, 16, 16}, {8, 8, 16}, {8, 8, 8}}) {
    if (!is_offered(shape, VK_COMPONENT_TYPE_FLOAT16_KHR)) continue;
    card.target.matrix_shape = shape;
    capabilities.matrix_fragments = capabilities.matrix_rows = true;
    capabilities.matrix_bfloat16 =
        features.has(Feature::bfloat16_matrix) && is_offered(shape, VK_COMPONENT_TYPE_BFLOAT16_KHR);
    return;
  }
}

std::int64_t largest_heap(const VkPhysicalDeviceMemoryProperties& memory) {
  VkDeviceSize largest = 0;
  for (const VkMemoryHeap& heap : std::span(memory.memoryHeaps, memory.memoryHeapCount)) {
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0) largest = std::max(largest, heap.size);
  }
  return static_cast<std::int64_t>(largest);
}

}  // namespace

std::string why_unusable(const Api& api, VkPhysicalDevice physical) {
  VkPhysicalDeviceProperties properties = {};
  api.vkGetPhysicalDeviceProperties(physical, &properties);
  const char* name = properties.deviceName;
  if (properties.apiVersion < version_1_2) return text("{} lacks Vulkan 1.2. Update its driver.", name);
  const std::string missing = Features::offered(api, physical).missing();
  if (!missing.empty()) return text("{} lacks {}.", name, missing);
  const auto families = queue_families_of(api, physical);
  return std::any_of(families.begin(), families.end(), computes) ? ""
                                                                 : text("{} has no compute queue.", name);
}

Card inspect_card(const Api& api, VkPhysicalDevice physical, const Features& features,
                  std::optional<std::uint32_t> queue_family) {
  const Properties properties(api, physical);
  const VkPhysicalDeviceProperties& core = properties.head.properties;
  const auto families = queue_families_of(api, physical);
  Card card{.physical = physical,
            .features = features,
            .name = core.deviceName,
            .type = core.deviceType,
            .limits = core.limits};
  card.queue_family =
      queue_family.value_or(std::find_if(families.begin(), families.end(), computes) - families.begin());
  if (card.queue_family >= families.size() || !computes(families[card.queue_family])) {
    fail<ValueError>("adopt: queue family {} of {} does not run compute shaders.", card.queue_family,
                     card.name);
  }
  card.timestamp_bits = families[card.queue_family].timestampValidBits;
  card.driver = text("{} {}", properties.driver.driverName, properties.driver.driverInfo);
  card.toolchain =
      text("vulkan {} {} {:x} {:x} {}", card.driver, core.driverVersion, core.vendorID, core.deviceID,
           to_hex(digest_of(core.pipelineCacheUUID, sizeof core.pipelineCacheUUID)));
  api.vkGetPhysicalDeviceMemoryProperties(physical, &card.memory);
  card.memory_bytes = largest_heap(card.memory);

  VkDeviceSize largest =
      std::min<VkDeviceSize>(card.memory_bytes, properties.allocations.maxMemoryAllocationSize);
  if (properties.buffers.maxBufferSize > 0) largest = std::min(largest, properties.buffers.maxBufferSize);
  const bool is_software = card.type == VK_PHYSICAL_DEVICE_TYPE_CPU;
  card.capabilities = {.max_threads = static_cast<int>(std::min(card.limits.maxComputeWorkGroupInvocations,
                                                                card.limits.maxComputeWorkGroupSize[0])),
                       .shared_bytes = card.limits.maxComputeSharedMemorySize,
                       .compute_units = compute_units_of(properties),
                       .max_buffer_bytes = static_cast<std::int64_t>(largest / 256 * 256),
                       .has_float64 = features.has(Feature::float64),
                       .replays = true,
                       .has_addresses = false,
                       .software = is_software};
  card.target = {.push_constant_bytes = static_cast<int>(card.limits.maxPushConstantsSize),
                 .storage_8bit = features.has(Feature::storage_8bit),
                 .storage_16bit = features.has(Feature::storage_16bit),
                 .converts_float16 = features.has(Feature::float16),
                 .rounds_to_bfloat16 = features.has(Feature::bfloat16),
                 .exact_division = is_software,
                 .shared_views = features.has(Feature::shared_views),
                 .shared_8bit = features.has(Feature::shared_8bit) && features.has(Feature::int8),
                 .shared_16bit = features.has(Feature::shared_16bit) && features.has(Feature::int16),
                 .memory_model = features.has(Feature::memory_model)};
  choose_subgroups(card, properties);
  choose_float_controls(card, properties.floats);
  choose_matrices(card, api);
  return card;
}

}  // namespace raddle::runtime::vulkan
