#pragma once

#include <cstdint>
#include <span>

#include "raddle/dtype.h"
#include "raddle/scalar.h"

// Host-side conversions. "Bits" are an element as memory holds it, zero-extended to 64 bits.

namespace raddle {

constexpr bool is_narrow_float(DType dtype) { return dtype == float16 || dtype == bfloat16; }
constexpr bool is_float8(DType dtype) { return dtype == float8_e4m3fn || dtype == float8_e5m2; }
constexpr bool is_signed(DType dtype) { return kind_of(dtype) == DTypeKind::signed_integer; }

/// The dtype that arithmetic on `dtype` runs in.
constexpr DType accumulator_of(DType dtype) {
  return is_narrow_float(dtype) || is_float8(dtype) ? float32 : dtype;
}

/// Whether back ends know the dtype. `ir::finalize` expands the others into those.
constexpr bool is_primitive(DType dtype) { return dtype <= float64; }
inline constexpr auto primitive_dtypes = std::span(dtype_table).first<static_cast<int>(float64) + 1>();

/// The unsigned integer of `size` bytes.
constexpr DType unsigned_of_size(int size) {
  return size == 1 ? uint8 : size == 2 ? uint16 : size == 4 ? uint32 : uint64;
}

/// Converts as a cast does: floats round to nearest even, integers wrap, float to integer saturates, and NaN
/// gives the integer 0. Conversions to 8- and 16-bit floats go through float32. Not for complex128, which has
/// more than 64 bits.
std::uint64_t to_bits(Scalar value, DType dtype);
Scalar from_bits(std::uint64_t bits, DType dtype);

/// The ends of a dtype's range; infinities for the floats that have them.
Scalar lowest_of(DType dtype);
Scalar highest_of(DType dtype);

}  // namespace raddle
