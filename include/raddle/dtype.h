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
};
using enum DType;

enum class DTypeKind : std::uint8_t { boolean, signed_integer, unsigned_integer, floating };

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
});

constexpr std::string_view name_of(DType dtype) { return dtype_table[static_cast<int>(dtype)].name; }
constexpr DTypeKind kind_of(DType dtype) { return dtype_table[static_cast<int>(dtype)].kind; }
constexpr int size_of(DType dtype) { return dtype_table[static_cast<int>(dtype)].size; }
constexpr bool is_floating(DType dtype) { return kind_of(dtype) == DTypeKind::floating; }
constexpr bool is_integer(DType dtype) {
  return kind_of(dtype) == DTypeKind::signed_integer || kind_of(dtype) == DTypeKind::unsigned_integer;
}

/// The dtype called `name`. Throws TypeError if there is none.
RADDLE_API DType dtype_from_name(std::string_view name);

/// The dtype of an operation on `a` and `b`. An integer does not widen a float, and float16 with bfloat16
/// gives float32. Throws TypeError for uint64 with a signed integer.
RADDLE_API DType result_type(DType a, DType b);

/// The dtype that stores the C++ type `T`.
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
