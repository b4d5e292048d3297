#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "raddle/export.h"

namespace raddle {

/// The type of a tensor's elements.
enum class DType : std::uint8_t {
  bool_,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  float8_e4m3fn,  ///< Up to 448, with no infinity: what overflows becomes NaN.
  float8_e5m2,    ///< Up to 57344, with infinities.
  complex64,      ///< A float32 real part, then the imaginary one.
  complex128,
};
using enum DType;

enum class DTypeKind : std::uint8_t { boolean, signed_integer, unsigned_integer, floating, complex };

struct DTypeInfo {
  DType dtype;
  std::string_view name;
  DTypeKind kind;
  int size;  ///< In bytes.
};

/// Every dtype, in the order of the enumeration.
inline constexpr auto dtype_table = std::to_array<DTypeInfo>({
    {bool_, "bool", DTypeKind::boolean, 1},
    {int8, "int8", DTypeKind::signed_integer, 1},
    {int16, "int16", DTypeKind::signed_integer, 2},
    {int32, "int32", DTypeKind::signed_integer, 4},
    {int64, "int64", DTypeKind::signed_integer, 8},
    {uint8, "uint8", DTypeKind::unsigned_integer, 1},
    {uint16, "uint16", DTypeKind::unsigned_integer, 2},
    {uint32, "uint32", DTypeKind::unsigned_integer, 4},
    {uint64, "uint64", DTypeKind::unsigned_integer, 8},
    {float16, "float16", DTypeKind::floating, 2},
    {bfloat16, "bfloat16", DTypeKind::floating, 2},
    {float32, "float32", DTypeKind::floating, 4},
    {float64, "float64", DTypeKind::floating, 8},
    {float8_e4m3fn, "float8_e4m3fn", DTypeKind::floating, 1},
    {float8_e5m2, "float8_e5m2", DTypeKind::floating, 1},
    {complex64, "complex64", DTypeKind::complex, 8},
    {complex128, "complex128", DTypeKind::complex, 16},
});

constexpr std::string_view name_of(DType dtype) { return dtype_table[static_cast<int>(dtype)].name; }
constexpr DTypeKind kind_of(DType dtype) { return dtype_table[static_cast<int>(dtype)].kind; }
constexpr int size_of(DType dtype) { return dtype_table[static_cast<int>(dtype)].size; }
/// False for complex dtypes.
constexpr bool is_floating(DType dtype) { return kind_of(dtype) == DTypeKind::floating; }
constexpr bool is_complex(DType dtype) { return kind_of(dtype) == DTypeKind::complex; }
constexpr bool is_integer(DType dtype) {
  return kind_of(dtype) == DTypeKind::signed_integer || kind_of(dtype) == DTypeKind::unsigned_integer;
}

/// The dtype of a complex number's parts. Any other dtype is its own.
constexpr DType real_dtype_of(DType dtype) {
  return dtype == complex64 ? float32 : dtype == complex128 ? float64 : dtype;
}
/// The dtype that `dtype` promotes to beside a complex number.
constexpr DType complex_dtype_of(DType dtype) {
  return real_dtype_of(dtype) == float64 ? complex128 : complex64;
}

/// The dtype called `name`. Throws TypeError if there is none.
RADDLE_API DType dtype_from_name(std::string_view name);

/// The dtype of an operation on `a` and `b`. An integer does not widen a float, and two different floats of
/// one size give float32. Throws TypeError for uint64 with a signed integer.
RADDLE_API DType result_type(DType a, DType b);

/// `std::complex<float>`, `std::complex<double>` and types like them, known without including `<complex>`.
template <typename T>
concept ComplexNumber = requires(const T& z) {
  T(z.real(), z.imag());
  requires std::is_floating_point_v<typename T::value_type>;
  requires sizeof(T) == 2 * sizeof(typename T::value_type) && sizeof(T) <= 16;
};

/// The dtype that stores the C++ type `T`.
template <ComplexNumber T>
constexpr DType dtype_of() {
  return sizeof(T) == 8 ? complex64 : complex128;
}
template <typename T>
requires(std::is_arithmetic_v<T> && sizeof(T) <= 8) constexpr DType dtype_of() {
  constexpr DTypeKind kind = std::is_same_v<std::remove_cv_t<T>, bool> ? DTypeKind::boolean
                             : std::is_floating_point_v<T>             ? DTypeKind::floating
                             : std::is_signed_v<T>                     ? DTypeKind::signed_integer
                                                                       : DTypeKind::unsigned_integer;
  for (const DTypeInfo& info : dtype_table) {
    if (info.kind == kind && info.size == sizeof(T)) return info.dtype;
  }
  return bool_;
}

}  // namespace raddle
