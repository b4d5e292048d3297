// A program only ever runs the variant that wins. Here every variant of the convolution runs, against the
// result on the CPU, which the Python tests compare with PyTorch.

#include <set>

#include "every_device.h"
#include "kernels/pending_problem.h"
#include "ops/convolution.h"

namespace raddle {
namespace {

class ConvolutionVariants : public DeviceTest {
 protected:
  using Operation = FunctionRef<Tensor(const Tensor&, const Tensor&)>;

  void SetUp() override {
    if (!RADDLE_WITH_FUSION) GTEST_SKIP() << "This build does not fuse.";
    DeviceTest::SetUp();
  }

  bool is_slow() const { return capabilities().simulated || capabilities().software; }

  /// The shapes are `[batch, ..., channels]`. `operation` must be one kernel.
  void check(const Shape& first, const Shape& second, Operation operation) {
    const auto on = [&](Device device) {
      return operation(moveaxis(small_numbers(first, float16, device, 1), -1, 1),
                       moveaxis(small_numbers(second, float16, device, 2), -1, 1));
    };
    const std::vector<float> expected = on(Device::cpu()).to_vector<float>();
    PendingProblem pending(on(device_));
    fusion::Queue& queue = *fusion::Queue::current(device_);
    kernels::Launcher launcher(queue.backend(), queue.stream(), queue.allocator());
    std::set<std::string> names;
    for (const int compute_units : {1, 16, 132, 4096}) {
      runtime::Capabilities claimed = capabilities();
      claimed.compute_units = compute_units;
      for (const auto& variant : kernels::variants_for(pending.problem(), claimed)) {
        if (!names.insert(variant->name()).second || (capabilities().software && names.size() > 1)) continue;
        SCOPED_TRACE(text("{}, {} {}", variant->name(), first, second));
        pending.fill_output(0xfe);
        variant->build(pending.problem(), queue.backend());
        variant->launch(pending.problem(), launcher);
        ASSERT_TRUE(pending.output().to_vector<float>() == expected);
      }
    }
  }
};

TEST_P(ConvolutionVariants, ChannelsLast) {
  const std::int64_t channels = is_slow() ? 8 : 72;
  check({is_slow() ? 2 : 5, 21, 30, channels}, {is_slow() ? 24 : 264, 3, 2, channels},
        [](const Tensor& x, const Tensor& weight) {
          return moveaxis(
              nn::conv2d(x, weight, {}, {.stride = {2, 1}, .padding = {1, 2}, .dilation = {1, 3}}), 1, -1);
        });
}

TEST_P(ConvolutionVariants, Planar) {
  // Channels that are side by side need no copy, and a weight of three axes does not decide the layout.
  const std::int64_t channels = is_slow() ? 8 : 200;
  check({is_slow() ? 1 : 3, 1100, channels}, {is_slow() ? 24 : 136, 3, channels},
        [](const Tensor& x, const Tensor& weight) {
          const ops::Windows windows = ops::convolution_windows(x.shape(), weight.shape(), {.padding = {1}});
          return ops::multiply_patches({x, weight}, windows, 1, false);
        });
}

TEST_P(ConvolutionVariants, Volumes) {
  const std::int64_t channels = is_slow() ? 8 : 512;
  check({2, 4, 5, 6, channels}, {40, 2, 3, 3, channels}, [](const Tensor& x, const Tensor& weight) {
    return moveaxis(nn::conv3d(x, weight, {}, {.stride = {1, 2, 1}, .padding = {0, 1, 2}}), 1, -1);
  });
}

TEST_P(ConvolutionVariants, WeightGradient) {
  const std::int64_t channels = is_slow() ? 8 : 192;
  const std::int64_t outputs = is_slow() ? 24 : 264;
  check({3, 11, 14, channels}, {3, 11, 7, outputs}, [&](const Tensor& x, const Tensor& gradient) {
    kernels::ConvolutionGeometry geometry = {ops::geometry_of(
        x, outputs,
        ops::convolution_windows(x.shape(), {outputs, channels, 3, 3}, {.stride = {1, 2}, .padding = {1}}),
        true)};
    geometry.product = kernels::ConvolutionProduct::weight_gradient;
    geometry.parts = 3;
    return fusion::run(kernels::implicit_gemm(geometry), std::array{x, gradient}, {3, outputs, 9 * channels},
                       float32, x.device());
  });
}

INSTANTIATE_TEST_SUITE_P(Devices, ConvolutionVariants,
                         testing::ValuesIn(DeviceTest::runtimes_and({"subgroups_of_32", "baseline"})),
                         DeviceTest::name);

}  // namespace
}  // namespace raddle
