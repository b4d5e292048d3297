#include <limits>

#include "core/fail.h"
#include "interop/lease.h"
#include "raddle/stream.h"
#include "raddle/vulkan.h"
#include "runtime/vulkan/vulkan_backend.h"

namespace raddle::vulkan {
namespace {

// Our declarations of Vulkan's structures have the layouts of the caller's, but are other types.
namespace own = runtime::vulkan;
using interop::refuse;

/// Kernels move this many bytes at once where an offset allows it, so a buffer must start at a multiple.
constexpr std::uint64_t widest_access = 16;

own::Api open_adapter(const char* operation, const Adapter& adapter) {
  if (adapter.get_instance_proc_addr == nullptr || adapter.instance == nullptr ||
      adapter.physical_device == nullptr) {
    fail<ValueError>("{}: the adapter needs get_instance_proc_addr, an instance and a physical device.",
                     operation);
  }
  const own::Api api(adapter.get_instance_proc_addr, adapter.instance);
  if (api.vkGetPhysicalDeviceFeatures2 == nullptr) {
    refuse(Refusal::missing_features, "{}: the instance is for Vulkan 1.0. Set its apiVersion to 1.2.",
           operation);
  }
  if (const std::string fault = own::why_unusable(api, adapter.physical_device); !fault.empty()) {
    refuse(Refusal::missing_features, "{}: {}", operation, fault);
  }
  return api;
}

own::Session& session_of(const char* operation, Device renderer) {
  auto* backend = dynamic_cast<own::VulkanBackend*>(&runtime::Backend::of(renderer));
  if (backend == nullptr || !backend->is_adopted()) {
    refuse(Refusal::other_device,
           "{}: {} is not a renderer's device. Give the one that vulkan::adopt returned.", operation,
           renderer.name());
  }
  return backend->session();
}

interop::Renderer rules_of(Device renderer, const own::Session& session) {
  session.context.require_working();
  const auto& limits = session.context.card.limits;
  return {renderer, static_cast<std::int64_t>(limits.minStorageBufferOffsetAlignment),
          limits.maxStorageBufferRange};
}

void submit(Device renderer, const own::VkSubmitInfo& work, const std::vector<Lease>& leases,
            VkFence_T* fence) {
  own::Session& session = session_of("submit_read", renderer);
  for (const Lease& lease : leases) {
    if (lease.device() == renderer) continue;
    refuse(Refusal::other_device, "submit_read: a lease is on {}, but the renderer is on {}.",
           lease.device().name(), renderer.name());
  }
  const std::vector<raddle::Lease> pinned(leases.begin(), leases.end());
  interop::pin(pinned, session.markers.at(session.queue.submit_foreign(work, fence)));
}

}  // namespace

struct Requirements::State {
  own::Features features;
  own::FeatureRequest request;
};

std::vector<std::string> Requirements::required() const { return own::Features::required().names(); }
std::vector<std::string> Requirements::features() const { return state_->features.names(); }

void Requirements::add_to(VkDeviceCreateInfo& create_info) {
  state_->request.add(state_->features, reinterpret_cast<own::VkDeviceCreateInfo&>(create_info));
}

Requirements requirements(const Adapter& adapter) {
  auto state = std::make_shared<Requirements::State>();
  state->features = own::Features::offered(open_adapter("requirements", adapter), adapter.physical_device);
  return Requirements(std::move(state));
}

Device adopt(const Handles& handles) {
  const own::Api api = open_adapter("adopt", handles.adapter);
  if (handles.device == nullptr || handles.create_info == nullptr || handles.queue == nullptr) {
    fail<ValueError>("adopt: the handles need a device, its create_info and a queue.");
  }
  const own::Features features =
      own::Features::enabled(*reinterpret_cast<const own::VkDeviceCreateInfo*>(handles.create_info));
  if (const std::string missing = features.missing(); !missing.empty()) {
    refuse(Refusal::missing_features,
           "adopt: the device was made without {}. Pass its VkDeviceCreateInfo to "
           "requirements(adapter).add_to first.",
           missing);
  }
  auto backend = std::make_unique<own::VulkanBackend>(
      api, 0, own::inspect_card(api, handles.adapter.physical_device, features, handles.queue_family),
      own::DeviceHandles{handles.device, handles.queue, true, handles.queue_mutex});
  backend->session();
  return runtime::register_adopted(std::move(backend));
}

void release(Device renderer) {
  own::Session& session = session_of("release", renderer);
  session.queue.finish_quietly();
  // This lets go of the pinned tensors, while their owners can still destroy buffers.
  Stream::current(renderer).flush();
  session.release();
}

VkBuffer_T* Lease::buffer() const { return own::Region::of(interop::binding_of(*this)).buffer; }

std::uint64_t Lease::offset() const {
  const runtime::Binding place = interop::binding_of(*this);
  return own::Region::of(place).offset + place.offset;
}

Lease export_tensor(Device renderer, const Tensor& tensor, const Shape& expected_shape,
                    const ExportOptions& options) {
  own::Session& session = session_of("export_tensor", renderer);
  Lease lease(interop::export_tensor(rules_of(renderer, session), tensor, expected_shape, options));
  session.queue.submit();
  return lease;
}

Lease export_tensor(Device, const quant::QuantizedTensor&, const Shape&, const ExportOptions&) {
  interop::refuse_quantized();
}

void submit_read(Device renderer, const VkSubmitInfo& work, const std::vector<Lease>& leases,
                 VkFence_T* fence) {
  submit(renderer, reinterpret_cast<const own::VkSubmitInfo&>(work), leases, fence);
}

void submit_read(Device renderer, const std::vector<VkCommandBuffer_T*>& commands,
                 const std::vector<Lease>& leases, VkFence_T* fence) {
  submit(
      renderer,
      {.commandBufferCount = static_cast<std::uint32_t>(commands.size()), .pCommandBuffers = commands.data()},
      leases, fence);
}

Tensor wrap_buffer(Device renderer, const Buffer& buffer, const Shape& shape, const WrapOptions& options) {
  constexpr auto needed = own::VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                          own::VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                          own::VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
  own::Session& session = session_of("wrap_buffer", renderer);
  const interop::Renderer rules = rules_of(renderer, session);
  if (buffer.handle == nullptr || buffer.size > std::numeric_limits<std::int64_t>::max()) {
    fail<ValueError>("wrap_buffer: the buffer needs a handle, and the size that it was created with.");
  }
  if ((buffer.usage & needed) != needed) {
    refuse(Refusal::no_storage_usage,
           "wrap_buffer: the buffer needs storage, device-address and transfer-source usage, and lacks the "
           "bits {:#x}. Add them where it is created.",
           needed & ~buffer.usage);
  }
  const auto size = static_cast<std::int64_t>(buffer.size);
  auto region =
      std::make_shared<own::Region>(own::Region{.buffer = buffer.handle,
                                                .size = size,
                                                .address = address_of(session.context, buffer.handle),
                                                .is_foreign = true});
  if (region->address % widest_access != 0) {
    refuse(Refusal::misaligned_offset,
           "wrap_buffer: the buffer's address is not a multiple of {}. Bind it to memory at such an offset.",
           widest_access);
  }
  return interop::wrap_buffer(
      rules, {region.get(), size, true, reinterpret_cast<std::uintptr_t>(buffer.handle), region}, shape,
      options);
}

}  // namespace raddle::vulkan
