#include <gmock/gmock.h>

#if RADDLE_WITH_WEBGPU && __has_include(<wgpu.h>)

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <numeric>
#include <optional>

#include "fusion/engine_testing.h"
#include "interop/webgpu_renderer.h"

namespace raddle {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr int side = WebGpuRenderer::side;
constexpr WGPUBufferUsage storage = WGPUBufferUsage_Storage;

auto refuses(Refusal refusal) {
  return testing::Throws<BridgeError>(testing::Property(&BridgeError::refusal, refusal));
}

std::vector<int> expected_pixels(int frame) {
  std::vector<int> reds(std::size_t{side} * side);
  for (int i = 0; i < side * side; ++i) reds[i] = (i * 7 + frame) % 251;
  return reds;
}

std::int64_t heap_bytes() {
#ifdef __GLIBC__
  return static_cast<std::int64_t>(mallinfo2().uordblks);
#else
  return 0;
#endif
}

class WebGpuBridge : public EngineTest {
 protected:
  void SetUp() override {
    try {
      Device("webgpu").name();
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
    // An adopted device lives as long as the process, so the tests share one.
    static auto* shared = new WebGpuRenderer([](WGPULimits& limits) {
      limits.maxStorageBufferBindingSize = 128 << 20;
      limits.minStorageBufferOffsetAlignment = 256;
    });
    renderer = shared;
    device = webgpu::adopt(renderer->handles);
  }

  Tensor picture(int frame) const {
    return reshape(astype((arange(0, side * side, 1, int32, device) * 7 + frame) % 251, float32), shape);
  }

  /// Overwrites whatever blocks of a picture's size the allocator has free.
  void churn(int blocks) const {
    std::vector<Tensor> noise;
    for (int i = 0; i < blocks; ++i) eval(noise.emplace_back(full(shape, 255, float32, device) + 0));
  }

  void draw(const webgpu::Lease& lease, std::uint32_t layers = 1) const {
    WGPUCommandBuffer commands = renderer->draw(lease.binding(0), layers);
    webgpu::submit_read(device, {commands}, {lease});
    WGPU(CommandBufferRelease)(commands);
  }

  const Shape shape = {side, side};
  WebGpuRenderer* renderer = nullptr;
  Device device = Device::cpu();
};

TEST_F(WebGpuBridge, AdoptsTheRenderersDeviceOnce) {
  EXPECT_THAT(device.name(), testing::StartsWith("webgpu:adopted-"));
  EXPECT_EQ(webgpu::adopt(renderer->handles), device);
  EXPECT_EQ(device.info().max_binding_bytes, 128 << 20) << "the device's limit, not the adapter's";
  EXPECT_EQ(sum(ones({3}, float32, Device::cpu()).to_device(device)).item<float>(), 3);
  EXPECT_THROW(webgpu::adopt({}), ValueError);
  EXPECT_THROW(webgpu::requirements(nullptr), ValueError);
}

TEST_F(WebGpuBridge, NamesEachLimitThatIsTooLow) {
  const WebGpuRenderer modest([](WGPULimits& limits) {
    limits.maxStorageBuffersPerShaderStage = 4;
    limits.maxComputeInvocationsPerWorkgroup = 128;
  });
  const auto adopt = [&] { webgpu::adopt(modest.handles); };
  EXPECT_THAT(adopt, refuses(Refusal::missing_features));
  EXPECT_THAT(adopt, ThrowsMessage<BridgeError>(HasSubstr("maxStorageBuffersPerShaderStage 8 (it has 4), "
                                                          "maxComputeInvocationsPerWorkgroup 256")));
}

TEST_F(WebGpuBridge, DrawsATensorWithNoCopyWhileTheAllocatorIsChurned) {
  const std::int64_t copied = stats().bytes_copied;
  for (int frame = 0; frame < 4; ++frame) {
    std::optional lease = webgpu::export_tensor(device, picture(frame), shape);
    EXPECT_EQ(lease->shape(), shape);
    EXPECT_EQ(lease->size(), 4U * side * side);
    churn(8);
    draw(*lease);
    lease.reset();
    churn(8);
    if (frame % 2 == 1) trim();
    EXPECT_EQ(renderer->pixels(), expected_pixels(frame));
  }
  EXPECT_EQ(stats().bytes_copied, copied);
  picture(0).to_vector<float>();
  EXPECT_EQ(stats().bytes_copied, copied + 4 * side * side) << "the counter does count";
}

TEST_F(WebGpuBridge, TheRendererMaySubmitForItselfWhileItHoldsTheLease) {
  // The second picture starts in the middle of its buffer.
  const Tensor both = concat({picture(1), picture(2)}, 0);
  const webgpu::Lease lease = webgpu::export_tensor(device, slice(both, {Slice{side}}), shape);
  EXPECT_EQ(lease.offset(), lease.size());
  renderer->submit(renderer->draw(lease.binding(0)));
  EXPECT_EQ(renderer->pixels(), expected_pixels(2));
}

TEST_F(WebGpuBridge, AWriteToTheTensorDoesNotReachTheRenderer) {
  Tensor x = picture(3);
  const webgpu::Lease lease = webgpu::export_tensor(device, x, shape);
  x += 1;
  EXPECT_EQ(min(x).item<float>(), 1);
  draw(lease);
  EXPECT_EQ(renderer->pixels(), expected_pixels(3));
}

TEST_F(WebGpuBridge, SubmitReadPinsTheAllocationUntilTheFrameHasFinished) {
  const std::int64_t before = stats().bytes_in_use;
  draw(webgpu::export_tensor(device, picture(5), shape), 2000);
  Stream::current(device).flush();
  EXPECT_TRUE(stats().bytes_in_use > before || renderer->is_idle());
  EXPECT_EQ(renderer->pixels(), expected_pixels(5));
  synchronize();
  EXPECT_EQ(stats().bytes_in_use, before);
}

TEST_F(WebGpuBridge, MemoryIsFlatOverTenThousandFrames) {
  const Tensor first = picture(0);
  eval(first);
  const auto play = [&](int frames) {
    reset_peak_memory();
    for (int frame = 0; frame < frames; ++frame) draw(webgpu::export_tensor(device, first + 0, shape));
    synchronize();
    trim();
    return std::tuple(stats().bytes_in_use, renderer->live_objects(), heap_bytes());
  };
  // A driver's pools take thousands of frames to reach their size.
  const auto [bytes, objects, heap] = play(10'000);
  const auto [later_bytes, later_objects, later_heap] = play(10'000);
  EXPECT_EQ(later_bytes, bytes);
  EXPECT_EQ(later_objects, objects);
  EXPECT_LE(stats().bytes_peak - bytes, 66 * 4 * side * side) << "the frames in flight are bounded";
  // How many frames are in flight varies, and the driver keeps command memory for the most it has seen.
  EXPECT_LE(later_heap - heap, 2 << 20);
  EXPECT_EQ(renderer->pixels(), expected_pixels(0));
}

TEST_F(WebGpuBridge, RefusesEachBadExport) {
  const Tensor x = picture(0);
  const auto exporting = [&](const Tensor& tensor, const Shape& expected, DType dtype = float32) {
    return [=, this] { webgpu::export_tensor(device, tensor, expected, {dtype}); };
  };
  constexpr std::int64_t huge = std::int64_t{1} << 31;
  constexpr std::int64_t over_limit = (32 << 20) + 1;
  EXPECT_THAT(exporting(x, {side, side + 1}), refuses(Refusal::shape_differs));
  EXPECT_THAT(exporting(x, {0, side}), refuses(Refusal::shape_empty));
  EXPECT_THAT(exporting(x, {huge, huge, 4}), refuses(Refusal::element_count_overflows));
  EXPECT_THAT(exporting(x, {huge, huge}), refuses(Refusal::byte_count_overflows));
  EXPECT_THAT(exporting(zeros(shape, float32, Device("webgpu")), shape), refuses(Refusal::other_device));
  EXPECT_THAT([&] { webgpu::export_tensor(Device::cpu(), x, shape); }, refuses(Refusal::other_device));
  EXPECT_THAT(exporting(astype(x, float16), shape), refuses(Refusal::dtype_differs));
  EXPECT_THAT([&] { webgpu::export_tensor(device, quant::quantize(x, quant::Format::int8), shape); },
              refuses(Refusal::quantized));
  EXPECT_THAT(exporting(matrix_transpose(x), shape), refuses(Refusal::strided));
  EXPECT_THAT(exporting(zeros({3}, float16, device), {3}, float16), refuses(Refusal::packed));
  EXPECT_THAT(exporting(slice(x, {0, Slice{1, 9}}), {8}), refuses(Refusal::misaligned_offset));
  EXPECT_THAT(exporting(empty({over_limit}, float32, device), {over_limit}),
              refuses(Refusal::over_binding_limit));
  EXPECT_EQ(webgpu::export_tensor(device, astype(x, float16), shape, {float16}).size(), 2U * side * side);
  EXPECT_THROW(webgpu::submit_read(device, {nullptr}, {}), ValueError);
  trim();
}

TEST_F(WebGpuBridge, RefusesEachBadWrap) {
  const auto wrapping = [&](WGPUBuffer buffer, std::int64_t count, std::int64_t offset = 0) {
    return [=, this] { webgpu::wrap_buffer(device, buffer, {count}, {.offset = offset}); };
  };
  WGPUBuffer buffer = renderer->create_buffer(1024, storage);
  EXPECT_THAT(wrapping(buffer, 257), refuses(Refusal::out_of_range));
  EXPECT_THAT(wrapping(buffer, 1, -256), refuses(Refusal::out_of_range));
  EXPECT_THAT(wrapping(buffer, 4, 16), refuses(Refusal::misaligned_offset));
  EXPECT_THAT(wrapping(renderer->create_buffer(1024, WGPUBufferUsage_Vertex), 4),
              refuses(Refusal::no_storage_usage));
  EXPECT_THROW(wrapping(nullptr, 4)(), ValueError);
  WGPU(BufferDestroy)(buffer);
  EXPECT_THAT(wrapping(buffer, 4), refuses(Refusal::other_device));
}

TEST_F(WebGpuBridge, ReadsAWrappedBufferInOrderWithTheRenderersWrites) {
  // Its size is no multiple of a vector's, and Raddle may not copy from it.
  WGPUBuffer buffer = renderer->create_buffer(256 + 4 * 9, storage | WGPUBufferUsage_CopyDst);
  const auto write = [&](float first) {
    std::array<float, 9> values = {};
    std::iota(values.begin(), values.end(), first);
    WGPU(QueueWriteBuffer)(renderer->handles.queue, buffer, 256, values.data(), sizeof values);
  };
  const Tensor x = webgpu::wrap_buffer(device, buffer, {9}, {.offset = 256});
  write(1);
  const Tensor early = sum(x);
  write(11);
  EXPECT_EQ(sum(slice(x, {Slice{0, 8}})).item<float>(), 116);
  EXPECT_EQ(early.item<float>(), 45);
  EXPECT_THAT(x.to_vector<float>(), testing::ElementsAre(11, 12, 13, 14, 15, 16, 17, 18, 19));
}

TEST_F(WebGpuBridge, ComputesIntoTheRenderersBuffer) {
  constexpr std::uint64_t bytes = 4 * side * side;
  WGPUBuffer buffer = renderer->create_buffer(bytes, storage);
  const std::int64_t copied = stats().bytes_copied;
  eval_into(picture(6) - 1, webgpu::wrap_buffer(device, buffer, shape));
  eval_into(webgpu::wrap_buffer(device, buffer, shape) + 1, webgpu::wrap_buffer(device, buffer, shape));
  renderer->submit(renderer->draw({.buffer = buffer, .size = bytes}));
  EXPECT_EQ(renderer->pixels(), expected_pixels(6));
  EXPECT_EQ(stats().bytes_copied, copied);
}

TEST_F(WebGpuBridge, SurvivesAWrappedBufferThatIsMappedOrDestroyed) {
  WGPUBuffer buffer = renderer->create_buffer(4, storage, true);
  const Tensor x = webgpu::wrap_buffer(device, buffer, {1});
  *static_cast<float*>(WGPU(BufferGetMappedRange)(buffer, 0, 4)) = 3;
  EXPECT_EQ((x * 2).item<float>(), 6);
  WGPU(BufferDestroy)(buffer);
  EXPECT_THAT([&] { (x * 2).item<float>(); }, ThrowsMessage<DeviceError>(HasSubstr("destroyed")));
  EXPECT_THAT([&] { x.item<float>(); }, ThrowsMessage<DeviceError>(HasSubstr("destroyed")));
  EXPECT_EQ(max(picture(0)).item<float>(), 250);
}

TEST_F(WebGpuBridge, ALostDeviceIsAnError) {
  WebGpuRenderer doomed;
  const Device lost = webgpu::adopt(doomed.handles);
  // The default stream would outlive the test, and fail every later `synchronize`.
  const StreamScope scope{Stream(lost)};
  const Tensor x = ones(shape, float32, lost) + 1;
  const webgpu::Lease lease = webgpu::export_tensor(lost, x, shape);
  EXPECT_THAT([&] { webgpu::submit_read(device, {}, {lease}); }, refuses(Refusal::other_device));
  WGPUCommandBuffer commands = doomed.draw(lease.binding(0));
  const Tensor pending = x + 1;
  WGPU(DeviceDestroy)(doomed.handles.device);

  const auto is_lost = ThrowsMessage<DeviceError>(HasSubstr("the device is lost"));
  EXPECT_THAT([&] { webgpu::submit_read(lost, {commands}, {lease}); }, is_lost);
  EXPECT_THAT([&] { pending.to_vector<float>(); }, is_lost);
  EXPECT_THAT([&] { x.to_vector<float>(); }, is_lost);
  EXPECT_THAT([&] { webgpu::export_tensor(lost, x, shape); }, is_lost);
  EXPECT_THAT([&] { Stream::current(lost).synchronize(); }, is_lost);
  WGPU(CommandBufferRelease)(commands);
  EXPECT_EQ(max(picture(0)).item<float>(), 250) << "other devices go on";
}

}  // namespace
}  // namespace raddle

#elif RADDLE_WITH_WEBGPU

TEST(WebGpuBridge, DrawsATensor) { GTEST_SKIP() << "wgpu.h was not found."; }

#endif
