#include "core/layout.h"

#include "core/arithmetic.h"
#include "core/fail.h"

namespace raddle {

void Shape::grow(int count) {
  const int capacity = std::max(count, 2 * capacity_);
  auto* larger = new std::int64_t[capacity];
  std::copy_n(data(), size_, larger);
  delete[] heap_;
  heap_ = larger;
  capacity_ = capacity;
}

std::string to_string(const Shape& shape) {
  std::string out = "[";
  for (const std::int64_t size : shape) out += text("{}{}", out.size() > 1 ? ", " : "", size);
  return out + "]";
}

std::int64_t validate_shape(std::string_view operation, const Shape& shape) {
  // Leaves room to multiply by any element size and to round up.
  constexpr std::int64_t max_elements = std::int64_t{1} << 58;
  if (shape.size() > max_rank) {
    fail<ValueError>("{}: {} axes are more than the limit of {}.", operation, shape.size(), max_rank);
  }
  std::int64_t bound = 1;
  for (const std::int64_t size : shape) {
    if (size < 0) fail<ValueError>("{}: shape {} has a negative size.", operation, shape);
    bound = checked_multiply(bound, std::max<std::int64_t>(size, 1)).value_or(max_elements + 1);
    if (bound > max_elements) fail<ValueError>("{}: shape {} has too many elements.", operation, shape);
  }
  return element_count(shape);
}

Strides row_major_strides(const Shape& shape) {
  Strides strides = shape;
  std::int64_t stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

bool is_row_major(const Shape& shape, const Strides& strides) {
  std::int64_t expected = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != expected) return element_count(shape) == 0;
    expected *= shape[axis];
  }
  return true;
}

Reach reach_of(const Shape& shape, const Strides& strides, std::int64_t offset) {
  Reach reach{offset, offset};
  for (int axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t span = std::max<std::int64_t>(shape[axis] - 1, 0) * strides[axis];
    (span < 0 ? reach.first : reach.last) += span;
  }
  return reach;
}

bool may_overlap(const Shape& shape, const Strides& strides) {
  for (int axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t stride = std::abs(strides[axis]);
    if (stride == 0 || shape[axis] <= 1) continue;
    std::int64_t finer_reach = 0;
    for (int other = 0; other < shape.size(); ++other) {
      const std::int64_t step = std::abs(strides[other]);
      if (other != axis && step <= stride) finer_reach += step * (shape[other] - 1);
    }
    if (finer_reach >= stride) return true;
  }
  return false;
}

std::optional<Shape> try_broadcast(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  const int skipped = result.size() - shorter.size();
  for (int axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& size = result[skipped + axis];
    if (size == 1) size = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != size) return std::nullopt;
  }
  return result;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  std::optional<Shape> result = try_broadcast(a, b);
  if (!result) fail<ValueError>("broadcast_shapes: {} and {} do not broadcast.", a, b);
  return std::move(*result);
}

bool broadcasts_to(const Shape& shape, const Shape& target) { return try_broadcast(shape, target) == target; }

Strides broadcast_strides(const Shape& shape, const Strides& strides, const Shape& target) {
  Strides result = Strides::filled(target.size(), 0);
  const int skipped = target.size() - shape.size();
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) result[skipped + axis] = strides[axis];
  }
  return result;
}

std::optional<Strides> reshaped_strides(const Shape& shape, const Strides& strides, const Shape& target) {
  if (is_row_major(shape, strides)) return row_major_strides(target);
  Strides result = target;
  // The run of evenly spaced elements that the next target axis is cut from.
  std::int64_t run = 1;
  std::int64_t step = 1;
  int source = shape.size() - 1;
  for (int axis = target.size() - 1; axis >= 0; --axis) {
    for (; run % target[axis] != 0; --source) {
      if (shape[source] == 1) continue;
      if (run == 1) step = strides[source];
      if (strides[source] != step * run) return std::nullopt;
      run *= shape[source];
    }
    result[axis] = step;
    step *= target[axis];
    run /= target[axis];
  }
  return result;
}

int normalize_axis(std::string_view operation, std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail<IndexError>("{}: axis {} is out of range for a tensor with {} axes.", operation, axis, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::uint64_t axis_mask(std::string_view operation, const Axes& axes, int rank) {
  if (axes.is_all()) return rank == 0 ? 0 : ~std::uint64_t{0} >> (64 - rank);
  std::uint64_t mask = 0;
  for (const std::int64_t given : axes.list()) {
    const int axis = normalize_axis(operation, given, rank);
    if (has_axis(mask, axis))
      fail<ValueError>("{}: axes {} name axis {} twice.", operation, axes.list(), axis);
    mask |= std::uint64_t{1} << axis;
  }
  return mask;
}

}  // namespace raddle
