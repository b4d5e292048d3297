#pragma once

#include <random>
#include <vector>

#include "core/layout.h"

namespace raddle {

/// Calls `visit` with each index of `shape`, in row-major order.
template <typename Visit>
void for_each_index(const Shape& shape, const Visit& visit) {
  Shape index = Shape::filled(shape.size(), 0);
  for (std::int64_t left = element_count(shape); left > 0; --left) {
    visit(index);
    for (int axis = shape.size() - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) index[axis] = 0;
  }
}

/// Where each element of a view lies, in row-major order.
inline std::vector<std::int64_t> positions_of(const Shape& shape, const Layout& layout) {
  std::vector<std::int64_t> positions;
  for_each_index(shape, [&](const Shape& index) {
    std::int64_t& position = positions.emplace_back(layout.offset);
    for (int axis = 0; axis < shape.size(); ++axis) position += index[axis] * layout.strides[axis];
  });
  return positions;
}

/// Draws the same numbers with every standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  int below(std::int64_t count) { return static_cast<int>(engine_() % count); }
  int between(int low, int high) { return low + below(high - low + 1); }
  bool one_in(int count) { return below(count) == 0; }
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  /// A shape with `count` elements.
  Shape factors_of(std::int64_t count) {
    Shape shape;
    for (int left = below(4); left > 0; --left) {
      std::int64_t factor = 1 + below(12);
      while (count % factor != 0) --factor;
      shape.insert(below(shape.size() + 1), factor);
      count /= factor;
    }
    shape.insert(below(shape.size() + 1), count);
    return shape;
  }

  Shape permutation(int count) {
    Shape order;
    for (int i = 0; i < count; ++i) order.insert(below(i + 1), i);
    return order;
  }

 private:
  std::mt19937_64 engine_;
};

/// Permutes, flips, thins and broadcasts a row-major array. Shrinks `shape` to the view's.
inline Layout random_view(Dice& dice, Shape& shape) {
  const Shape whole = shape;
  const Strides strides = row_major_strides(whole);
  const Shape order = dice.permutation(whole.size());
  const bool permutes = dice.one_in(2);
  Layout layout;
  for (int axis = 0; axis < whole.size(); ++axis) {
    const std::int64_t source = permutes ? order[axis] : axis;
    const int step = dice.one_of({1, 1, 1, 1, 1, -1, 2, 0});
    const std::int64_t skipped = dice.one_in(5) ? dice.below(whole[source]) : 0;
    shape[axis] = (whole[source] - 1 - skipped) / std::max(step, 1) + 1;
    layout.strides.push_back(step * strides[source]);
    layout.offset += (step < 0 ? whole[source] - 1 - skipped : skipped) * strides[source];
  }
  return layout;
}

}  // namespace raddle
