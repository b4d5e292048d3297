#pragma once

#include <span>

#include "ir/builder.h"

// Functions of float32 and float64 that have no opcode, for the operations that share them. Each is within a
// few units in the last place, has C's special values, and does not rely on `fma` being fused.

namespace raddle::ops::real_math {

using ir::Value;

/// The lowest power comes first.
Value polynomial(Value x, std::span<const double> terms);

Value signbit(Value x);
Value copysign(Value magnitude, Value sign);
Value hypot(Value a, Value b);
Value atan2(Value y, Value x);
Value sinh(Value x);
Value cosh(Value x);
Value asinh(Value x);

}  // namespace raddle::ops::real_math
