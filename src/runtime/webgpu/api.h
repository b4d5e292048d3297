#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <type_traits>

#include "runtime/shared_library.h"

// The part of wgpu-native 27's webgpu.h and wgpu.h that Raddle calls. A test compares it with those headers.

// X(object), for each kind of handle. They have webgpu.h's own names, so a renderer's handles need no cast.
// clang-format off
#define RADDLE_WEBGPU_OBJECTS(X)                                                                     \
  X(Adapter) X(BindGroup) X(BindGroupLayout) X(Buffer) X(CommandBuffer) X(CommandEncoder)            \
  X(ComputePassEncoder) X(ComputePipeline) X(Device) X(Instance) X(PipelineLayout) X(QuerySet)       \
  X(Queue) X(ShaderModule)
// clang-format on

#define RADDLE_WEBGPU_DECLARE(object) struct WGPU##object##Impl;
RADDLE_WEBGPU_OBJECTS(RADDLE_WEBGPU_DECLARE)
#undef RADDLE_WEBGPU_DECLARE

namespace raddle::runtime::webgpu {

#define RADDLE_WEBGPU_ALIAS(object) using object##Handle = WGPU##object##Impl*;
RADDLE_WEBGPU_OBJECTS(RADDLE_WEBGPU_ALIAS)
#undef RADDLE_WEBGPU_ALIAS

using Bool = std::uint32_t;
using Flags = std::uint64_t;

enum class AdapterType : std::uint32_t { discrete = 1, integrated = 2, cpu = 3 };
enum class BackendType : std::uint32_t { vulkan = 6 };
enum class BindingType : std::uint32_t { uniform = 2, storage = 3, read_only_storage = 4 };
enum class CallbackMode : std::uint32_t { spontaneous = 3 };
enum class ChainType : std::uint32_t { wgsl_source = 2, instance_extras = 0x30006 };
enum class ErrorFilter : std::uint32_t { validation = 1, out_of_memory = 2 };
enum class ErrorType : std::uint32_t { none = 1, validation = 2, out_of_memory = 3 };
enum class Feature : std::uint32_t { timestamps = 3, float16 = 10, subgroups = 0x30021 };
enum class QueryType : std::uint32_t { timestamp = 2 };
/// Each call has an enumeration of its own for this, and they all agree on success.
enum class Status : std::uint32_t { success = 1 };

namespace usage {
inline constexpr Flags map_read = 0x1;
inline constexpr Flags copy_source = 0x4;
inline constexpr Flags copy_destination = 0x8;
inline constexpr Flags index = 0x10;
inline constexpr Flags vertex = 0x20;
inline constexpr Flags uniform = 0x40;
inline constexpr Flags storage = 0x80;
inline constexpr Flags query_resolve = 0x200;
}  // namespace usage

inline constexpr Flags map_for_reading = 1;
inline constexpr Flags compute_stage = 4;
/// Vulkan, Metal and Direct3D 12, but not OpenGL.
inline constexpr Flags primary_backends = 0x2d;
inline constexpr Flags discard_labels = 4;
inline constexpr std::uint32_t no_query = UINT32_MAX;

struct StringView {
  const char* data = nullptr;
  std::size_t length = SIZE_MAX;

