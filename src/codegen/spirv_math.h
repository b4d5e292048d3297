#pragma once

#include <span>

#include "ir/builder.h"

// Vulkan's own functions are too inexact for float32, and absent for float64. These stand in for those that
// `ir::lower_math` leaves out. Nothing in them relies on `fma` being fused.

namespace raddle::codegen::spirv {

/// Leaves only `reciprocal` and float32 `exp2` of the math opcodes, and no `modulo` of floats. Unless
/// `exact_division`, quotients and square roots get a correction step.
ir::Kernel expand_math(const ir::Kernel& kernel, bool exact_division);

/// The sine or cosine of any float32 or float64, without wider floats.
ir::Value expand_sinusoid(ir::Op op, ir::Value x);

/// How float32 or float64 is stored.
struct FloatFormat {
  explicit FloatFormat(DType of)
      : dtype(of),
        is_wide(of == float64),
        integer(is_wide ? int64 : int32),
        fraction_bits(is_wide ? 52 : 23),
        bias(is_wide ? 1023 : 127) {}

  /// Of a value that is not negative: it is `significand * 2^(exponent - bias - fraction_bits)`.
  ir::Value exponent_of(ir::Value x) const { return maximum(bitcast(x, integer) >> fraction_bits, 1); }
  ir::Value significand_of(ir::Value x) const {
    return bitcast(x, integer) - ((exponent_of(x) - 1) << fraction_bits);
  }

  DType dtype;
  bool is_wide;
  DType integer;  ///< Signed, and as wide.
  int fraction_bits;
  int bias;
};

/// `term(0) + term(1) * x + ...`, with `count` terms.
ir::Value series(ir::Value x, int count, FunctionRef<double(int)> term);
double factorial(int n);

}  // namespace raddle::codegen::spirv
