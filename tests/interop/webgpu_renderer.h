#pragma once

// A headless renderer, written against the real webgpu.h as a user's would be.

#include <gtest/gtest.h>
#include <wgpu.h>

#include <cstring>
#include <string_view>
#include <vector>

#include "raddle/webgpu.h"
#include "runtime/webgpu/api.h"

/// The library's function of this name. The tests must start where it is absent, so they do not link to it.
#define WGPU(name) \
  reinterpret_cast<decltype(&wgpu##name)>(::raddle::runtime::webgpu::library().find("wgpu" #name))

namespace raddle {

class WebGpuRenderer {
 public:
  /// The side of its picture, whose rows are then as long as a copy demands.
  static constexpr int side = 64;

  /// `limit` may lower the adapter's limits.
  explicit WebGpuRenderer(void (*limit)(WGPULimits&) = nullptr) {
    const WGPUInstanceExtras extras{.chain = {.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras)},
                                    .backends = WGPUInstanceBackend_Primary,
                                    .flags = WGPUInstanceFlag_DiscardHalLabels};
    const WGPUInstanceDescriptor instance{.nextInChain = &extras.chain};
    handles.instance = WGPU(CreateInstance)(&instance);
    WGPU(InstanceRequestAdapter)
    (handles.instance, nullptr, {.callback = keep, .userdata1 = &handles.adapter});

    const std::vector<std::uint32_t> features = webgpu::requirements(handles.adapter).features;
    WGPULimits limits = {};
    WGPU(AdapterGetLimits)(handles.adapter, &limits);
    if (limit != nullptr) limit(limits);
    const auto complain = [](const WGPUDevice*, WGPUErrorType, WGPUStringView message, void*, void*) {
      ADD_FAILURE() << "the renderer heard: " << std::string_view(message.data, message.length);
    };
    const WGPUDeviceDescriptor device{
        .requiredFeatureCount = features.size(),
        .requiredFeatures = reinterpret_cast<const WGPUFeatureName*>(features.data()),
        .requiredLimits = &limits,
        .uncapturedErrorCallbackInfo = {.callback = complain}};
    WGPU(AdapterRequestDevice)(handles.adapter, &device, {.callback = keep, .userdata1 = &handles.device});
    handles.queue = WGPU(DeviceGetQueue)(handles.device);
  }
  WebGpuRenderer(const WebGpuRenderer&) = delete;
  WebGpuRenderer& operator=(const WebGpuRenderer&) = delete;

  ~WebGpuRenderer() {
    for (WGPUBuffer buffer : buffers_) WGPU(BufferRelease)(buffer);
    if (pipeline_ != nullptr) {
      WGPU(BindGroupLayoutRelease)(layout_);
      WGPU(RenderPipelineRelease)(pipeline_);
      WGPU(TextureViewRelease)(view_);
      WGPU(TextureRelease)(picture_);
    }
    WGPU(QueueRelease)(handles.queue);
    WGPU(DeviceRelease)(handles.device);
    WGPU(AdapterRelease)(handles.adapter);
    WGPU(InstanceRelease)(handles.instance);
  }

  WGPUBuffer create_buffer(std::uint64_t bytes, WGPUBufferUsage usage, bool mapped = false) {
    const WGPUBufferDescriptor descriptor{.usage = usage, .size = bytes, .mappedAtCreation = mapped};
    return buffers_.emplace_back(WGPU(DeviceCreateBuffer)(handles.device, &descriptor));
  }

  /// Commands that paint each pixel with its element of `values`, as a level of red from 0 to 255.
  /// More `layers` only take longer.
  WGPUCommandBuffer draw(const WGPUBindGroupEntry& values, std::uint32_t layers = 1) {
    if (pipeline_ == nullptr) create_pipeline();
    const WGPUBindGroupDescriptor binding{.layout = layout_, .entryCount = 1, .entries = &values};
    WGPUBindGroup group = WGPU(DeviceCreateBindGroup)(handles.device, &binding);
    const WGPURenderPassColorAttachment target{.view = view_,
                                               .depthSlice = WGPU_DEPTH_SLICE_UNDEFINED,
                                               .loadOp = WGPULoadOp_Clear,
                                               .storeOp = WGPUStoreOp_Store};
    const WGPURenderPassDescriptor descriptor{.colorAttachmentCount = 1, .colorAttachments = &target};
    WGPUCommandEncoder encoder = WGPU(DeviceCreateCommandEncoder)(handles.device, nullptr);
    WGPURenderPassEncoder pass = WGPU(CommandEncoderBeginRenderPass)(encoder, &descriptor);
    WGPU(RenderPassEncoderSetPipeline)(pass, pipeline_);
    WGPU(RenderPassEncoderSetBindGroup)(pass, 0, group, 0, nullptr);
    WGPU(RenderPassEncoderDraw)(pass, 3, layers, 0, 0);
    WGPU(RenderPassEncoderEnd)(pass);
    WGPU(RenderPassEncoderRelease)(pass);
    WGPU(BindGroupRelease)(group);
    return finish(encoder);
  }

  /// Submits and releases them, with no word to Raddle.
  void submit(WGPUCommandBuffer commands) const {
    WGPU(QueueSubmit)(handles.queue, 1, &commands);
    WGPU(CommandBufferRelease)(commands);
  }

  bool is_idle() const { return WGPU(DevicePoll)(handles.device, 0, nullptr) != 0; }

  /// Each pixel's red.
  std::vector<int> pixels() {
    constexpr std::uint32_t row_bytes = 4 * side;
    constexpr std::size_t bytes = std::size_t{row_bytes} * side;
    WGPUBuffer readback = create_buffer(bytes, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst);
    const WGPUTexelCopyTextureInfo from{.texture = picture_, .aspect = WGPUTextureAspect_All};
    const WGPUTexelCopyBufferInfo to{.layout = {.bytesPerRow = row_bytes, .rowsPerImage = side},
                                     .buffer = readback};
    const WGPUExtent3D extent{side, side, 1};
    WGPUCommandEncoder encoder = WGPU(DeviceCreateCommandEncoder)(handles.device, nullptr);
    WGPU(CommandEncoderCopyTextureToBuffer)(encoder, &from, &to, &extent);
    submit(finish(encoder));
    WGPU(BufferMapAsync)
    (readback, WGPUMapMode_Read, 0, bytes,
     {.callback = [](WGPUMapAsyncStatus, WGPUStringView, void*, void*) {}});
    WGPU(DevicePoll)(handles.device, 1, nullptr);
    const auto* data = static_cast<const std::uint8_t*>(WGPU(BufferGetConstMappedRange)(readback, 0, bytes));
    std::vector<int> reds;
    for (std::size_t i = 0; i < bytes; i += 4) reds.push_back(data[i]);
    return reds;
  }

  /// How many objects of the kinds that frames make are alive.
  std::size_t live_objects() const {
    WGPUGlobalReport report = {};
    WGPU(GenerateReport)(handles.instance, &report);
    const WGPUHubReport& hub = report.hub;
    return hub.buffers.numAllocated + hub.bindGroups.numAllocated + hub.commandBuffers.numAllocated +
           hub.computePipelines.numAllocated;
  }

  webgpu::Handles handles;

 private:
  template <typename Status, typename Handle>
  static void keep(Status /*status*/, Handle handle, WGPUStringView /*message*/, void* into,
                   void* /*unused*/) {
    *static_cast<Handle*>(into) = handle;
  }

  static WGPUCommandBuffer finish(WGPUCommandEncoder encoder) {
    WGPUCommandBuffer commands = WGPU(CommandEncoderFinish)(encoder, nullptr);
    WGPU(CommandEncoderRelease)(encoder);
    return commands;
  }

  void create_pipeline() {
    constexpr const char* source = R"(
      @group(0) @binding(0) var<storage, read> values: array<f32>;
      @vertex fn corner(@builtin(vertex_index) i: u32) -> @builtin(position) vec4<f32> {
        return vec4(f32(i & 1u) * 4 - 1, f32(i >> 1u) * 4 - 1, 0, 1);
      }
      @fragment fn paint(@builtin(position) at: vec4<f32>) -> @location(0) vec4<f32> {
        return vec4(values[u32(at.y) * 64 + u32(at.x)] / 255, 0, 0, 1);
      })";
    const WGPUShaderSourceWGSL code{.chain = {.sType = WGPUSType_ShaderSourceWGSL},
                                    .code = {source, WGPU_STRLEN}};
    const WGPUShaderModuleDescriptor module{.nextInChain = &code.chain};
    WGPUShaderModule shader = WGPU(DeviceCreateShaderModule)(handles.device, &module);
    const WGPUColorTargetState target{.format = WGPUTextureFormat_RGBA8Unorm,
                                      .writeMask = WGPUColorWriteMask_All};
    const WGPUFragmentState fragment{
        .module = shader, .entryPoint = {"paint", WGPU_STRLEN}, .targetCount = 1, .targets = &target};
    const WGPURenderPipelineDescriptor pipeline{
        .vertex = {.module = shader, .entryPoint = {"corner", WGPU_STRLEN}},
        .primitive = {.topology = WGPUPrimitiveTopology_TriangleList},
        .multisample = {.count = 1, .mask = ~0U},
        .fragment = &fragment};
    pipeline_ = WGPU(DeviceCreateRenderPipeline)(handles.device, &pipeline);
    layout_ = WGPU(RenderPipelineGetBindGroupLayout)(pipeline_, 0);
    WGPU(ShaderModuleRelease)(shader);

    const WGPUTextureDescriptor picture{.usage = WGPUTextureUsage_RenderAttachment | WGPUTextureUsage_CopySrc,
                                        .dimension = WGPUTextureDimension_2D,
                                        .size = {side, side, 1},
                                        .format = target.format,
                                        .mipLevelCount = 1,
                                        .sampleCount = 1};
    picture_ = WGPU(DeviceCreateTexture)(handles.device, &picture);
    view_ = WGPU(TextureCreateView)(picture_, nullptr);
  }

  std::vector<WGPUBuffer> buffers_;
  WGPURenderPipeline pipeline_ = nullptr;
  WGPUBindGroupLayout layout_ = nullptr;
  WGPUTexture picture_ = nullptr;
  WGPUTextureView view_ = nullptr;
};

}  // namespace raddle
