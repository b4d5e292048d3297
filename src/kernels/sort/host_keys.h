#pragma once

#include <cstdint>

#include "kernels/sort/keys.h"

// The vector loops of the CPU's sort. `Key` is the ordering's `key_dtype`: std::uint32_t or std::uint64_t.

namespace raddle::kernels {

/// What the loops need of an ordering, worked out once.
struct KeyRules {
  explicit KeyRules(const Ordering& ordering)
      : size(size_of(ordering.dtype)),
        is_float(is_floating(ordering.dtype)),
        merges_equals(ordering.tracks_positions),
        infinity(is_float ? ordering.infinity() : 0),
        rotation(is_float ? ordering.rotation() : 0),
        flips(ordering.flips()) {}

  int size;
  bool is_float;
  bool merges_equals;
  std::uint64_t infinity;
  std::uint64_t rotation;
  std::uint64_t flips;
};

/// These loops may read keys, and write ranks, up to this many entries past their count.
inline constexpr int key_padding = 64;

/// As `key_of` and `bits_of`.
void encode_keys(const KeyRules& rules, const void* elements, std::int64_t count, void* keys);
void decode_keys(const KeyRules& rules, const void* keys, std::int64_t count, void* elements);

/// For each key, how many of them are less.
void count_lesser(const std::uint32_t* keys, int count, std::uint32_t* ranks);
void count_lesser(const std::uint64_t* keys, int count, std::uint64_t* ranks);

/// Lists where the keys below `limit` are, and returns how many there are.
int find_below(const std::uint32_t* keys, int count, std::uint32_t limit, int* places);
int find_below(const std::uint64_t* keys, int count, std::uint64_t limit, int* places);

}  // namespace raddle::kernels
