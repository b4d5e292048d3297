#include "raddle/key_value_cache.h"

#include <array>

#include "fusion/recorder.h"
#include "kernels/attention/attention_geometry.h"
#include "kernels/attention/cache_writer.h"
#include "ops/key_value_cache.h"
#include "ops/pointwise.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/indexing.h"
#include "raddle/manipulation.h"

namespace raddle::nn {

using ops::OperationScope;

namespace {

Tensor length_in(const Tensor& table) { return slice(table, {std::int64_t{kernels::keys_column}}); }

}  // namespace

std::pair<Tensor, Tensor> CacheAccess::whole(const KeyValueCache& cache) {
  return {slice(cache.store_, {0}), slice(cache.store_, {1})};
}

bool CacheAccess::is_recorded(const KeyValueCache& cache) {
  return fusion::Recorder::current() != nullptr && cache.store_.size() > 0 && cache.capacity() < 1 << 30;
}

Tensor CacheAccess::recorded_table(const KeyValueCache& cache, std::int64_t appended) {
  fusion::Recorder& recorder = *fusion::Recorder::current();
  const std::weak_ptr<std::int64_t> length = cache.length_;
  const auto has_room = [length,
                         longest = cache.capacity() - (recorder.tally(cache.length_.get()) += appended)] {
    const std::shared_ptr<std::int64_t> now = length.lock();
    return now && *now <= longest;
  };
  const auto advance = [length, appended](std::span<std::int32_t> table) {
    const std::shared_ptr<std::int64_t> now = length.lock();
    if (now) table[kernels::keys_column] = static_cast<std::int32_t>(std::exchange(*now, *now + appended));
  };
  return recorder.run_on_host({has_room, advance}, kernels::first_page_column, cache.store_.device());
}

KeyValueCache::KeyValueCache(const KeyValueCache& other)
    : store_(other.store_), length_(std::make_shared<std::int64_t>(other.length())) {}

KeyValueCache::KeyValueCache(const Shape& shape, DType dtype, Device device)
    : length_(std::make_shared<std::int64_t>()) {
  const OperationScope scope("KeyValueCache");
  if (shape.size() != 4)
    fail<ValueError>("KeyValueCache: the shape must be [batch, heads, capacity, size], not {}.", shape);
  validate_shape("KeyValueCache", shape);
  store_ = empty({2, shape[0], shape[1], shape[2], shape[3]}, dtype, device);
}

void KeyValueCache::append(const Tensor& keys, const Tensor& values) {
  const OperationScope scope("KeyValueCache.append");
  const Shape whole = CacheAccess::whole(*this).first.shape();
  Shape expected = whole;
  if (keys.ndim() == 4) expected[2] = keys.shape(2);
  if (keys.shape() != expected || values.shape() != expected) {
    fail<ValueError>(
        "KeyValueCache.append: keys {} and values {} must both match the cache {} but for their length.",
        keys.shape(), values.shape(), whole);
  }
  if (expected[2] > capacity() - *length_) {
    fail<ValueError>(
        "KeyValueCache.append: the cache is full: {} more positions after {} exceed its capacity of {}.",
        expected[2], *length_, capacity());
  }
  require_writable();
  if (!CacheAccess::is_recorded(*this) || expected[2] == 0) return write(host_length(), keys, values);
  if (keys.device() != store_.device() || values.device() != store_.device())
    return write(*length_, keys, values);
  const auto typed = [&](const Tensor& x) {
    return x.dtype() == store_.dtype() ? x : astype(x, store_.dtype());
  };
  const std::array<Tensor, 3> operands = {typed(keys), typed(values),
                                          length_in(CacheAccess::recorded_table(*this, expected[2]))};
  fusion::update(store_,
                 kernels::cache_writer(expected, capacity(), operands[0].strides(), operands[1].strides()),
                 operands);
}

void KeyValueCache::slide(std::int64_t count, std::int64_t keep) {
  const OperationScope scope("KeyValueCache.slide");
  const std::int64_t length = host_length();
  if (keep < 0 || keep > length || count < 0 || count > length - keep) {
    fail<ValueError>("KeyValueCache.slide: cannot drop {} positions after the first {}: the length is {}.",
                     count, keep, length);
  }
  if (count == 0) return;
  require_writable();
  // The two places overlap, so the positions go through a copy.
  const std::array<Index, 3> later = {Slice{}, Slice{}, Slice{keep + count, length}};
  const Tensor moved_keys = copy(slice(keys(), later));
  const Tensor moved_values = copy(slice(values(), later));
  write(keep, moved_keys, moved_values);
}

void KeyValueCache::compact(const Tensor& indices, std::int64_t keep) {
  const OperationScope scope("KeyValueCache.compact");
  const std::int64_t length = host_length();
  const Shape whole = CacheAccess::whole(*this).first.shape();
  if ((indices.ndim() != 1 && indices.ndim() != 3) ||
      !broadcasts_to(indices.shape(), {whole[0], whole[1], indices.shape(-1)})) {
    fail<ValueError>(
        "KeyValueCache.compact: the cache {} needs indices of shape [count] or [batch, heads, count], not "
        "{}.",
        whole, indices.shape());
  }
  if (keep < 0 || keep > length || indices.shape(-1) > length - keep) {
    fail<ValueError>("KeyValueCache.compact: cannot keep {} positions after the first {}: the length is {}.",
                     indices.shape(-1), keep, length);
  }
  require_writable();
  const Tensor places =
      slice(indices.ndim() == 1 ? slice(indices, {newaxis, newaxis}) : indices, {ellipsis, newaxis});
  const Tensor kept_keys = take_along_axis(keys(), places, 2);
  const Tensor kept_values = take_along_axis(values(), places, 2);
  write(keep, kept_keys, kept_values);
}

void KeyValueCache::require_writable() const {
  if (fusion::is_writable(store_)) return;
  fail<ValueError>(
      "{}: cannot write in place while a tensor from keys() or values() is held. Drop it, or hold a copy.",
      OperationScope::name());
}

void KeyValueCache::write(std::int64_t first, const Tensor& keys, const Tensor& values) {
  const Slice place = {first, first + keys.shape(2)};
  write_slice(store_, {0, Slice{}, Slice{}, place}, keys, {.in_place = true});
  write_slice(store_, {1, Slice{}, Slice{}, place}, values, {.in_place = true});
  *length_ = first + keys.shape(2);
}

void KeyValueCache::truncate(std::int64_t length) {
  const OperationScope scope("KeyValueCache.truncate");
  std::int64_t& own = host_length();
  if (length < 0 || length > own)
    fail<ValueError>("KeyValueCache.truncate: {} is not between 0 and the cache's length, {}.", length, own);
  own = length;
}

std::int64_t& KeyValueCache::host_length() const {
  if (!length_) fail<ValueError>("{}: the cache was moved from.", OperationScope::name());
  fusion::Recorder::refuse(
      "depends on the cache's length on the host. Use next_positions, and attention on the cache itself.");
  return *length_;
}

std::int64_t KeyValueCache::length() const {
  const OperationScope scope("KeyValueCache.length");
  return host_length();
}

Tensor KeyValueCache::keys() const {
  const OperationScope scope("KeyValueCache.keys");
  return slice(store_, {0, Slice{}, Slice{}, Slice{0, host_length()}});
}

Tensor KeyValueCache::values() const {
  const OperationScope scope("KeyValueCache.values");
  return slice(store_, {1, Slice{}, Slice{}, Slice{0, host_length()}});
}

Tensor KeyValueCache::next_positions(std::int64_t count) const {
  const OperationScope scope("KeyValueCache.next_positions");
  const Tensor steps = fusion::positions({count}, int32, store_.device());
  if (CacheAccess::is_recorded(*this)) return steps + length_in(CacheAccess::recorded_table(*this));
  return steps + host_length();
}

}  // namespace raddle::nn
