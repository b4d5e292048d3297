#include <gmock/gmock.h>

#if RADDLE_WITH_VULKAN && __has_include(<vulkan/vulkan_core.h>) && __has_include(<spirv-tools/libspirv.h>)
#include <malloc.h>

#include <future>
#include <numeric>

#include "fusion/engine_testing.h"
#include "interop/vulkan_spy.h"
#include "ir/kernel_testing.h"

namespace raddle {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Spy = VulkanSpy;

constexpr int side = VulkanRenderer::side;
constexpr int channels = side * side * 4;
constexpr VkBufferUsageFlags wrappable = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                         VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_SRC_BIT;

void expect_refusal(Refusal refusal, const char* part, FunctionRef<void()> action) {
  try {
    action();
    ADD_FAILURE() << "nothing was refused for: " << part;
  } catch (const BridgeError& error) {
    EXPECT_EQ(error.refusal(), refusal) << error.what();
    EXPECT_THAT(error.what(), HasSubstr(part));
  }
}

class VulkanBridge : public EngineTest {
 protected:
  void SetUp() override {
    if (SpirvTools::find() == nullptr) GTEST_SKIP() << SpirvTools::absence;
    try {
      Device("vulkan").name();
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  void TearDown() override {
    if (device != Device::cpu()) vulkan::release(device);
    renderer.reset();
    trim();
  }

  void adopt(const VkDeviceCreateInfo& request) {
    vulkan::Handles handles = renderer->create_device(request);
    handles.adapter = Spy::watch(handles.adapter);
    handles.queue_mutex = &queue_mutex;
    device = vulkan::adopt(handles);
  }

  void start(bool validates = true) {
    renderer = std::make_unique<VulkanRenderer>(validates);
    VkDeviceCreateInfo request = VulkanRenderer::plain_request();
    vulkan::Requirements requirements = vulkan::requirements(renderer->adapter);
    requirements.add_to(request);
    adopt(request);
  }

  /// It is computed on the device, and differs from frame to frame.
  Tensor picture(int frame) const {
    return reshape(astype((arange(0, channels, 1, int32, device) * 7 + frame) % 256, float32) / 255, shape);
  }

  static VulkanRenderer::Pixels pixels_of(int frame) {
    VulkanRenderer::Pixels pixels(channels);
    for (int i = 0; i < channels; ++i) pixels[i] = (i * 7 + frame) % 256;
    return pixels;
  }

  void show(const Tensor& tensor) {
    const vulkan::Lease lease = vulkan::export_tensor(device, tensor, shape);
    VkCommandBuffer commands = renderer->draw(lease.binding());
    vulkan::submit_read(device, {commands}, {lease}, renderer->fence);
  }

  const Shape shape = {side, side, 4};
  std::unique_ptr<VulkanRenderer> renderer;
  std::mutex queue_mutex;
  Device device = Device::cpu();
};

TEST_F(VulkanBridge, DrawsATensorWithNoCopy) {
  start();
  EXPECT_THAT(device.name(), HasSubstr("vulkan:adopted-"));
  const std::int64_t copied = stats().bytes_copied;
  const Tensor frames = concat({picture(1), picture(2)});
  show(slice(frames, {Slice{side}}));
  EXPECT_EQ(renderer->pixels(), pixels_of(2));
  EXPECT_EQ(stats().bytes_copied, copied);
  EXPECT_EQ(Spy::counts[Spy::copy], 0);
  EXPECT_EQ(Spy::counts[Spy::create_device], 0);

  const vulkan::Lease lease = vulkan::export_tensor(device, frames, {2 * side, side, 4});
  EXPECT_EQ(lease.shape(), frames.shape());
  EXPECT_EQ(lease.binding().range, 2U * channels * sizeof(float));
  // Both counters do see a copy.
  frames.to_vector<float>();
  EXPECT_EQ(stats().bytes_copied, copied + lease.byte_length());
  EXPECT_EQ(Spy::counts[Spy::copy], 1);
}

TEST_F(VulkanBridge, AFrameKeepsItsMemoryWhileTheAllocatorIsChurned) {
  start();
  // The frame cannot start until the gate opens.
  const VkSemaphoreSignalInfo gate{VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, nullptr,
                                   renderer->create_timeline(), 1};
  const VkTimelineSemaphoreSubmitInfo value{VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, nullptr, 1,
                                            &gate.value};
  const VkPipelineStageFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
  const std::int64_t before = stats().bytes_in_use;
  VkDescriptorBufferInfo shown = {};
  {
    Tensor x = picture(3);
    {
      const vulkan::Lease lease = vulkan::export_tensor(device, x, shape);
      shown = lease.binding();
      VkCommandBuffer commands = renderer->draw(shown);
      const VkSubmitInfo work{
          VK_STRUCTURE_TYPE_SUBMIT_INFO, &value, 1, &gate.semaphore, &stages, 1, &commands};
      vulkan::submit_read(device, work, {lease}, renderer->fence);
    }
    write_slice(x, {0}, 1);
    EXPECT_NE(vulkan::export_tensor(device, x, shape).offset(), shown.offset);
  }
  for (int round = 0; round < 20; ++round) {
    const vulkan::Lease other = vulkan::export_tensor(device, picture(100 + round), shape);
    EXPECT_TRUE(other.buffer() != shown.buffer || other.offset() != shown.offset);
    if (round % 3 == 0) trim();
  }
  EXPECT_EQ(stats().bytes_in_use, before + channels * 4);

  RADDLE_VK(*renderer, vkSignalSemaphore)(renderer->device, &gate);
  EXPECT_EQ(renderer->pixels(), pixels_of(3));
  synchronize();
  EXPECT_EQ(stats().bytes_in_use, before);
}

TEST_F(VulkanBridge, AWriteAfterTheExportIsNotSeen) {
  start();
  Tensor x = picture(4);
  const vulkan::Lease lease = vulkan::export_tensor(device, x, shape);
  write_slice(x, {ellipsis}, 0);
  EXPECT_EQ(max(x).to_vector<float>()[0], 0);
  VkCommandBuffer commands = renderer->draw(lease.binding());
  vulkan::submit_read(device, {commands}, {lease}, renderer->fence);
  EXPECT_EQ(renderer->pixels(), pixels_of(4));
}

TEST_F(VulkanBridge, MemoryIsFlatOverTenThousandFrames) {
  // The layers keep a history of their own.
  start(false);
  const auto draw_frames = [&](int first, int stop) {
    for (int frame = first; frame < stop; ++frame) {
      show(picture(frame));
      eval(full({100 + frame % 50 * 100}, frame, float32, device));
      ASSERT_EQ(renderer->pixels(), pixels_of(frame)) << frame;
    }
    synchronize();
  };
  draw_frames(0, 500);
  const Stats before = stats();
  const int allocations = Spy::counts[Spy::allocate];
  // A driver may grow a pool of its own once, but a leak shows in every thousand frames.
  std::vector<std::int64_t> growths;
  for (int first = 500; first < 10500; first += 1000) {
    const std::size_t heap = mallinfo2().uordblks;
    draw_frames(first, first + 1000);
    growths.push_back(static_cast<std::int64_t>(mallinfo2().uordblks - heap));
  }
  std::sort(growths.begin(), growths.end());
  EXPECT_EQ(stats().bytes_in_use, before.bytes_in_use);
  // How many frames' tensors are pinned at once depends on the device's pace.
  EXPECT_LE(stats().bytes_cached, before.bytes_cached + 4 * channels * 4);
  EXPECT_EQ(stats().bytes_copied, before.bytes_copied);
  EXPECT_EQ(Spy::counts[Spy::allocate], allocations);
  EXPECT_LE(Spy::counts[Spy::create_pool], 8);
  EXPECT_LT(growths[growths.size() / 2], 1000 * 16);
}

TEST_F(VulkanBridge, RefusesEachWrongExport) {
  start();
  const Tensor x = zeros({64, 64}, float32, device);
  const auto refused = [&](Refusal refusal, const char* part, const Tensor& tensor, const Shape& expected,
                           DType dtype = float32) {
    expect_refusal(refusal, part, [&] { vulkan::export_tensor(device, tensor, expected, {dtype}); });
  };
  constexpr std::int64_t huge = std::int64_t{1} << 31;
  refused(Refusal::shape_differs, "[4096] was expected", x, {4096});
  refused(Refusal::shape_empty, "no elements", zeros({0, 3}, float32, device), {0, 3});
  refused(Refusal::element_count_overflows, "element count", x, {huge, huge, huge});
  refused(Refusal::byte_count_overflows, "byte count", x, {huge, huge});
  refused(Refusal::other_device, "is on cpu", zeros({4}, float32, Device::cpu()), {4});
  refused(Refusal::other_device, "is on vulkan:0", zeros({4}, float32, Device("vulkan")), {4});
  refused(Refusal::dtype_differs, "is float16", astype(x, float16), {64, 64});
  expect_refusal(Refusal::quantized, "dequantize", [&] {
    vulkan::export_tensor(device, quant::quantize(x, quant::Format::int8), {64, 64});
  });
  refused(Refusal::strided, "row-major", matrix_transpose(picture(0)), {side, 4, side});
  refused(Refusal::packed, "packed", arange(0, 3, 1, int16, device), {3}, int16);
  const VkPhysicalDeviceLimits& limits = renderer->properties.limits;
  if (limits.minStorageBufferOffsetAlignment > 4) {
    refused(Refusal::misaligned_offset, "at byte 4", slice(reshape(picture(0), {-1}), {Slice{1}}),
            {channels - 1});
  }
  const std::int64_t too_many = limits.maxStorageBufferRange / 4 + 1;
  if (4 * too_many <= device.info().max_buffer_bytes) {
    refused(Refusal::over_binding_limit, "one binding", empty({too_many}, float32, device), {too_many});
  }
  EXPECT_EQ(vulkan::export_tensor(device, arange(0, 4, 1, int16, device), {4}, {int16}).size(), 8U);
  expect_refusal(Refusal::other_device, "not a renderer's device", [&] {
    vulkan::export_tensor(Device("vulkan"), x, {64, 64});
  });
}

TEST_F(VulkanBridge, WrapsTheRenderersBuffer) {
  start();
  const auto [buffer, memory] = renderer->create_buffer(256 + channels * 4, wrappable);
  const std::span floats(static_cast<float*>(memory), 64 + channels);
  std::iota(floats.begin(), floats.end(), 0.0F);
  auto owner = std::make_shared<int>();
  {
    const Tensor first = vulkan::wrap_buffer(device, buffer, {3}, {.owner = owner});
    const int submissions = Spy::counts[Spy::submit];
    const Tensor doubled = first * 2;
    EXPECT_GT(Spy::counts[Spy::submit], submissions) << "The renderer may write to its buffer next.";
    EXPECT_THAT(doubled.to_vector<float>(), ElementsAre(0, 2, 4));
    EXPECT_THAT(first.to_vector<float>(), ElementsAre(0, 1, 2));

    const Tensor canvas = vulkan::wrap_buffer(device, buffer, shape, {.offset = 256});
    const int copies = Spy::counts[Spy::copy];
    eval_into(picture(5), canvas);
    EXPECT_EQ(vulkan::export_tensor(device, canvas, shape).buffer(), buffer.handle);
    show(canvas);
    EXPECT_EQ(renderer->pixels(), pixels_of(5));
    EXPECT_EQ(Spy::counts[Spy::copy], copies);
    EXPECT_EQ(floats[63], 63);
    EXPECT_GT(owner.use_count(), 1);
  }
  EXPECT_EQ(owner.use_count(), 1);
}

TEST_F(VulkanBridge, RefusesEachWrongBuffer) {
  start();
  const vulkan::Buffer buffer = renderer->create_buffer(1024, wrappable).buffer;
  const vulkan::Buffer vertices = renderer->create_buffer(1024, VK_BUFFER_USAGE_VERTEX_BUFFER_BIT).buffer;
  expect_refusal(Refusal::no_storage_usage, "needs storage",
                 [&] { vulkan::wrap_buffer(device, vertices, {4}); });
  expect_refusal(Refusal::out_of_range, "outside",
                 [&] { vulkan::wrap_buffer(device, buffer, {256}, {.offset = 256}); });
  expect_refusal(Refusal::misaligned_offset, "at byte 2",
                 [&] { vulkan::wrap_buffer(device, buffer, {4}, {.offset = 2}); });
  EXPECT_THROW(vulkan::wrap_buffer(device, {}, {4}), ValueError);
}

TEST_F(VulkanBridge, NamesTheFeaturesThatADeviceLacks) {
  renderer = std::make_unique<VulkanRenderer>(true);
  EXPECT_THAT(vulkan::requirements(renderer->adapter).required(),
              ElementsAre("shaderInt64", "bufferDeviceAddress", "timelineSemaphore"));
  VkPhysicalDeviceVulkan12Features features{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                            .timelineSemaphore = VK_TRUE};
  VkDeviceCreateInfo request = VulkanRenderer::plain_request();
  request.pNext = &features;
  expect_refusal(Refusal::missing_features, "without shaderInt64, bufferDeviceAddress.",
                 [&] { adopt(request); });
  EXPECT_THROW(vulkan::adopt({}), ValueError);
  EXPECT_THROW(vulkan::adopt({renderer->adapter}), ValueError);
}

TEST_F(VulkanBridge, AddsItsFeaturesToTheRenderersOwn) {
  renderer = std::make_unique<VulkanRenderer>(true);
  VkPhysicalDeviceVulkan12Features version{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                           .hostQueryReset = VK_TRUE};
  VkPhysicalDeviceFeatures2 core{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &version, {.depthClamp = VK_TRUE}};
  const char* extension = "VK_KHR_push_descriptor";
  VkDeviceCreateInfo request = VulkanRenderer::plain_request();
  request.pNext = &core;
  request.enabledExtensionCount = 1;
  request.ppEnabledExtensionNames = &extension;
  vulkan::Requirements requirements = vulkan::requirements(renderer->adapter);
  requirements.add_to(request);
  EXPECT_TRUE(core.features.depthClamp && core.features.shaderInt64 && version.hostQueryReset &&
              version.bufferDeviceAddress);
  EXPECT_STREQ(request.ppEnabledExtensionNames[0], extension);
  adopt(request);
  EXPECT_EQ(Spy::counts[Spy::create_device], 0);
  EXPECT_GT(device.info().subgroup_size, 1);
}

TEST_F(VulkanBridge, TheRequiredFeaturesAloneAreEnough) {
  renderer = std::make_unique<VulkanRenderer>(true);
  VkPhysicalDeviceVulkan12Features version{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                           .timelineSemaphore = VK_TRUE,
                                           .bufferDeviceAddress = VK_TRUE};
  const VkPhysicalDeviceFeatures core{.shaderInt64 = VK_TRUE};
  VkDeviceCreateInfo request = VulkanRenderer::plain_request();
  request.pNext = &version;
  request.pEnabledFeatures = &core;
  adopt(request);
  EXPECT_FALSE(device.supports(float64));
  const auto compute = [](Device on) {
    const Tensor x = astype(reshape(arange(0, 33 * 35, 1, int32, on) % 5, {33, 35}), float16);
    return sum(astype(matmul(x, matrix_transpose(x)) > 140, int8), 1).to_vector<int>();
  };
  EXPECT_EQ(compute(device), compute(Device::cpu()));
}

TEST_F(VulkanBridge, TensorsOutliveTheRelease) {
  start();
  const Tensor x = picture(6);
  const vulkan::Lease lease = vulkan::export_tensor(device, x, shape);
  vulkan::release(device);
  renderer.reset();
  ir::expect_error<DeviceError>("released", [&] { x.to_vector<float>(); });
  ir::expect_error<DeviceError>("released", [&] { (x + 1).to_vector<float>(); });
  ir::expect_error<DeviceError>("released", [&] { vulkan::export_tensor(device, x, shape); });
  synchronize();
}

TEST_F(VulkanBridge, SharesTheQueueWithAnotherThread) {
  start();
  auto computing = std::async(std::launch::async, [&] {
    for (int i = 0; i < 100; ++i) EXPECT_EQ((arange(0, 2, 1, int32, device) + i).to_vector<int>()[1], i + 1);
  });
  while (computing.wait_for(std::chrono::microseconds(100)) != std::future_status::ready) {
    const std::lock_guard lock(queue_mutex);
    RADDLE_VK(*renderer, vkQueueWaitIdle)(renderer->queue);
  }
}

TEST_F(VulkanBridge, RunningOutOfMemoryIsNotALoss) {
  start();
  Spy::faults[Spy::allocate] = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  EXPECT_THROW(eval(picture(0)), MemoryError);
  Spy::faults[Spy::allocate] = 0;
  show(picture(7));
  EXPECT_EQ(renderer->pixels(), pixels_of(7));
}

TEST_F(VulkanBridge, ALostDeviceIsAnErrorWhicheverCallTellsOfIt) {
  for (const Spy::Call call : {Spy::submit, Spy::wait, Spy::poll}) {
    start(false);
    const Tensor x = picture(0);
    x.to_vector<float>();
    Spy::faults[call] = VK_ERROR_DEVICE_LOST;
    ir::expect_error<DeviceError>("lost", [&] { (x + 1).to_vector<float>(); });
    // The driver need not say so twice.
    Spy::faults[call] = 0;
    ir::expect_error<DeviceError>("lost", [&] { x.to_vector<float>(); });
    ir::expect_error<DeviceError>("lost", [&] { Stream::current(device).synchronize(); });
    ir::expect_error<DeviceError>("lost", [&] { vulkan::export_tensor(device, x, shape); });
    RADDLE_VK(*renderer, vkDeviceWaitIdle)(renderer->device);
    vulkan::release(device);
  }
}

TEST_F(VulkanBridge, ALossEndsAWaitThatWouldLastForEver) {
  start(false);
  const Stream stream = Stream::current(device);
  Spy::faults[Spy::wait] = Spy::faults[Spy::poll] = VK_TIMEOUT;
  const Event event = stream.record();
  auto waiting = std::async(std::launch::async, [&] { event.synchronize(); });
  for (const int waits = Spy::counts[Spy::wait]; Spy::counts[Spy::wait] == waits;) std::this_thread::yield();
  Spy::faults[Spy::submit] = VK_ERROR_DEVICE_LOST;
  EXPECT_THROW(vulkan::submit_read(device, std::vector<VkCommandBuffer>(), {}), DeviceError);
  ir::expect_error<DeviceError>("lost", [&] { waiting.get(); });
  RADDLE_VK(*renderer, vkDeviceWaitIdle)(renderer->device);
}

}  // namespace
}  // namespace raddle

#elif RADDLE_WITH_VULKAN

TEST(VulkanBridge, Draws) { GTEST_SKIP() << "vulkan_core.h or libspirv.h was not found."; }

#endif
