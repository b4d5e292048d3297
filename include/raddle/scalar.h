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

  template <ComplexNumber T>
  constexpr Scalar(T value) : Scalar(complex(value.real(), value.imag())) {}

  static constexpr Scalar complex(double real, double imaginary) {
    Scalar number = real;
    number.imaginary_ = imaginary;
    number.kind_ = DTypeKind::complex;
    return number;
  }

  constexpr DTypeKind kind() const { return kind_; }

  /// 0 unless the number is complex.
  constexpr double imag() const { return imaginary_; }

  /// The value, converted as `static_cast` does. A real type takes the real part of a complex number.
  template <typename T>
  constexpr T as() const {
    if (std::is_same_v<T, bool> && imaginary_ != 0) return static_cast<T>(true);
    if (kind_ == DTypeKind::floating || kind_ == DTypeKind::complex)
      return static_cast<T>(std::bit_cast<double>(bits_));
    if (kind_ == DTypeKind::signed_integer) return static_cast<T>(static_cast<std::int64_t>(bits_));
    return static_cast<T>(bits_);
  }
  template <ComplexNumber T>
  constexpr T as() const {
    return T(as<typename T::value_type>(), static_cast<typename T::value_type>(imaginary_));
  }

 private:
  std::uint64_t bits_ = 0;
  double imaginary_ = 0;
  DTypeKind kind_;
};

}  // namespace raddle
