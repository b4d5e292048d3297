#pragma once

#include <initializer_list>

#include "raddle/shape.h"

namespace raddle::ops {

/// `shape`, and then `sizes`.
inline Shape with_last(Shape shape, std::initializer_list<std::int64_t> sizes) {
  for (const std::int64_t size : sizes) shape.push_back(size);
  return shape;
}

}  // namespace raddle::ops
