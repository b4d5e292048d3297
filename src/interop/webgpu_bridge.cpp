#include <algorithm>
#include <map>

#include "core/fail.h"
#include "interop/lease.h"
#include "raddle/webgpu.h"
#include "runtime/webgpu/stream.h"
#include "runtime/webgpu/webgpu_backend.h"

namespace raddle::webgpu {
namespace {

using interop::refuse;
using runtime::webgpu::Adapter;
using runtime::webgpu::api;
using runtime::webgpu::Buffer;
using runtime::webgpu::Gpu;
using runtime::webgpu::Limits;
using runtime::webgpu::share;
using runtime::webgpu::WebGpuBackend;

struct Adoptions {
  std::mutex mutex;
  std::map<WGPUDeviceImpl*, Device> devices;
};

Adoptions& adoptions() {
  // Never destroyed: tensors may outlive the statics.
  static auto* instance = new Adoptions;
  return *instance;
}

WebGpuBackend& adopted_backend(const char* operation, Device renderer) {
  const std::lock_guard lock(adoptions().mutex);
  for (const auto& [handle, device] : adoptions().devices) {
    if (device == renderer) return static_cast<WebGpuBackend&>(runtime::Backend::of(device));
  }
  refuse(Refusal::other_device, "{}: {} is not a renderer's device. Pass the one that webgpu::adopt gave.",
         operation, renderer.name());
}

interop::Renderer rules_of(WebGpuBackend& backend) {
  const Limits& limits = backend.gpu().context.limits();
  return {backend.device(), limits.storage_alignment,
          static_cast<std::int64_t>(limits.storage_binding_bytes)};
}

/// Every kernel fits WebGPU's default limits, but a device may have been made with less.
void require_default_limits(WGPUDeviceImpl* device) {
  Limits has;
  api().get_device_limits(device, &has);
  std::string missing;
  const auto require = [&](const char* name, std::uint64_t value, std::uint64_t least) {
    if (value < least)
      missing += text("{}{} {} (it has {})", missing.empty() ? "" : ", ", name, least, value);
  };
  require("maxBindGroups", has.bind_groups, 1);
  require("maxBindingsPerBindGroup", has.bindings_per_group, 64);
  require("maxUniformBuffersPerShaderStage", has.uniform_buffers, 1);
  require("maxDynamicUniformBuffersPerPipelineLayout", has.dynamic_uniform_buffers, 1);
  require("maxUniformBufferBindingSize", has.uniform_binding_bytes, 16 << 10);
  require("maxStorageBuffersPerShaderStage", has.storage_buffers, 8);
  require("maxStorageBufferBindingSize", has.storage_binding_bytes, 128 << 20);
  require("maxBufferSize", has.buffer_bytes, 256 << 20);
  require("maxComputeWorkgroupStorageSize", has.shared_bytes, 16 << 10);
  require("maxComputeInvocationsPerWorkgroup", has.threads, 256);
  require("maxComputeWorkgroupSizeX", has.threads_by_axis[0], 256);
  require("maxComputeWorkgroupsPerDimension", has.groups_per_axis, 65535);
  if (!missing.empty())
    refuse(Refusal::missing_features, "adopt: the device's limits are too low. Request {}.", missing);
}

}  // namespace

Requirements requirements(WGPUAdapterImpl* adapter) {
  if (adapter == nullptr) fail<ValueError>("requirements: the adapter is null.");
  Requirements wanted;
  for (const runtime::webgpu::Feature feature : Adapter(share(adapter)).features())
    wanted.features.push_back(static_cast<std::uint32_t>(feature));
  return wanted;
}

Device adopt(const Handles& handles) {
  if (handles.instance == nullptr || handles.adapter == nullptr || handles.device == nullptr ||
      handles.queue == nullptr) {
    fail<ValueError>("adopt: a handle is null. Give the instance, the adapter, the device and the queue.");
  }
  const std::lock_guard lock(adoptions().mutex);
  if (const auto known = adoptions().devices.find(handles.device); known != adoptions().devices.end())
    return known->second;
  require_default_limits(handles.device);
  // A device has one queue and keeps its instance alive, so the backend needs neither handle.
  const Device device = runtime::register_adopted(
      std::make_unique<WebGpuBackend>(Adapter(share(handles.adapter)), share(handles.device)));
  adoptions().devices.emplace(handles.device, device);
  return device;
}

WGPUBufferImpl* Lease::buffer() const {
  return runtime::webgpu::buffer_of(interop::binding_of(*this)).handle.get();
}

std::uint64_t Lease::offset() const { return interop::binding_of(*this).offset; }

Lease export_tensor(Device renderer, const Tensor& tensor, const Shape& expected_shape,
                    const ExportOptions& options) {
  WebGpuBackend& backend = adopted_backend("export_tensor", renderer);
  const raddle::Lease lease = interop::export_tensor(rules_of(backend), tensor, expected_shape, options);
  submit(backend.gpu(), {});
  return Lease(lease);
}

Lease export_tensor(Device, const quant::QuantizedTensor&, const Shape&, const ExportOptions&) {
  interop::refuse_quantized();
}

void submit_read(Device renderer, const std::vector<WGPUCommandBufferImpl*>& commands,
                 const std::vector<Lease>& leases) {
  WebGpuBackend& backend = adopted_backend("submit_read", renderer);
  if (std::find(commands.begin(), commands.end(), nullptr) != commands.end())
    fail<ValueError>("submit_read: a command buffer is null.");
  for (const Lease& lease : leases) {
    if (lease.device() == renderer) continue;
    refuse(Refusal::other_device, "submit_read: a lease is from {}, but the renderer is on {}.",
           lease.device().name(), renderer.name());
  }
  const std::vector<raddle::Lease> pinned(leases.begin(), leases.end());
  interop::pin(pinned, submit(backend.gpu(), commands));
}

Tensor wrap_buffer(Device renderer, WGPUBufferImpl* buffer, const Shape& shape, const WrapOptions& options) {
  WebGpuBackend& backend = adopted_backend("wrap_buffer", renderer);
  if (buffer == nullptr) fail<ValueError>("wrap_buffer: the buffer is null.");
  const std::uint64_t size = api().get_buffer_size(buffer);
  if (size > static_cast<std::uint64_t>(backend.capabilities().max_buffer_bytes)) {
    refuse(Refusal::over_binding_limit,
           "wrap_buffer: the buffer has {} bytes, but kernels on {} reach only {}.", size, renderer.name(),
           backend.capabilities().max_buffer_bytes);
  }
  const auto whole_words = static_cast<std::int64_t>(size - size % runtime::webgpu::word_bytes);
  const std::shared_ptr<Buffer> wrapped(
      new Buffer{.handle = share(buffer), .size = whole_words, .is_foreign = true},
      [&backend](Buffer* memory) { backend.free(memory, memory->size); });
  const bool has_storage_usage = (api().get_buffer_usage(buffer) & runtime::webgpu::usage::storage) != 0;
  Tensor tensor = interop::wrap_buffer(rules_of(backend),
                                       {.memory = wrapped.get(),
                                        .size = whole_words,
                                        .has_storage_usage = has_storage_usage,
                                        .identity = reinterpret_cast<std::uintptr_t>(buffer),
                                        .owner = wrapped},
                                       shape, options);
  Gpu& gpu = backend.gpu();
  const std::lock_guard lock(gpu.mutex);
  if (const auto complaint = gpu.context.try_to_bind(buffer)) {
    refuse(Refusal::other_device, "wrap_buffer: the buffer is destroyed, or not one of {}: {}",
           renderer.name(), complaint->message);
  }
  return tensor;
}

}  // namespace raddle::webgpu
