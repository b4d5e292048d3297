// What only C++ callers meet: how braces choose among overloads.

#include "raddle/manipulation.h"

#include <gmock/gmock.h>

#include "raddle/creation.h"
#include "raddle/linalg.h"

namespace raddle {
namespace {

using testing::ElementsAre;

Tensor counting(const Shape& shape) { return reshape(arange(6, int32, Device::cpu()), shape); }

TEST(Manipulation, SplitsAtAPositionInBracesAndIntoANumberWithout) {
  EXPECT_EQ(split(counting({6}), {3}).size(), 2U);
  EXPECT_EQ(split(counting({6}), 3).size(), 3U);
}

TEST(Manipulation, PadsByOneWidthOrByOneForEachAxis) {
  EXPECT_EQ(pad(counting({2, 3}), {{1, 2}}).shape(), Shape({5, 6}));
  EXPECT_THAT(pad(counting({2, 3}), {{0, 0}, {1, 0}}, {.mode = PadMode::reflect}).to_vector<int>(),
              ElementsAre(1, 0, 1, 2, 4, 3, 4, 5));
  EXPECT_THAT(nn::pad(counting({6}), {1, -4}, PadMode::constant, 9).to_vector<int>(), ElementsAre(9, 0, 1));
}

TEST(Manipulation, SumsOverListsOfOneAxis) {
  EXPECT_THAT(linalg::tensordot(counting({2, 3}), counting({2, 3}), {1}, {1}).to_vector<int>(),
              ElementsAre(5, 14, 14, 50));
}

}  // namespace
}  // namespace raddle
