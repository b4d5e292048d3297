#include "raddle/key_value_cache.h"

#include <array>

#include "ops/pointwise.h"
#include "raddle/creation.h"
#include "raddle/indexing.h"

namespace raddle::nn {

using ops::OperationScope;

KeyValueCache::KeyValueCache(const Shape& shape, DType dtype, Device device) {
  const OperationScope scope("KeyValueCache");
  if (shape.size() != 4)
    fail<ValueError>("KeyValueCache: the shape must be [batch, heads, capacity, size], not {}.", shape);
  keys_ = empty(shape, dtype, device);
  values_ = empty(shape, dtype, device);
}

void KeyValueCache::append(const Tensor& keys, const Tensor& values) {
  const OperationScope scope("KeyValueCache.append");
  Shape expected = keys_.shape();
  if (keys.ndim() == 4) expected[2] = keys.shape(2);
  if (keys.shape() != expected || values.shape() != expected) {
    fail<ValueError>(
        "KeyValueCache.append: keys {} and values {} must both match the cache {} but for their length.",
        keys.shape(), values.shape(), keys_.shape());
  }
  if (expected[2] > capacity() - length_) {
    fail<ValueError>(
        "KeyValueCache.append: the cache is full: {} more positions after {} exceed its capacity of {}.",
        expected[2], length_, capacity());
  }
  if (!fusion::is_writable(keys_) || !fusion::is_writable(values_)) {
    fail<ValueError>(
        "KeyValueCache.append: cannot write in place while a tensor from keys() or values() is held. "
        "Drop it, or hold a copy.");
  }
  const std::array<Index, 3> place = {Slice{}, Slice{}, Slice{length_, length_ + expected[2]}};
  write_slice(keys_, place, keys, {.in_place = true});
  write_slice(values_, place, values, {.in_place = true});
  length_ += expected[2];
}

void KeyValueCache::truncate(std::int64_t length) {
  if (length < 0 || length > length_) {
    fail<ValueError>("KeyValueCache.truncate: {} is not between 0 and the cache's length, {}.", length,
                     length_);
  }
  length_ = length;
}

Tensor KeyValueCache::keys() const { return slice(keys_, {Slice{}, Slice{}, Slice{0, length_}}); }
Tensor KeyValueCache::values() const { return slice(values_, {Slice{}, Slice{}, Slice{0, length_}}); }

}  // namespace raddle::nn
