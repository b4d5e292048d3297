// Casts to and from 16-bit floats as integer arithmetic. Compilers otherwise call a run-time library for each
// lane, and which functions they call varies with their version.

#include "core/numbers.h"
#include "ir/rewrite.h"

namespace raddle::ir {
namespace {

constexpr int float32_infinity = 0x7f800000;
constexpr int float16_infinity = 0x7c00;
constexpr int extra_fraction_bits = 13;  // That float32 has over float16.
constexpr int bias_difference = (127 - 15) << 23;

Value is_nan(Value x) { return apply(Op::not_equal, {x, x}); }
Value bits_of_narrow(Value x) { return cast(bitcast(x, uint16), int32); }
Value narrow_of_bits(Value bits, DType dtype) { return bitcast(cast(bits, uint16), dtype); }

/// Drops the low bits, rounding halves to even.
Value round_off(Value bits, int count) {
  return (bits + (((bits >> count) & 1) + ((1 << (count - 1)) - 1))) >> count;
}

Value widen_float16(Value x) {
  const Value bits = bits_of_narrow(x);
  const Value magnitude = bits & 0x7fff;
  const Value shifted = magnitude << extra_fraction_bits;
  const Value normal =
      select(magnitude >= float16_infinity, shifted | float32_infinity, shifted + bias_difference);
  const Value subnormal = bitcast(cast(magnitude, float32) * 0x1p-24, int32);
  return bitcast(select(magnitude < 0x400, subnormal, normal) | ((bits & 0x8000) << 16), float32);
}

Value round_to_float16(Value x) {
  const Value magnitude = abs(x);
  const Value normal = round_off(bitcast(magnitude, int32) - bias_difference, extra_fraction_bits);
  // Floats just above 0.5 are as far apart as subnormal float16 numbers, so the addition does the rounding.
  const Value subnormal = bitcast(magnitude + 0.5, int32) & 0x7ff;
  const Value rounded = select(magnitude < 0x1p-14, subnormal, minimum(normal, float16_infinity));
  return narrow_of_bits(select(is_nan(x), 0x7e00, rounded | ((bitcast(x, int32) >> 16) & 0x8000)), float16);
}

Value widen(Value x, bool keep_float16) {
  if (x.dtype() == bfloat16) return bitcast(bits_of_narrow(x) << 16, float32);
  return x.dtype() == float16 && !keep_float16 ? widen_float16(x) : cast(x, float32);
}

Value narrow(Value x, DType dtype, bool keep_float16) {
  if (dtype == bfloat16) {
    return narrow_of_bits(select(is_nan(x), 0x7fc0, round_off(bitcast(x, uint32), 16)), bfloat16);
  }
  return dtype == float16 && !keep_float16 ? round_to_float16(x) : cast(x, dtype);
}

}  // namespace

Kernel lower_narrow_floats(const Kernel& kernel, bool keep_float16, bool keep_bfloat16_rounding) {
  return rewrite(kernel, [&](const Instruction& instruction, Value x) {
    const DType dtype = instruction.type.dtype;
    if (instruction.op != Op::cast || (!is_narrow_float(x.dtype()) && !is_narrow_float(dtype)))
      return Value();
    if (dtype == bfloat16 && keep_bfloat16_rounding) return cast(widen(x, keep_float16), dtype);
    return narrow(widen(x, keep_float16), dtype, keep_float16);
  });
}

}  // namespace raddle::ir
