#include "core/layout.h"

#include <gtest/gtest.h>

#include "core/random_views.h"
#include "raddle/error.h"

namespace raddle {
namespace {

TEST(Layout, RefusesShapesThatCouldOverflow) {
  constexpr std::int64_t huge = std::int64_t{1} << 32;
  EXPECT_EQ(validate_shape("test", {huge, 3}), 3 * huge);
  EXPECT_EQ(validate_shape("test", Shape::filled(max_rank, 1)), 1);
  for (const Shape& shape :
       {Shape{huge, huge}, Shape{0, huge, huge}, Shape{2, -1}, Shape::filled(max_rank + 1, 1)}) {
    EXPECT_THROW(validate_shape("test", shape), ValueError) << to_string(shape);
  }
}

TEST(Layout, ReshapesWithoutACopyJustWhenStridesCan) {
  Dice dice(1);
  int views = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    Shape shape = dice.factors_of(dice.one_of({1, 12, 24, 36, 60}));
    const Layout layout = random_view(dice, shape);
    const std::vector<std::int64_t> positions = positions_of(shape, layout);
    const Shape target = dice.factors_of(element_count(shape));

    // One step along each axis leaves only one candidate.
    Strides candidate = row_major_strides(target);
    for (int axis = 0; axis < target.size(); ++axis) {
      candidate[axis] = target[axis] == 1 ? 0 : positions[candidate[axis]] - positions[0];
    }
    const std::optional<Strides> strides = reshaped_strides(shape, layout.strides, target);
    ASSERT_EQ(strides.has_value(), positions_of(target, {candidate, layout.offset}) == positions) << trial;
    ASSERT_EQ(positions_of(target, {strides.value_or(candidate), layout.offset}) == positions,
              strides.has_value())
        << trial;
    views += strides ? 1 : 0;

    const Reach reach = reach_of(shape, layout.strides, layout.offset);
    ASSERT_EQ(reach.first, *std::min_element(positions.begin(), positions.end()));
    ASSERT_EQ(reach.last, *std::max_element(positions.begin(), positions.end()));
  }
  EXPECT_TRUE(views > 500 && views < 4500) << views;
}

TEST(Shape, BehavesAsAVectorPastItsInlineCapacity) {
  Dice dice(2);
  std::array<Shape, 2> shapes;
  std::array<std::vector<std::int64_t>, 2> models;
  for (int step = 0; step < 5000; ++step) {
    const int i = dice.below(2);
    const int action = dice.below(20);
    if (action == 0) {
      shapes[i] = shapes[1 - i];
      models[i] = models[1 - i];
    } else if (action == 1) {
      shapes[i] = std::exchange(shapes[1 - i], {});
      models[i] = std::exchange(models[1 - i], {});
    } else if (action < 6 && !models[i].empty()) {
      const int axis = dice.below(shapes[i].size());
      shapes[i].erase(axis);
      models[i].erase(models[i].begin() + axis);
    } else {
      const int axis = dice.below(shapes[i].size() + 1);
      shapes[i].insert(axis, step);
      models[i].insert(models[i].begin() + axis, step);
    }
    for (const int j : {0, 1}) ASSERT_EQ(std::vector(shapes[j].begin(), shapes[j].end()), models[j]) << step;
  }
}

}  // namespace
}  // namespace raddle
