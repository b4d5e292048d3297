// Operations that are evaluated one by one reuse what was worked out for an earlier one, unless they differ.

#include <gmock/gmock.h>

#include <numeric>

#include "fusion/engine_testing.h"

namespace raddle {
namespace {

using LoneOperations = EngineTest;
using testing::ElementsAre;

Tensor counting(std::int64_t count, Device device) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 0);
  return asarray(values, {count}, device);
}

TEST_F(LoneOperations, FollowTheirOperandsAndScalars) {
  for (const Device device : test_devices()) {
    SCOPED_TRACE(device.name());
    const Tensor x = reshape(counting(4, device), {2, 2});
    const Tensor y = reshape(slice(counting(8, device), {Slice{4}}), {2, 2});
    const Tensor z = asarray(std::vector<float>{1, 1, 1, 1}, {2, 2}, device);
    for (int round = 0; round < 2; ++round) {
      EXPECT_THAT((x - x).to_vector<float>(), ElementsAre(0, 0, 0, 0));
      EXPECT_THAT((x - z).to_vector<float>(), ElementsAre(-1, 0, 1, 2));
      EXPECT_THAT((z - x).to_vector<float>(), ElementsAre(1, 0, -1, -2));
      EXPECT_THAT((x - y).to_vector<float>(), ElementsAre(-4, -4, -4, -4));
      EXPECT_THAT((x - matrix_transpose(x)).to_vector<float>(), ElementsAre(0, -1, 1, 0));
      EXPECT_THAT((x - round).to_vector<float>(), ElementsAre(-round, 1 - round, 2 - round, 3 - round));
      EXPECT_THAT((round - x).to_vector<float>(), ElementsAre(round, round - 1, round - 2, round - 3));
      EXPECT_THAT(lerp(round, 4, x).to_vector<float>(), ElementsAre(round, 4, 8 - round, 12 - 2 * round));
    }
  }
}

TEST_F(LoneOperations, FollowSizesAndAlignmentsPastWhatIsRemembered) {
  const Tensor x = counting(200, Device::cpu());
  for (int step = 0; step < 120; ++step) {
    const int first = step % 20 * 3;
    const int count = 64 + step % 3;
    std::vector<float> expected(count);
    std::iota(expected.begin(), expected.end(), static_cast<float>(first + step));
    EXPECT_EQ((slice(x, {Slice{first, first + count}}) + step).to_vector<float>(), expected);
  }
}

TEST_F(LoneOperations, PassOnTheFailureOfAnInput) {
  const Tensor x = counting(2, Device::cpu());
  EXPECT_THAT((x + 1).to_vector<float>(), ElementsAre(1, 2));
  const Tensor spoilt = take(x, asarray(std::vector<std::int32_t>{0, 2}, {2}, Device::cpu()));
  Stream::current(Device::cpu()).flush();
  EXPECT_THROW((spoilt + 1).to_vector<float>(), IndexError);
}

}  // namespace
}  // namespace raddle
