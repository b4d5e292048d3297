#pragma once

#include <cstdint>

#include "raddle/tensor.h"

namespace raddle::nn {

/// Keys and values for decoding, allocated once and written in place.
class RADDLE_API KeyValueCache {
 public:
  /// `shape` is `[batch, heads, capacity, size]`.
  explicit KeyValueCache(const Shape& shape, DType dtype = float32, Device device = {});

  /// Adds `[batch, heads, length, size]` at the end. Throws ValueError, and changes nothing, if the cache is
  /// full or a tensor from `keys()` or `values()` is still held, since the write would then need a copy.
  void append(const Tensor& keys, const Tensor& values);
  /// Keeps the first `length` positions.
  void truncate(std::int64_t length);

  /// Views of the positions written so far.
  Tensor keys() const;
  Tensor values() const;
  std::int64_t length() const { return length_; }
  std::int64_t capacity() const { return keys_.shape(2); }

 private:
  Tensor keys_;
  Tensor values_;
  std::int64_t length_ = 0;
};

}  // namespace raddle::nn
