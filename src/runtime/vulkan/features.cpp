#include "runtime/vulkan/features.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

namespace raddle::runtime::vulkan {
namespace {

constexpr int required_count = 3;

/// A flag in one of the structures of a `pNext` chain.
struct Flag {
  VkStructureType structure = ~0U;
  std::size_t offset = 0;
};

struct Row {
  const char* name;
  Flag own;
  Flag collected = {};  ///< The same flag in the structure for a whole version, which excludes its own.
  const char* extension = nullptr;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define RADDLE_FLAG(Structure, member) \
  Flag { Structure{}.sType, offsetof(Structure, member) }
#define RADDLE_CORE(member) \
  Row { #member, RADDLE_FLAG(VkPhysicalDeviceFeatures2, features.member) }
#define RADDLE_PROMOTED(member, Own, Collection, extension) \
  Row { #member, RADDLE_FLAG(Own, member), RADDLE_FLAG(Collection, member), extension }
#define RADDLE_EXTENDED(member, Own, extension) \
  Row { #member, RADDLE_FLAG(Own, member), {}, extension }

// NOLINTEND(bugprone-macro-parentheses)

constexpr const char* size_control = "VK_EXT_subgroup_size_control";
constexpr const char* explicit_layout = "VK_KHR_workgroup_memory_explicit_layout";
constexpr const char* shader_bfloat16 = "VK_KHR_shader_bfloat16";

using Version11 = VkPhysicalDeviceVulkan11Features;
using Version12 = VkPhysicalDeviceVulkan12Features;
using Version13 = VkPhysicalDeviceVulkan13Features;
using SharedLayout = VkPhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR;

/// In the order of `Feature`.
constexpr std::array rows = {
    RADDLE_CORE(shaderInt64),
    RADDLE_PROMOTED(bufferDeviceAddress, VkPhysicalDeviceBufferDeviceAddressFeatures, Version12, nullptr),
    RADDLE_PROMOTED(timelineSemaphore, VkPhysicalDeviceTimelineSemaphoreFeatures, Version12, nullptr),
    RADDLE_CORE(shaderFloat64),
    RADDLE_PROMOTED(shaderFloat16, VkPhysicalDeviceShaderFloat16Int8Features, Version12, nullptr),
    RADDLE_PROMOTED(shaderInt8, VkPhysicalDeviceShaderFloat16Int8Features, Version12, nullptr),
    RADDLE_CORE(shaderInt16),
    RADDLE_PROMOTED(storageBuffer8BitAccess, VkPhysicalDevice8BitStorageFeatures, Version12, nullptr),
    RADDLE_PROMOTED(storageBuffer16BitAccess, VkPhysicalDevice16BitStorageFeatures, Version11, nullptr),
    RADDLE_PROMOTED(subgroupSizeControl, VkPhysicalDeviceSubgroupSizeControlFeatures, Version13,
                    size_control),
    RADDLE_PROMOTED(computeFullSubgroups, VkPhysicalDeviceSubgroupSizeControlFeatures, Version13,
                    size_control),
    RADDLE_PROMOTED(vulkanMemoryModel, VkPhysicalDeviceVulkanMemoryModelFeatures, Version12, nullptr),
    RADDLE_EXTENDED(cooperativeMatrix, VkPhysicalDeviceCooperativeMatrixFeaturesKHR,
                    "VK_KHR_cooperative_matrix"),
    RADDLE_EXTENDED(workgroupMemoryExplicitLayout, SharedLayout, explicit_layout),
    RADDLE_EXTENDED(workgroupMemoryExplicitLayout8BitAccess, SharedLayout, explicit_layout),
    RADDLE_EXTENDED(workgroupMemoryExplicitLayout16BitAccess, SharedLayout, explicit_layout),
    RADDLE_EXTENDED(shaderBFloat16Type, VkPhysicalDeviceShaderBfloat16FeaturesKHR, shader_bfloat16),
    RADDLE_EXTENDED(shaderBFloat16CooperativeMatrix, VkPhysicalDeviceShaderBfloat16FeaturesKHR,
                    shader_bfloat16),
};
static_assert(rows.size() == static_cast<std::size_t>(Feature::count));

bool is_core(const Row& row) { return row.own.structure == VkPhysicalDeviceFeatures2{}.sType; }

VkBool32* flag_at(const void* structure, std::size_t offset) {
  return reinterpret_cast<VkBool32*>(static_cast<std::byte*>(const_cast<void*>(structure)) + offset);
}

/// Null if the chain lacks the flag's structure.
VkBool32* find_in(const void* chain, Flag flag) {
  VkBaseOutStructure head = {};
  for (; chain != nullptr; chain = head.pNext) {
    std::memcpy(static_cast<void*>(&head), chain, sizeof head);
    if (head.sType == flag.structure) return flag_at(chain, flag.offset);
  }
  return nullptr;
}

VkBool32* find_in(const VkDeviceCreateInfo& request, const Row& row) {
  if (is_core(row) && request.pEnabledFeatures != nullptr) {
    return flag_at(request.pEnabledFeatures, row.own.offset - offsetof(VkPhysicalDeviceFeatures2, features));
  }
  VkBool32* collected = find_in(request.pNext, row.collected);
  return collected != nullptr ? collected : find_in(request.pNext, row.own);
}

bool names_extension(const VkDeviceCreateInfo& request, std::string_view extension) {
  const std::span names(request.ppEnabledExtensionNames, request.enabledExtensionCount);
  return std::find(names.begin(), names.end(), extension) != names.end();
}

}  // namespace

Extensions extensions_of(const Api& api, VkPhysicalDevice physical) {
  Extensions names;
  for (const auto& each :
       list_of<VkExtensionProperties>(api.vkEnumerateDeviceExtensionProperties, physical, nullptr)) {
    names.emplace(each.extensionName);
  }
  return names;
}

Features Features::offered(const Api& api, VkPhysicalDevice physical) {
  const Extensions extensions = extensions_of(api, physical);
  Features candidates;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    candidates.bits_[i] = rows[i].extension == nullptr || extensions.contains(rows[i].extension);
  }
  // The chain that would ask for them all is also the one that the driver fills in.
  VkDeviceCreateInfo request = {};
  FeatureRequest storage;
  storage.add(candidates, request);
  VkPhysicalDeviceFeatures2 answers{.pNext = const_cast<void*>(request.pNext)};
  api.vkGetPhysicalDeviceFeatures2(physical, &answers);
  request.pEnabledFeatures = &answers.features;
  return enabled(request);
}

Features Features::enabled(const VkDeviceCreateInfo& request) {
  Features features;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Row& row = rows[i];
    const VkBool32* flag = find_in(request, row);
    features.bits_[i] = flag != nullptr && *flag != 0 &&
                        (row.extension == nullptr || names_extension(request, row.extension) ||
                         find_in(request.pNext, row.collected) != nullptr);
  }
  return features;
}

Features Features::required() {
  Features features;
  features.bits_ = (1 << required_count) - 1;
  return features;
}

std::vector<std::string> Features::names() const {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (bits_[i]) names.emplace_back(rows[i].name);
  }
  return names;
}

std::string Features::missing() const {
  std::string list;
  for (int i = 0; i < required_count; ++i) {
    if (!bits_[i]) list.append(list.empty() ? "" : ", ").append(rows[i].name);
  }
  return list;
}

void FeatureRequest::add(const Features& features, VkDeviceCreateInfo& request) {
  // A request's own core features are often a constant, so they are copied.
  if (find_in(request.pNext, rows[0].own) == nullptr) {
    request.pEnabledFeatures = &cores_.emplace_back(
        request.pEnabledFeatures != nullptr ? *request.pEnabledFeatures : VkPhysicalDeviceFeatures{});
  }
  std::vector<const char*>& extensions = extensions_.emplace_back(
      request.ppEnabledExtensionNames, request.ppEnabledExtensionNames + request.enabledExtensionCount);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (!features.has(static_cast<Feature>(i))) continue;
    const Row& row = rows[i];
    if (find_in(request, row) == nullptr) {
      auto* next = static_cast<VkBaseOutStructure*>(const_cast<void*>(request.pNext));
      request.pNext = &links_.emplace_back(Link{.head = {row.own.structure, next}});
    }
    *find_in(request, row) = 1;
    if (row.extension == nullptr || names_extension(request, row.extension)) continue;
    extensions.push_back(row.extension);
    request.ppEnabledExtensionNames = extensions.data();
    request.enabledExtensionCount = extensions.size();
  }
}

}  // namespace raddle::runtime::vulkan
