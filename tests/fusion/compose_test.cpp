#include "fusion/compose.h"

#include <gtest/gtest.h>

#include "core/random_views.h"

namespace raddle::fusion {
namespace {

TEST(Compose, AgreesWithApplyingOneViewAfterTheOther) {
  Dice dice(1);
  int composed = 0;
  int cuts = 0;
  for (int trial = 0; trial < 10000; ++trial) {
    Shape shape = dice.factors_of(dice.one_of({1, 24, 36, 64, 120}));
    const Layout layout = random_view(dice, shape);
    Shape extents = dice.factors_of(element_count(shape));
    Layout map = random_view(dice, extents);
    for (int dimension = extents.size() - 1; dimension >= 0; --dimension) {
      if (extents[dimension] != 1) continue;
      extents.erase(dimension);
      map.strides.erase(dimension);
    }
    const std::vector<std::int64_t> in_memory = positions_of(shape, layout);
    std::vector<std::int64_t> expected = positions_of(extents, map);
    for (std::int64_t& position : expected) position = in_memory[position];

    Layout result;
    std::optional<Obstacle> obstacle;
    while ((obstacle = compose(extents, map, shape, layout, result)) && obstacle->dimension >= 0) {
      const auto [dimension, factor] = *obstacle;
      ASSERT_TRUE(factor > 1 && factor < extents[dimension] && extents[dimension] % factor == 0) << trial;
      extents[dimension] /= factor;
      extents.insert(dimension + 1, factor);
      map.strides.insert(dimension, map.strides[dimension] * factor);
      ++cuts;
    }
    if (obstacle) continue;
    ASSERT_EQ(positions_of(extents, result), expected) << trial;
    ++composed;
  }
  EXPECT_GT(composed, 6000);
  EXPECT_GT(cuts, 500);
}

}  // namespace
}  // namespace raddle::fusion
