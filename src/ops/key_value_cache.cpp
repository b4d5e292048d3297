#include "raddle/key_value_cache.h"

#include <array>

#include "ops/pointwise.h"
#include "raddle/creation.h"
#include "raddle/indexing.h"
#include "raddle/manipulation.h"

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
  require_writable();
  write(length_, keys, values);
}

void KeyValueCache::slide(std::int64_t count, std::int64_t keep) {
  const OperationScope scope("KeyValueCache.slide");
  if (keep < 0 || keep > length_ || count < 0 || count > length_ - keep) {
    fail<ValueError>("KeyValueCache.slide: cannot drop {} positions after the first {}: the length is {}.",
                     count, keep, length_);
  }
  if (count == 0) return;
  require_writable();
  // The two places overlap, so the positions go through a copy.
  const std::array<Index, 3> later = {Slice{}, Slice{}, Slice{keep + count, length_}};
  const Tensor moved_keys = copy(slice(keys_, later));
  const Tensor moved_values = copy(slice(values_, later));
  write(keep, moved_keys, moved_values);
}

void KeyValueCache::compact(const Tensor& indices, std::int64_t keep) {
  const OperationScope scope("KeyValueCache.compact");
  if ((indices.ndim() != 1 && indices.ndim() != 3) ||
      !broadcasts_to(indices.shape(), {keys_.shape(0), keys_.shape(1), indices.shape(-1)})) {
    fail<ValueError>(
        "KeyValueCache.compact: the cache {} needs indices of shape [count] or [batch, heads, count], not "
        "{}.",
        keys_.shape(), indices.shape());
  }
  if (keep < 0 || keep > length_ || indices.shape(-1) > length_ - keep) {
    fail<ValueError>("KeyValueCache.compact: cannot keep {} positions after the first {}: the length is {}.",
                     indices.shape(-1), keep, length_);
  }
  require_writable();
  const Tensor places =
      slice(indices.ndim() == 1 ? slice(indices, {newaxis, newaxis}) : indices, {ellipsis, newaxis});
  const Tensor kept_keys = take_along_axis(keys(), places, 2);
  const Tensor kept_values = take_along_axis(values(), places, 2);
  write(keep, kept_keys, kept_values);
}

void KeyValueCache::require_writable() const {
  if (fusion::is_writable(keys_) && fusion::is_writable(values_)) return;
  fail<ValueError>(
      "{}: cannot write in place while a tensor from keys() or values() is held. Drop it, or hold a copy.",
      OperationScope::name());
}

void KeyValueCache::write(std::int64_t first, const Tensor& keys, const Tensor& values) {
  const std::array<Index, 3> place = {Slice{}, Slice{}, Slice{first, first + keys.shape(2)}};
  write_slice(keys_, place, keys, {.in_place = true});
  write_slice(values_, place, values, {.in_place = true});
  length_ = first + keys.shape(2);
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
