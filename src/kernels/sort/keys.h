#pragma once

#include <cstdint>

#include "core/numbers.h"
#include "ir/builder.h"

// Every dtype is sorted as unsigned keys, whose ascending order is the one wanted.

namespace raddle::kernels {

struct Ordering {
  DType dtype = float32;  ///< Real, and not bool.
  bool descending = false;
  /// The result is where the elements were, so equal ones must have equal keys: both zeros, and all NaNs.
  /// Otherwise each key turns back into its element's bits.
  bool tracks_positions = false;
  int bits = 32;  ///< The low bits in which keys can differ.

  DType key_dtype() const { return size_of(dtype) == 8 ? uint64 : uint32; }
  /// What elements are loaded and stored as.
  DType bits_dtype() const { return unsigned_of_size(size_of(dtype)); }

  std::uint64_t sign() const { return std::uint64_t{1} << (8 * size_of(dtype) - 1); }
  std::uint64_t last_key() const { return 2 * sign() - 1; }
  /// The bits of the largest float that is not NaN.
  std::uint64_t infinity() const { return to_bits(highest_of(dtype), dtype); }
  /// Flipping a float's bits puts NaNs of each sign at either end. Subtracting this wraps the first ones
  /// round.
  std::uint64_t rotation() const { return sign() - 1 - infinity(); }
  /// The bits to flip last.
  std::uint64_t flips() const { return (descending ? last_key() : 0) ^ (is_signed(dtype) ? sign() : 0); }
};

ir::Value key_of(const Ordering& ordering, ir::Value bits);
ir::Value bits_of(const Ordering& ordering, ir::Value key);

}  // namespace raddle::kernels
