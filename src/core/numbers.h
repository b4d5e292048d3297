#pragma once

#include <cstdint>

#include "raddle/dtype.h"
#include "raddle/scalar.h"

// Host-side conversions. "Bits" are an element as memory holds it, zero-extended to 64 bits.

namespace raddle {

constexpr bool is_narrow_float(DType dtype) { return dtype == float16 || dtype == bfloat16; }
constexpr bool is_signed(DType dtype) { return kind_of(dtype) == DTypeKind::signed_integer; }

/// The dtype that arithmetic on `dtype` runs in.
constexpr DType accumulator_of(DType dtype) { return is_narrow_float(dtype) ? float32 : dtype; }

/// Converts as a cast does: floats round to nearest even, integers wrap, float to integer saturates, and NaN
/// gives the integer 0. Conversions to 16-bit floats go through float32.
std::uint64_t to_bits(Scalar value, DType dtype);
Scalar from_bits(std::uint64_t bits, DType dtype);

/// The ends of a dtype's range; infinities for floats.
Scalar lowest_of(DType dtype);
Scalar highest_of(DType dtype);

}  // namespace raddle
