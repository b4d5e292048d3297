// Work that is larger than a device's grid, bindings or windows. tests/python/test_devices.py has the same at
// each real device's own limits.

#include <gmock/gmock.h>

#include <numeric>

#include "every_device.h"
#include "fusion/queue.h"
#include "kernels/variant.h"

namespace raddle {
namespace {

using runtime::Backend;
using testing::AllOf;
using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;

using Limits = DeviceTest;

TEST_P(Limits, EveryGroupOfALongGridRunsOnce) {
  // A runtime that folds these into a rectangle has spare groups, which would reach the margin.
  constexpr int groups = 2 * 65536 + 3;
  constexpr int margin = 65536;
  ir::Builder builder("count_groups", capabilities().is_gpu() ? 2 : 1);
  const ir::Array counts = builder.global(0, int32);
  const ir::Value group = builder.group_id(int32);
  const auto count = [&] { counts.store(group, counts.load(group) + group + 1); };
  capabilities().is_gpu() ? builder.when(builder.thread_id() == 1, count) : count();

  std::vector<int> expected(groups + margin);
  const Tensor result = asarray(expected, {groups + margin}, device_);
  const std::array bindings = {fusion::TensorAccess::node(result).binding};
  fusion::Queue::current(device_)->stream().launch(kernels::compile(Backend::of(device_), builder.take()),
                                                   {.groups = groups, .bindings = bindings, .scalars = {}});
  std::iota(expected.begin(), expected.begin() + groups, 1);
  EXPECT_TRUE(result.to_vector<int>() == expected);
}

TEST_P(Limits, StreamsCountTheBytesThatTheyCopy) {
  const Tensor from = empty({1000}, uint8, device_);
  const Tensor to = empty({1000}, uint8, device_);
  const auto at = [](const Tensor& x, int offset) {
    return fusion::TensorAccess::node(x).binding_at(offset);
  };
  runtime::CommandStream& stream = fusion::Queue::current(device_)->stream();
  std::vector<std::uint8_t> bytes(100, 7);
  const std::int64_t before = stats().bytes_copied;
  stream.fill(at(from, 0), 1, 1000);
  stream.upload(at(from, 4), bytes.data(), 100);
  stream.copy(at(to, 8), at(from, 0), 20);
  bytes.resize(3);
  stream.download(bytes.data(), at(to, 11), 3);
  EXPECT_EQ(stats().bytes_copied - before, 123);
  EXPECT_THAT(bytes, testing::ElementsAre(1, 7, 7));
}

INSTANTIATE_TEST_SUITE_P(Devices, Limits, testing::ValuesIn(DeviceTest::runtimes_and({"baseline"})),
                         DeviceTest::name);

/// A GPU with eight bindings, each of which shows 1024 floats. It refuses a launch that needs more.
class SmallWindows : public EngineTest {
 protected:
  static constexpr std::int64_t window = 1024;

  void SetUp() override {
    static const std::optional<Device> small = [] {
      runtime::Capabilities capabilities = runtime::baseline_gpu;
      capabilities.max_binding_bytes = window * sizeof(float);
      capabilities.max_buffer_bytes = 4 * capabilities.max_binding_bytes;
      return simulate(capabilities);
    }();
    if (!small) GTEST_SKIP() << "This build has no interpreter.";
    device_ = *small;
  }

  Tensor stored(std::int64_t count, float value) const {
    return asarray(std::vector<float>(count, value), {count}, device_);
  }

  Device device_ = Device::cpu();
};

TEST_F(SmallWindows, AGroupIsSplitByTheWindowsThatItTakes) {
  const auto kernels_for_a_sum = [&](std::int64_t count) {
    Tensor total = stored(count, 0);
    for (int i = 1; i < 7; ++i) total = total + stored(count, static_cast<float>(i));
    const std::int64_t before = stats().kernels_launched;
    EXPECT_THAT(total.to_vector<float>(), Each(21));
    return stats().kernels_launched - before;
  };
  EXPECT_EQ(kernels_for_a_sum(window), RADDLE_WITH_FUSION ? 1 : 6);
  EXPECT_EQ(kernels_for_a_sum(window + 1), RADDLE_WITH_FUSION ? 3 : 6);
}

TEST_F(SmallWindows, ASliceCountsAsItsBase) {
  Tensor total = stored(8, 0);
  for (int i = 1; i < 7; ++i) total = total + slice(stored(3 * window, static_cast<float>(i)), {Slice{0, 8}});
  EXPECT_THAT(total.to_vector<float>(), Each(21));
}

TEST_F(SmallWindows, ReductionsAndGathersLeaveRoomForTheirOwnBindings) {
  const Tensor indices = asarray({0, 1500, 2047}, device_);
  const Tensor x = stored(2 * window, 1) + stored(2 * window, 2) + stored(2 * window, 3);
  EXPECT_EQ(sum(x * stored(2 * window, 4)).item<float>(), 24 * 2 * window);
  const auto taken = [&](float value) { return take(stored(2 * window, value), indices, 0); };
  EXPECT_THAT((taken(1) + taken(2) + taken(3)).to_vector<float>(), Each(6));
}

TEST_F(SmallWindows, OneOperationThatCannotFitSaysWhy) {
  const Tensor x = stored(4 * window, 1);
  EXPECT_THAT((-x).to_vector<float>(), Each(-1));
  EXPECT_THAT(
      [&] { eval(x + stored(4 * window, 2)); },
      ThrowsMessage<MemoryError>(AllOf(HasSubstr("add: "), HasSubstr("12 bindings"), HasSubstr("has 8"))));
}

}  // namespace
}  // namespace raddle