  static StringView of(std::string_view text) { return {text.data(), text.size()}; }
  std::string_view view() const {
    if (data == nullptr) return {};
    return length == SIZE_MAX ? std::string_view(data) : std::string_view(data, length);
  }
};

struct Chain {
  const Chain* next = nullptr;
  ChainType type = {};
};

struct Future {
  std::uint64_t id;
};

template <typename... Results>
struct Callback {
  const Chain* next = nullptr;
  CallbackMode mode = CallbackMode::spontaneous;
  void (*function)(Results..., void* first, void* second) = nullptr;
  void* first = nullptr;
  void* second = nullptr;
};
using DeviceCallback = Callback<Status, DeviceHandle, StringView>;
using LostCallback = Callback<const DeviceHandle*, std::uint32_t, StringView>;
using MapCallback = Callback<Status, StringView>;
using ScopeCallback = Callback<Status, ErrorType, StringView>;
using WorkCallback = Callback<Status>;

struct UncapturedErrorCallback {
  const Chain* next = nullptr;
  void (*function)(const DeviceHandle*, ErrorType, StringView, void* first, void* second) = nullptr;
  void* first = nullptr;
  void* second = nullptr;
};

struct InstanceExtras {
  Chain chain = {.type = ChainType::instance_extras};
  Flags backends = 0;
  Flags flags = 0;
  std::array<std::uint64_t, 7> defaults = {};
};

struct InstanceDescriptor {
  const Chain* next = nullptr;
  std::array<std::uint64_t, 3> capabilities = {};
};

struct AdapterInfo {
  Chain* next = nullptr;
  StringView vendor;
  StringView architecture;
  StringView device;
  StringView description;
  BackendType backend = {};
  AdapterType type = {};
  std::uint32_t vendor_id = 0;
  std::uint32_t device_id = 0;
};

struct Limits {
  Chain* next = nullptr;
  std::array<std::uint32_t, 4> of_textures = {};
  std::uint32_t bind_groups = 0;
  std::uint32_t groups_and_vertex_buffers = 0;
  std::uint32_t bindings_per_group = 0;
  std::uint32_t dynamic_uniform_buffers = 0;
  std::array<std::uint32_t, 3> of_other_bindings = {};
  std::uint32_t storage_buffers = 0;
  std::uint32_t storage_textures = 0;
  std::uint32_t uniform_buffers = 0;
  std::uint64_t uniform_binding_bytes = 0;
  std::uint64_t storage_binding_bytes = 0;
  std::uint32_t uniform_alignment = 0;
  std::uint32_t storage_alignment = 0;
  std::uint32_t vertex_buffers = 0;
  std::uint64_t buffer_bytes = 0;
  std::array<std::uint32_t, 5> of_render_passes = {};
  std::uint32_t shared_bytes = 0;
  std::uint32_t threads = 0;
  std::array<std::uint32_t, 3> threads_by_axis = {};
  std::uint32_t groups_per_axis = 0;
};

/// How most descriptors start, and all that some have.
struct Labelled {
  const Chain* next = nullptr;
  StringView label = {};
};

struct DeviceDescriptor {
  Labelled head = {};
  std::size_t feature_count = 0;
  const Feature* features = nullptr;
  const Limits* limits = nullptr;
  Labelled queue = {};
  LostCallback lost = {};
  UncapturedErrorCallback uncaptured = {};
};

struct BufferDescriptor {
  Labelled head = {};
  Flags usage = 0;
  std::uint64_t size = 0;
  Bool is_mapped = 0;
};

struct WgslSource {
  Chain chain = {.type = ChainType::wgsl_source};
  StringView code = {};
};

struct LayoutEntry {
  const Chain* next = nullptr;
  std::uint32_t binding = 0;
  Flags stages = compute_stage;
  const Chain* buffer_next = nullptr;
  BindingType type = {};
  Bool has_dynamic_offset = 0;
  std::uint64_t least_bytes = 0;
  std::array<std::uint64_t, 8> samplers_and_textures = {};
};

/// The descriptor of a bind group's layout, or of a pipeline's.
template <typename Item>
struct ListDescriptor {
  Labelled head = {};
  std::size_t count = 0;
  const Item* items = nullptr;
};

struct ComputePipelineDescriptor {
  Labelled head = {};
  PipelineLayoutHandle layout = nullptr;
  const Chain* stage_next = nullptr;
  ShaderModuleHandle module = nullptr;
  StringView entry_point = {};
  std::size_t constant_count = 0;
  const void* constants = nullptr;
};

struct BindGroupEntry {
  const Chain* next = nullptr;
  std::uint32_t binding = 0;
  BufferHandle buffer = nullptr;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::array<void*, 2> sampler_and_texture = {};
};

struct BindGroupDescriptor {
  Labelled head = {};
  BindGroupLayoutHandle layout = nullptr;
  std::size_t entry_count = 0;
  const BindGroupEntry* entries = nullptr;
};

struct QuerySetDescriptor {
  Labelled head = {};
  QueryType type = QueryType::timestamp;
  std::uint32_t count = 0;
};

struct TimestampWrites {
  QuerySetHandle queries = nullptr;
  std::uint32_t at_start = no_query;
  std::uint32_t at_end = no_query;
};

struct ComputePassDescriptor {
  Labelled head = {};
  const TimestampWrites* timestamps = nullptr;
};

struct ShaderDescriptor : Labelled {};

// Raddle passes null for these.
struct EncoderDescriptor : Labelled {};
struct FinishDescriptor : Labelled {};
struct EnumerateOptions {
  const Chain* next;
  Flags backends;
};

// X(member, symbol, signature)
// clang-format off
#define RADDLE_WEBGPU_FUNCTIONS(X)                                                                              \
  X(create_instance, wgpuCreateInstance, InstanceHandle(const InstanceDescriptor*))                             \
  X(list_adapters, wgpuInstanceEnumerateAdapters,                                                               \
    std::size_t(InstanceHandle, const EnumerateOptions*, AdapterHandle*))                                       \
  X(get_adapter_info, wgpuAdapterGetInfo, Status(AdapterHandle, AdapterInfo*))                                  \
  X(free_adapter_info, wgpuAdapterInfoFreeMembers, void(AdapterInfo))                                           \
  X(get_adapter_limits, wgpuAdapterGetLimits, Status(AdapterHandle, Limits*))                                   \
  X(adapter_has, wgpuAdapterHasFeature, Bool(AdapterHandle, Feature))                                           \
  X(request_device, wgpuAdapterRequestDevice, Future(AdapterHandle, const DeviceDescriptor*, DeviceCallback))   \
  X(get_device_limits, wgpuDeviceGetLimits, Status(DeviceHandle, Limits*))                                      \
  X(device_has, wgpuDeviceHasFeature, Bool(DeviceHandle, Feature))                                              \
  X(get_queue, wgpuDeviceGetQueue, QueueHandle(DeviceHandle))                                                   \
  X(poll, wgpuDevicePoll, Bool(DeviceHandle, Bool, const std::uint64_t*))                                       \
  X(push_scope, wgpuDevicePushErrorScope, void(DeviceHandle, ErrorFilter))                                      \
  X(pop_scope, wgpuDevicePopErrorScope, Future(DeviceHandle, ScopeCallback))                                    \
  X(create_buffer, wgpuDeviceCreateBuffer, BufferHandle(DeviceHandle, const BufferDescriptor*))                 \
  X(create_shader, wgpuDeviceCreateShaderModule, ShaderModuleHandle(DeviceHandle, const ShaderDescriptor*))     \
  X(create_group_layout, wgpuDeviceCreateBindGroupLayout,                                                       \
    BindGroupLayoutHandle(DeviceHandle, const ListDescriptor<LayoutEntry>*))                                    \
  X(create_pipeline_layout, wgpuDeviceCreatePipelineLayout,                                                     \
    PipelineLayoutHandle(DeviceHandle, const ListDescriptor<BindGroupLayoutHandle>*))                           \
  X(create_pipeline, wgpuDeviceCreateComputePipeline,                                                           \
    ComputePipelineHandle(DeviceHandle, const ComputePipelineDescriptor*))                                      \
  X(create_group, wgpuDeviceCreateBindGroup, BindGroupHandle(DeviceHandle, const BindGroupDescriptor*))         \
  X(create_queries, wgpuDeviceCreateQuerySet, QuerySetHandle(DeviceHandle, const QuerySetDescriptor*))          \
  X(create_encoder, wgpuDeviceCreateCommandEncoder,                                                             \
    CommandEncoderHandle(DeviceHandle, const EncoderDescriptor*))                                               \
  X(get_buffer_size, wgpuBufferGetSize, std::uint64_t(BufferHandle))                                            \
  X(get_buffer_usage, wgpuBufferGetUsage, Flags(BufferHandle))                                                  \
  X(map, wgpuBufferMapAsync, Future(BufferHandle, Flags, std::size_t, std::size_t, MapCallback))                \
  X(get_mapped, wgpuBufferGetConstMappedRange, const void*(BufferHandle, std::size_t, std::size_t))             \
  X(unmap, wgpuBufferUnmap, void(BufferHandle))                                                                 \
  X(begin_pass, wgpuCommandEncoderBeginComputePass,                                                             \
    ComputePassEncoderHandle(CommandEncoderHandle, const ComputePassDescriptor*))                               \
  X(copy, wgpuCommandEncoderCopyBufferToBuffer,                                                                 \
    void(CommandEncoderHandle, BufferHandle, std::uint64_t, BufferHandle, std::uint64_t, std::uint64_t))        \
  X(clear, wgpuCommandEncoderClearBuffer, void(CommandEncoderHandle, BufferHandle, std::uint64_t, std::uint64_t)) \
  X(resolve_queries, wgpuCommandEncoderResolveQuerySet,                                                         \
    void(CommandEncoderHandle, QuerySetHandle, std::uint32_t, std::uint32_t, BufferHandle, std::uint64_t))      \
  X(finish, wgpuCommandEncoderFinish, CommandBufferHandle(CommandEncoderHandle, const FinishDescriptor*))       \
  X(set_pipeline, wgpuComputePassEncoderSetPipeline, void(ComputePassEncoderHandle, ComputePipelineHandle))     \
  X(set_group, wgpuComputePassEncoderSetBindGroup,                                                              \
    void(ComputePassEncoderHandle, std::uint32_t, BindGroupHandle, std::size_t, const std::uint32_t*))          \
  X(dispatch, wgpuComputePassEncoderDispatchWorkgroups,                                                         \
    void(ComputePassEncoderHandle, std::uint32_t, std::uint32_t, std::uint32_t))                                \
  X(end_pass, wgpuComputePassEncoderEnd, void(ComputePassEncoderHandle))                                        \
  X(write, wgpuQueueWriteBuffer, void(QueueHandle, BufferHandle, std::uint64_t, const void*, std::size_t))      \
  X(submit, wgpuQueueSubmitForIndex, std::uint64_t(QueueHandle, std::size_t, const CommandBufferHandle*))       \
  X(when_done, wgpuQueueOnSubmittedWorkDone, Future(QueueHandle, WorkCallback))                                 \
  X(get_tick_nanoseconds, wgpuQueueGetTimestampPeriod, float(QueueHandle))
// clang-format on

struct Api {
#define RADDLE_WEBGPU_MEMBER(member, symbol, signature) std::add_pointer_t<signature> member = nullptr;
  RADDLE_WEBGPU_FUNCTIONS(RADDLE_WEBGPU_MEMBER)
#undef RADDLE_WEBGPU_MEMBER

  std::uint32_t version = 0;  ///< A byte for each of its four parts.
};

// These load the library on their first call, and throw DeviceError with the reason if they cannot.
const SharedLibrary& library();
const Api& api();

#define RADDLE_WEBGPU_COUNTING(object) \
  void add_reference(object##Handle);  \
  void release(object##Handle);
RADDLE_WEBGPU_OBJECTS(RADDLE_WEBGPU_COUNTING)
#undef RADDLE_WEBGPU_COUNTING

struct Release {
  void operator()(auto* handle) const { release(handle); }
};

/// One reference to an object.
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

template <typename Handle>
Owned<Handle> share(Handle handle) {
  add_reference(handle);
  return Owned<Handle>(handle);
}

}  // namespace raddle::runtime::webgpu
