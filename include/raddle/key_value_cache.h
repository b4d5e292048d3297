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
  /// Drops `count` positions after the first `keep`, and moves the later ones down. Keys stay as they were
  /// rotated. Like `append`, it refuses while a view is held.
  void slide(std::int64_t count, std::int64_t keep = 0);
  /// Keeps the first `keep` positions, and after them those at `indices`: `[count]`, or `[batch, heads,
  /// count]` where either may be 1. An index out of range throws IndexError whenever the cache is read from
  /// then on.
  void compact(const Tensor& indices, std::int64_t keep = 0);

  /// Views of the positions written so far.
  Tensor keys() const;
  Tensor values() const;
  std::int64_t length() const { return length_; }
  std::int64_t capacity() const { return keys_.shape(2); }

 private:
  void require_writable() const;
  /// Makes `keys` and `values` the last positions, from `first` on.
  void write(std::int64_t first, const Tensor& keys, const Tensor& values);

  Tensor keys_;
  Tensor values_;
  std::int64_t length_ = 0;
};

}  // namespace raddle::nn
