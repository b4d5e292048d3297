#include "kernels/sort/host_keys.h"

#include <algorithm>
#include <type_traits>

#include "runtime/cpu/highway_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sort/host_keys.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace raddle::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Plain loops with no branches, which the compiler vectorises for each target.
template <typename Bits>
struct Codec {
  using Key = std::conditional_t<sizeof(Bits) == 8, std::uint64_t, std::uint32_t>;
  static constexpr int sign_bit = 8 * sizeof(Bits) - 1;
  static constexpr Key sign = Key{1} << sign_bit;
  static constexpr Key last = sign | (sign - 1);

  static void encode(const KeyRules& rules, const void* from, std::int64_t count, void* to) {
    const auto* HWY_RESTRICT elements = static_cast<const Bits*>(from);
    auto* HWY_RESTRICT keys = static_cast<Key*>(to);
    const auto flips = static_cast<Key>(rules.flips);
    const auto infinity = static_cast<Key>(rules.infinity);
    const auto rotation = static_cast<Key>(rules.rotation);
    if (!rules.is_float) {
      for (std::int64_t i = 0; i < count; ++i) keys[i] = elements[i] ^ flips;
    } else if (rules.merges_equals) {
      for (std::int64_t i = 0; i < count; ++i) {
        const Key size = elements[i] & (sign - 1);
        const Key negative = Key{0} - (elements[i] >> sign_bit);
        keys[i] = (size > infinity ? last : sign + ((size ^ negative) - negative)) ^ flips;
      }
    } else {
      for (std::int64_t i = 0; i < count; ++i) {
        const Key negative = Key{0} - (elements[i] >> sign_bit);
        keys[i] = (((elements[i] ^ (negative | sign)) - rotation) & last) ^ flips;
      }
    }
  }

  static void decode(const KeyRules& rules, const void* from, std::int64_t count, void* to) {
    const auto* HWY_RESTRICT keys = static_cast<const Key*>(from);
    auto* HWY_RESTRICT elements = static_cast<Bits*>(to);
    const auto flips = static_cast<Key>(rules.flips);
    const auto rotation = static_cast<Key>(rules.rotation);
    const Key flippable = rules.is_float ? last : 0;
    for (std::int64_t i = 0; i < count; ++i) {
      const Key bits = ((keys[i] ^ flips) + rotation) & last;
      elements[i] = static_cast<Bits>(bits ^ ((((bits >> sign_bit) - 1) | sign) & flippable));
    }
  }
};

void encode_keys(const KeyRules& rules, const void* elements, std::int64_t count, void* keys) {
  switch (rules.size) {
    case 1: return Codec<std::uint8_t>::encode(rules, elements, count, keys);
    case 2: return Codec<std::uint16_t>::encode(rules, elements, count, keys);
    case 4: return Codec<std::uint32_t>::encode(rules, elements, count, keys);
    default: return Codec<std::uint64_t>::encode(rules, elements, count, keys);
  }
}

void decode_keys(const KeyRules& rules, const void* keys, std::int64_t count, void* elements) {
  switch (rules.size) {
    case 1: return Codec<std::uint8_t>::decode(rules, keys, count, elements);
    case 2: return Codec<std::uint16_t>::decode(rules, keys, count, elements);
    case 4: return Codec<std::uint32_t>::decode(rules, keys, count, elements);
    default: return Codec<std::uint64_t>::decode(rules, keys, count, elements);
  }
}

template <typename Key>
void count_lesser(const Key* keys, int count, Key* ranks) {
  constexpr hn::ScalableTag<Key> tag;
  constexpr int lanes = hn::MaxLanes(tag);
  const auto one = hn::Set(tag, 1);
  for (int first = 0; first < count; first += 2 * lanes) {
    const auto low = hn::LoadU(tag, keys + first);
    const auto high = hn::LoadU(tag, keys + first + lanes);
    auto low_ranks = hn::Zero(tag);
    auto high_ranks = hn::Zero(tag);
    for (int i = 0; i < count; ++i) {
      const auto other = hn::Set(tag, keys[i]);
      low_ranks = hn::Add(low_ranks, hn::IfThenElseZero(hn::Lt(other, low), one));
      high_ranks = hn::Add(high_ranks, hn::IfThenElseZero(hn::Lt(other, high), one));
    }
    hn::StoreU(low_ranks, tag, ranks + first);
    hn::StoreU(high_ranks, tag, ranks + first + lanes);
  }
}

template <typename Key>
int find_below(const Key* keys, int count, Key limit, int* places) {
  constexpr hn::ScalableTag<Key> tag;
  constexpr int lanes = hn::MaxLanes(tag);
  int found = 0;
  for (int first = 0; first < count; first += lanes) {
    if (hn::AllFalse(tag, hn::Lt(hn::LoadU(tag, keys + first), hn::Set(tag, limit)))) continue;
    for (int i = first; i < std::min(first + lanes, count); ++i) {
      places[found] = i;
      found += keys[i] < limit ? 1 : 0;
    }
  }
  return found;
}

}  // namespace
}  // namespace raddle::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace raddle::kernels {

void encode_keys(const KeyRules& rules, const void* elements, std::int64_t count, void* keys) {
  RADDLE_DISPATCH(encode_keys)(rules, elements, count, keys);
}

void decode_keys(const KeyRules& rules, const void* keys, std::int64_t count, void* elements) {
  RADDLE_DISPATCH(decode_keys)(rules, keys, count, elements);
}

void count_lesser(const std::uint32_t* keys, int count, std::uint32_t* ranks) {
  RADDLE_DISPATCH(count_lesser<std::uint32_t>)(keys, count, ranks);
}

void count_lesser(const std::uint64_t* keys, int count, std::uint64_t* ranks) {
  RADDLE_DISPATCH(count_lesser<std::uint64_t>)(keys, count, ranks);
}

int find_below(const std::uint32_t* keys, int count, std::uint32_t limit, int* places) {
  return RADDLE_DISPATCH(find_below<std::uint32_t>)(keys, count, limit, places);
}

int find_below(const std::uint64_t* keys, int count, std::uint64_t limit, int* places) {
  return RADDLE_DISPATCH(find_below<std::uint64_t>)(keys, count, limit, places);
}

}  // namespace raddle::kernels
#endif
