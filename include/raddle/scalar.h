#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "raddle/dtype.h"

namespace raddle {

/// A number that keeps every bit it was given. Like a Python number, it never widens a tensor.
class Scalar {
 public:
  template <typename T>
  requires std::is_arithmetic_v<T>
  constexpr Scalar(T value) : kind_(kind_of(dtype_of<T>())) {
    if constexpr (std::is_floating_point_v<T>) {
      bits_ = std::bit_cast<std::uint64_t>(static_cast<double>(value));
    } else {
      bits_ = static_cast<std::uint64_t>(value);
    }
  }

  constexpr DTypeKind kind() const { return kind_; }

  /// The value, converted as `static_cast` does.
  template <typename T>
  constexpr T as() const {
    if (kind_ == DTypeKind::floating) return static_cast<T>(std::bit_cast<double>(bits_));
    if (kind_ == DTypeKind::signed_integer) return static_cast<T>(static_cast<std::int64_t>(bits_));
    return static_cast<T>(bits_);
  }

 private:
  std::uint64_t bits_ = 0;
  DTypeKind kind_;
};

}  // namespace raddle
