// What Python cannot reach: the subscripts' C++ spelling, and reductions at any of them.

#include "raddle/gather.h"

#include <gmock/gmock.h>

#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"

namespace raddle {
namespace {

using testing::ElementsAre;

Tensor table() { return reshape(arange(6, int32, Device::cpu()), {2, 3}); }

TEST(Index, MixesTensorsWithOtherEntries) {
  const Tensor x = table();
  const Tensor columns = asarray({2, 0}, Device::cpu());
  EXPECT_THAT(index(x, {1, columns}).to_vector<int>(), ElementsAre(5, 3));
  EXPECT_EQ(index(x, {newaxis, ellipsis, columns}).shape(), (Shape{1, 2, 2}));
  EXPECT_THAT(index(x, {x % 2 == 1}).to_vector<int>(), ElementsAre(1, 3, 5));
}

TEST(WriteIndex, ReducesAtArraysMasksAndSlices) {
  constexpr ScatterOptions adding{.reduce = ScatterReduce::add};
  Tensor x = table();
  write_index(x, {Slice{}, asarray({2, 2}, Device::cpu())}, 10, {}, adding);
  write_index(x, {x > 20}, 100, {}, adding);
  write_index(x, {ellipsis, 0}, asarray({7, 1}, Device::cpu()), {}, {.reduce = ScatterReduce::max});
  EXPECT_THAT(x.to_vector<int>(), ElementsAre(7, 1, 122, 3, 4, 125));
}

}  // namespace
}  // namespace raddle
