#pragma once

#include "core/layout.h"

namespace raddle::fusion {

/// Why two views do not compose.
struct Obstacle {
  /// If not -1, this dimension runs over several axes of the shape, and cutting it into runs of `factor`
  /// helps.
  int dimension = -1;
  std::int64_t factor = 0;
};

/// `map` takes each point of `extents` to a row-major position in `shape`, and `layout` takes each point of
/// `shape` to a position in memory. Sets `result` to the one view that does both, or returns what prevents
/// that.
std::optional<Obstacle> compose(const Shape& extents, const Layout& map, const Shape& shape,
                                const Layout& layout, Layout& result);

}  // namespace raddle::fusion
