#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "raddle/shape.h"

namespace raddle {

/// Where the elements of a view lie in a buffer, given its shape. All in elements.
struct Layout {
  Strides strides;
  std::int64_t offset = 0;

  friend bool operator==(const Layout&, const Layout&) = default;
};

/// The least and the greatest position that a non-empty view touches.
struct Reach {
  std::int64_t first = 0;
  std::int64_t last = 0;

  std::int64_t count() const { return last - first + 1; }
};

/// Refuses negative sizes, too many axes, and sizes whose bytes could overflow. Returns the element count.
std::int64_t validate_shape(std::string_view operation, const Shape& shape);

inline std::int64_t element_count(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t size : shape) count *= size;
  return count;
}

/// Without those that broadcasting repeats.
inline std::int64_t distinct_elements(const Shape& shape, const Strides& strides) {
  std::int64_t count = 1;
  for (int axis = 0; axis < shape.size(); ++axis) count *= strides[axis] != 0 ? shape[axis] : 1;
  return count;
}

Strides row_major_strides(const Shape& shape);
bool is_row_major(const Shape& shape, const Strides& strides);
Reach reach_of(const Shape& shape, const Strides& strides, std::int64_t offset = 0);

/// Whether a view may reach an element twice other than by broadcasting, as sliding windows do.
bool may_overlap(const Shape& shape, const Strides& strides);

/// Empty if the shapes do not broadcast.
std::optional<Shape> try_broadcast(const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& shape, const Shape& target);
/// The strides that show `shape` as `target`, which it must broadcast to.
Strides broadcast_strides(const Shape& shape, const Strides& strides, const Shape& target);

/// The strides that show a view's elements, in row-major order, as `target`. Empty if that needs a copy.
std::optional<Strides> reshaped_strides(const Shape& shape, const Strides& strides, const Shape& target);

/// Maps a negative axis to its position. Throws IndexError if it is out of range.
int normalize_axis(std::string_view operation, std::int64_t axis, int rank);
/// One bit for each chosen axis. Throws ValueError for a repeated one.
std::uint64_t axis_mask(std::string_view operation, const Axes& axes, int rank);
constexpr bool has_axis(std::uint64_t mask, int axis) { return ((mask >> axis) & 1) != 0; }

}  // namespace raddle
