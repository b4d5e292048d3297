#include "runtime/vulkan/vulkan_backend.h"

#include <algorithm>

#include "core/fail.h"
#include "runtime/vulkan/hand_written_shader.h"
#include "runtime/vulkan/probes.h"
#include "runtime/vulkan/shader_tools.h"

namespace raddle::runtime::vulkan {
namespace {

DeviceHandles create_device(Api api, const Card& card) {
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{
      .queueFamilyIndex = card.queue_family, .queueCount = 1, .pQueuePriorities = &priority};
  VkDeviceCreateInfo request{.queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
  FeatureRequest features;
  features.add(card.features, request);
  DeviceHandles handles;
  check(api.vkCreateDevice(card.physical, &request, nullptr, &handles.device), "open the device");
  api.bind(handles.device);
  api.vkGetDeviceQueue(handles.device, card.queue_family, 0, &handles.queue);
  return handles;
}

/// A software driver runs work on threads of its own, which must not outlive its statics.
void finish_at_exit(Queue& queue) {
  struct Finisher {
    ~Finisher() {
      for (Queue* each : queues) each->finish_submitted();
    }
    std::mutex mutex;
    std::vector<Queue*> queues;
  };
  static Finisher finisher;
  const std::lock_guard lock(finisher.mutex);
  finisher.queues.push_back(&queue);
}

int rank_of(const Card& card) {
  return card.type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 0
         : card.type == VK_PHYSICAL_DEVICE_TYPE_CPU        ? 2
                                                           : 1;
}

}  // namespace

VulkanBackend::VulkanBackend(const Api& instance, int index, Card card, const DeviceHandles& adopted)
    : Backend("vulkan", index, true), instance_(instance), card_(std::move(card)), handles_(adopted) {}

Session& VulkanBackend::session() {
  const std::lock_guard lock(opening_);
  if (session_) return *session_;
  if (handles_.device == nullptr) handles_ = create_device(instance_, card_);
  auto opened = std::make_unique<Session>(instance_, card_, handles_);
  try {
    probe_device(*opened, card_);
  } catch (const std::exception&) {
    opened->release();
    throw;
  }
  if (card_.capabilities.software && !handles_.is_adopted) finish_at_exit(opened->queue);
  session_ = std::move(opened);
  return *session_;
}

DeviceInfo VulkanBackend::info() const {
  const std::lock_guard lock(opening_);
  const Capabilities& has = card_.capabilities;
  const auto [rows, columns, depth] = card_.target.matrix_shape;
  std::vector<std::string> features;
  if (card_.target.storage_8bit) features.emplace_back("8-bit storage");
  if (card_.target.storage_16bit) features.emplace_back("16-bit storage");
  if (has.matrix_fragments) features.push_back(text("{}x{}x{} cooperative matrices", rows, columns, depth));
  if (has.matrix_bfloat16) features.emplace_back("bfloat16 matrices");
  return {.description = card_.name,
          .compiler = card_.driver,
          .memory_bytes = card_.memory_bytes,
          .compute_units = has.compute_units,
          .features = std::move(features)};
}

void VulkanBackend::free(void* memory, std::int64_t /*bytes*/) noexcept {
  session_->heap.free(static_cast<Region*>(memory), [&] { session_->queue.finish_quietly(); });
}

SharedWords VulkanBackend::allocate_shared_words(int count) {
  Region* region = session().heap.allocate_mapped(std::max(count, 1) * sizeof(std::int32_t));
  auto* words = reinterpret_cast<std::int32_t*>(region->host);
  std::fill_n(words, count, 0);
  return {.host = words, .memory = region};
}

std::unique_ptr<Executable> VulkanBackend::build(const ir::Kernel& kernel) {
  Session& open = session();
  return build_pipeline(open.context, open.layout, kernel, card_.target);
}

std::unique_ptr<Executable> VulkanBackend::build_hand_written(const codegen::HandWritten& kernel) {
  Session& open = session();
  return build_pipeline(open.context, open.layout, kernel.name, kernel.threads,
                        shader_of(kernel, card_.target));
}

std::string VulkanBackend::source_of(const ir::Kernel& kernel) {
  return disassemble_spirv(codegen::emit_spirv(kernel, card_.target).words);
}

}  // namespace raddle::runtime::vulkan

namespace raddle::runtime {

std::vector<std::unique_ptr<Backend>> discover_vulkan() {
  using namespace vulkan;
  const Api& api = own_instance();
  std::vector<Card> cards;
  std::string reason = "the Vulkan drivers found no GPU.";
  for (VkPhysicalDevice physical : list_of<VkPhysicalDevice>(api.vkEnumeratePhysicalDevices, api.instance)) {
    if (std::string fault = why_unusable(api, physical); !fault.empty()) {
      reason = std::move(fault);
    } else {
      cards.push_back(inspect_card(api, physical, Features::offered(api, physical)));
    }
  }
  if (cards.empty()) throw DeviceError(reason);
  std::stable_sort(cards.begin(), cards.end(),
                   [](const Card& a, const Card& b) { return rank_of(a) < rank_of(b); });
  std::vector<std::unique_ptr<Backend>> backends;
  backends.reserve(cards.size());
  for (Card& card : cards)
    backends.push_back(std::make_unique<VulkanBackend>(api, backends.size(), std::move(card)));
  return backends;
}

}  // namespace raddle::runtime
