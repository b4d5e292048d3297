// Compares the hand-written declarations with wgpu-native's own headers. Nothing here calls the library.

#include <gtest/gtest.h>

#if RADDLE_WITH_WEBGPU && __has_include(<wgpu.h>)

#include <wgpu.h>

#include "runtime/toolkit_types.h"
#include "runtime/webgpu/api.h"

namespace raddle::runtime::driver {
namespace {

using namespace webgpu;

RADDLE_STANDS_FOR(AdapterInfo, WGPUAdapterInfo);
RADDLE_STANDS_FOR(BindGroupDescriptor, WGPUBindGroupDescriptor);
RADDLE_STANDS_FOR(BufferDescriptor, WGPUBufferDescriptor);
RADDLE_STANDS_FOR(ComputePassDescriptor, WGPUComputePassDescriptor);
RADDLE_STANDS_FOR(ComputePipelineDescriptor, WGPUComputePipelineDescriptor);
RADDLE_STANDS_FOR(DeviceCallback, WGPURequestDeviceCallbackInfo);
RADDLE_STANDS_FOR(DeviceDescriptor, WGPUDeviceDescriptor);
RADDLE_STANDS_FOR(EncoderDescriptor, WGPUCommandEncoderDescriptor);
RADDLE_STANDS_FOR(EnumerateOptions, WGPUInstanceEnumerateAdapterOptions);
RADDLE_STANDS_FOR(ErrorFilter, WGPUErrorFilter);
RADDLE_STANDS_FOR(Feature, WGPUFeatureName);
RADDLE_STANDS_FOR(FinishDescriptor, WGPUCommandBufferDescriptor);
RADDLE_STANDS_FOR(Future, WGPUFuture);
RADDLE_STANDS_FOR(InstanceDescriptor, WGPUInstanceDescriptor);
RADDLE_STANDS_FOR(Limits, WGPULimits);
RADDLE_STANDS_FOR(ListDescriptor<BindGroupLayoutHandle>, WGPUPipelineLayoutDescriptor);
RADDLE_STANDS_FOR(ListDescriptor<LayoutEntry>, WGPUBindGroupLayoutDescriptor);
RADDLE_STANDS_FOR(MapCallback, WGPUBufferMapCallbackInfo);
RADDLE_STANDS_FOR(QuerySetDescriptor, WGPUQuerySetDescriptor);
RADDLE_STANDS_FOR(ScopeCallback, WGPUPopErrorScopeCallbackInfo);
RADDLE_STANDS_FOR(ShaderDescriptor, WGPUShaderModuleDescriptor);
RADDLE_STANDS_FOR(Status, WGPUStatus);
RADDLE_STANDS_FOR(WorkCallback, WGPUQueueWorkDoneCallbackInfo);
RADDLE_STANDS_FOR(BindGroupEntry, WGPUBindGroupEntry);
RADDLE_STANDS_FOR(InstanceExtras, WGPUInstanceExtras);
RADDLE_STANDS_FOR(LayoutEntry, WGPUBindGroupLayoutEntry);
RADDLE_STANDS_FOR(LostCallback, WGPUDeviceLostCallbackInfo);
RADDLE_STANDS_FOR(StringView, WGPUStringView);
RADDLE_STANDS_FOR(TimestampWrites, WGPUComputePassTimestampWrites);
RADDLE_STANDS_FOR(UncapturedErrorCallback, WGPUUncapturedErrorCallbackInfo);
RADDLE_STANDS_FOR(WgslSource, WGPUShaderSourceWGSL);

TEST(WebGpuAbi, FunctionsHaveTheHeadersSignatures) {
#define RADDLE_COMPARE(member, symbol, signature) \
  EXPECT_TRUE((std::is_same_v<ToolkitType<signature>, decltype(symbol)>)) << #symbol;
  RADDLE_WEBGPU_FUNCTIONS(RADDLE_COMPARE)
#undef RADDLE_COMPARE
}

TEST(WebGpuAbi, ConstantsHaveTheHeadersValues) {
#define RADDLE_COMPARE(ours, theirs) \
  EXPECT_EQ(static_cast<std::uint64_t>(ours), static_cast<std::uint64_t>(theirs))
  RADDLE_COMPARE(AdapterType::discrete, WGPUAdapterType_DiscreteGPU);
  RADDLE_COMPARE(AdapterType::integrated, WGPUAdapterType_IntegratedGPU);
  RADDLE_COMPARE(AdapterType::cpu, WGPUAdapterType_CPU);
  RADDLE_COMPARE(BackendType::vulkan, WGPUBackendType_Vulkan);
  RADDLE_COMPARE(BindingType::uniform, WGPUBufferBindingType_Uniform);
  RADDLE_COMPARE(BindingType::storage, WGPUBufferBindingType_Storage);
  RADDLE_COMPARE(BindingType::read_only_storage, WGPUBufferBindingType_ReadOnlyStorage);
  RADDLE_COMPARE(CallbackMode::spontaneous, WGPUCallbackMode_AllowSpontaneous);
  RADDLE_COMPARE(ChainType::wgsl_source, WGPUSType_ShaderSourceWGSL);
  RADDLE_COMPARE(ChainType::instance_extras, WGPUSType_InstanceExtras);
  RADDLE_COMPARE(ErrorFilter::validation, WGPUErrorFilter_Validation);
  RADDLE_COMPARE(ErrorFilter::out_of_memory, WGPUErrorFilter_OutOfMemory);
  RADDLE_COMPARE(ErrorType::none, WGPUErrorType_NoError);
  RADDLE_COMPARE(ErrorType::validation, WGPUErrorType_Validation);
  RADDLE_COMPARE(ErrorType::out_of_memory, WGPUErrorType_OutOfMemory);
  RADDLE_COMPARE(Feature::timestamps, WGPUFeatureName_TimestampQuery);
  RADDLE_COMPARE(Feature::float16, WGPUFeatureName_ShaderF16);
  RADDLE_COMPARE(Feature::subgroups, WGPUNativeFeature_Subgroup);
  RADDLE_COMPARE(QueryType::timestamp, WGPUQueryType_Timestamp);
  RADDLE_COMPARE(Status::success, WGPUMapAsyncStatus_Success);
  RADDLE_COMPARE(Status::success, WGPUQueueWorkDoneStatus_Success);
  RADDLE_COMPARE(Status::success, WGPURequestDeviceStatus_Success);
  RADDLE_COMPARE(usage::map_read, WGPUBufferUsage_MapRead);
  RADDLE_COMPARE(usage::copy_source, WGPUBufferUsage_CopySrc);
  RADDLE_COMPARE(usage::copy_destination, WGPUBufferUsage_CopyDst);
  RADDLE_COMPARE(usage::index, WGPUBufferUsage_Index);
  RADDLE_COMPARE(usage::vertex, WGPUBufferUsage_Vertex);
  RADDLE_COMPARE(usage::uniform, WGPUBufferUsage_Uniform);
  RADDLE_COMPARE(usage::storage, WGPUBufferUsage_Storage);
  RADDLE_COMPARE(usage::query_resolve, WGPUBufferUsage_QueryResolve);
  RADDLE_COMPARE(map_for_reading, WGPUMapMode_Read);
  RADDLE_COMPARE(compute_stage, WGPUShaderStage_Compute);
  RADDLE_COMPARE(primary_backends, WGPUInstanceBackend_Primary);
  RADDLE_COMPARE(discard_labels, WGPUInstanceFlag_DiscardHalLabels);
  RADDLE_COMPARE(no_query, WGPU_QUERY_SET_INDEX_UNDEFINED);
  RADDLE_COMPARE(StringView().length, WGPU_STRLEN);
#undef RADDLE_COMPARE
}

TEST(WebGpuAbi, StructuresHaveTheHeadersLayout) {
#define RADDLE_COMPARE(type, ours, theirs) \
  EXPECT_EQ(offsetof(type, ours), offsetof(ToolkitType<type>, theirs))
  RADDLE_COMPARE(AdapterInfo, vendor, vendor);
  RADDLE_COMPARE(AdapterInfo, device, device);
  RADDLE_COMPARE(AdapterInfo, description, description);
  RADDLE_COMPARE(AdapterInfo, backend, backendType);
  RADDLE_COMPARE(AdapterInfo, type, adapterType);
  RADDLE_COMPARE(AdapterInfo, vendor_id, vendorID);
  RADDLE_COMPARE(BindGroupDescriptor, layout, layout);
  RADDLE_COMPARE(BindGroupDescriptor, entries, entries);
  RADDLE_COMPARE(BindGroupEntry, binding, binding);
  RADDLE_COMPARE(BindGroupEntry, buffer, buffer);
  RADDLE_COMPARE(BindGroupEntry, offset, offset);
  RADDLE_COMPARE(BindGroupEntry, size, size);
  RADDLE_COMPARE(BufferDescriptor, usage, usage);
  RADDLE_COMPARE(BufferDescriptor, size, size);
  RADDLE_COMPARE(ComputePassDescriptor, timestamps, timestampWrites);
  RADDLE_COMPARE(ComputePipelineDescriptor, layout, layout);
  RADDLE_COMPARE(ComputePipelineDescriptor, module, compute.module);
  RADDLE_COMPARE(ComputePipelineDescriptor, entry_point, compute.entryPoint);
  RADDLE_COMPARE(DeviceDescriptor, features, requiredFeatures);
  RADDLE_COMPARE(DeviceDescriptor, limits, requiredLimits);
  RADDLE_COMPARE(DeviceDescriptor, lost.function, deviceLostCallbackInfo.callback);
  RADDLE_COMPARE(DeviceDescriptor, uncaptured.function, uncapturedErrorCallbackInfo.callback);
  RADDLE_COMPARE(InstanceExtras, backends, backends);
  RADDLE_COMPARE(InstanceExtras, flags, flags);
  RADDLE_COMPARE(LayoutEntry, stages, visibility);
  RADDLE_COMPARE(LayoutEntry, type, buffer.type);
  RADDLE_COMPARE(LayoutEntry, has_dynamic_offset, buffer.hasDynamicOffset);
  RADDLE_COMPARE(Limits, bind_groups, maxBindGroups);
  RADDLE_COMPARE(Limits, bindings_per_group, maxBindingsPerBindGroup);
  RADDLE_COMPARE(Limits, dynamic_uniform_buffers, maxDynamicUniformBuffersPerPipelineLayout);
  RADDLE_COMPARE(Limits, storage_buffers, maxStorageBuffersPerShaderStage);
  RADDLE_COMPARE(Limits, uniform_buffers, maxUniformBuffersPerShaderStage);
  RADDLE_COMPARE(Limits, uniform_binding_bytes, maxUniformBufferBindingSize);
  RADDLE_COMPARE(Limits, storage_binding_bytes, maxStorageBufferBindingSize);
  RADDLE_COMPARE(Limits, uniform_alignment, minUniformBufferOffsetAlignment);
  RADDLE_COMPARE(Limits, storage_alignment, minStorageBufferOffsetAlignment);
  RADDLE_COMPARE(Limits, buffer_bytes, maxBufferSize);
  RADDLE_COMPARE(Limits, shared_bytes, maxComputeWorkgroupStorageSize);
  RADDLE_COMPARE(Limits, threads, maxComputeInvocationsPerWorkgroup);
  RADDLE_COMPARE(Limits, threads_by_axis, maxComputeWorkgroupSizeX);
  RADDLE_COMPARE(Limits, groups_per_axis, maxComputeWorkgroupsPerDimension);
  RADDLE_COMPARE(ListDescriptor<LayoutEntry>, items, entries);
  RADDLE_COMPARE(MapCallback, function, callback);
  RADDLE_COMPARE(MapCallback, first, userdata1);
  RADDLE_COMPARE(QuerySetDescriptor, count, count);
  RADDLE_COMPARE(TimestampWrites, at_end, endOfPassWriteIndex);
  RADDLE_COMPARE(WgslSource, code, code);
#undef RADDLE_COMPARE
}

}  // namespace
}  // namespace raddle::runtime::driver

#elif RADDLE_WITH_WEBGPU

TEST(WebGpuAbi, MatchesTheHeaders) { GTEST_SKIP() << "wgpu.h was not found."; }

#endif
