#pragma once

#include <cstdint>
#include <memory>

#include "raddle/tensor.h"

namespace raddle::nn {

/// Keys and values for decoding, allocated once and written in place. A captured function is replayed with
/// the length of the moment if it uses only `append`, `next_positions` and `attention` on the cache itself.
class RADDLE_API KeyValueCache {
 public:
  /// `shape` is `[batch, heads, capacity, size]`.
  explicit KeyValueCache(const Shape& shape, DType dtype = float32, Device device = {});
  KeyValueCache(const KeyValueCache& other);
  KeyValueCache(KeyValueCache&& other) noexcept = default;
  KeyValueCache& operator=(const KeyValueCache& other) { return *this = KeyValueCache(other); }
  KeyValueCache& operator=(KeyValueCache&& other) noexcept = default;
  ~KeyValueCache() = default;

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
  std::int64_t length() const;
  std::int64_t capacity() const { return store_.shape(3); }
  /// int32 `[count]`: the positions that the next `append` fills.
  Tensor next_positions(std::int64_t count) const;

 private:
  friend struct CacheAccess;

  void require_writable() const;
  /// Makes `keys` and `values` the last positions, from `first` on.
  void write(std::int64_t first, const Tensor& keys, const Tensor& values);
  /// The length, for an operation that a replay could not repeat with another.
  std::int64_t& host_length() const;

  Tensor store_;  ///< The keys, and then the values.
  std::shared_ptr<std::int64_t> length_;
};

}  // namespace raddle::nn
