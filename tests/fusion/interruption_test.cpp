#include <gmock/gmock.h>

#include <thread>

#include "every_device.h"

namespace raddle {
namespace {

using testing::Each;

class Interruption : public DeviceTest {
 protected:
  ~Interruption() override { set_interruption_check(nullptr); }
};

TEST_P(Interruption, LeavesTheRestOfTheWorkForTheNextRead) {
  constexpr int steps = 10;
  const Tensor x = ones({2, 2}, float32, device_);
  Tensor power = x;
  for (int step = 0; step < steps; ++step) power = matmul(power, x);
  set_interruption_check([]() noexcept { return true; });
  // A new thread has not asked the check lately, and so asks at once.
  std::thread([&] { EXPECT_THROW(power.to_vector<int>(), InterruptedError); }).join();
  set_interruption_check([]() noexcept { return false; });
  EXPECT_THAT(power.to_vector<int>(), Each(1 << steps));
}

TEST_P(Interruption, AnAbandonedReadWritesNothingLater) {
  const Tensor x = ones({64, 64}, float32, device_);
  set_interruption_check([]() noexcept { return false; });
  const Tensor product = slice(matmul(x, x), {0});
  eval(product);
  set_interruption_check([]() noexcept { return true; });
  std::vector<float> row(64, -1);
  bool was_read = false;
  std::thread([&] {
    try {
      product.copy_to_host(row.data(), float32);
      was_read = true;
    } catch (const InterruptedError&) {
      // The device had not finished.
    }
  }).join();
  set_interruption_check(nullptr);
  EXPECT_THAT((product + 1).to_vector<float>(), Each(65));
  EXPECT_THAT(row, Each(was_read ? 64 : -1));
}

INSTANTIATE_TEST_SUITE_P(Devices, Interruption, testing::ValuesIn(DeviceTest::runtimes_and({"baseline"})),
                         DeviceTest::name);

}  // namespace
}  // namespace raddle
