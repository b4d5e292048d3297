#include "fusion/compose.h"

#include <array>
#include <cstdlib>

namespace raddle::fusion {
namespace {

/// Neighbouring axes of the shape over which the layout is evenly spaced.
struct Run {
  std::int64_t size;
  std::int64_t unit;  ///< Its row-major stride.
  std::int64_t stride;
  std::int64_t low;  ///< The coordinates along it that the map reaches.
  std::int64_t high;
};

}  // namespace

std::optional<Obstacle> compose(const Shape& extents, const Layout& map, const Shape& shape,
                                const Layout& layout, Layout& result) {
  // From the innermost out. A matrix product adds up to two axes to its operands'.
  std::array<Run, max_rank + 2> runs;
  int count = 0;
  std::int64_t unit = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    if (count > 0 && layout.strides[axis] == runs[count - 1].stride * runs[count - 1].size) {
      runs[count - 1].size *= shape[axis];
    } else {
      runs[count++] = {shape[axis], unit, layout.strides[axis], 0, 0};
    }
    unit *= shape[axis];
  }

  result.strides = map.strides;
  result.offset = layout.offset;
  if (count <= 1) {
    const std::int64_t stride = count == 0 ? 0 : runs[0].stride;
    for (std::int64_t& entry : result.strides) entry *= stride;
    result.offset += map.offset * stride;
    return std::nullopt;
  }

  for (int i = 0; i < count && map.offset != 0; ++i) {
    Run& run = runs[i];
    run.low = run.high = map.offset / run.unit % run.size;
    result.offset += run.low * run.stride;
  }
  for (int dimension = 0; dimension < extents.size(); ++dimension) {
    const std::int64_t distance = std::abs(map.strides[dimension]);
    if (distance == 0) continue;
    int i = count - 1;
    while (runs[i].unit > distance) --i;
    Run& run = runs[i];
    if (distance % run.unit != 0) return Obstacle{};
    const std::int64_t step = map.strides[dimension] / run.unit;
    const std::int64_t span = step * (extents[dimension] - 1);
    if (std::abs(span) >= run.size) {
      const std::int64_t factor = run.size / std::abs(step);
      const bool cuts_evenly = run.size % step == 0 && extents[dimension] % factor == 0;
      return cuts_evenly ? Obstacle{dimension, factor} : Obstacle{};
    }
    (span < 0 ? run.low : run.high) += span;
    if (run.low < 0 || run.high >= run.size) return Obstacle{};
    result.strides[dimension] = step * run.stride;
  }
  return std::nullopt;
}

}  // namespace raddle::fusion
