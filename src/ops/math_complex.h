#pragma once

#include "ir/builder.h"

// The complex forms of the elementwise functions. Branch cuts are C's, and the sign of a zero picks the side.

namespace raddle::ops {
namespace complex_math {

using ir::Value;

Value abs(Value z);
Value angle(Value z);
Value sign(Value z);
Value sqrt(Value z);
Value rsqrt(Value z);
Value exp(Value z);
Value expm1(Value z);
Value log(Value z);
Value log1p(Value z);
Value log2(Value z);
Value log10(Value z);
Value pow(Value base, Value exponent);

Value sin(Value z);
Value cos(Value z);
Value tan(Value z);
Value sinh(Value z);
Value cosh(Value z);
Value tanh(Value z);
Value asin(Value z);
Value acos(Value z);
Value atan(Value z);
Value asinh(Value z);
Value acosh(Value z);
Value atanh(Value z);

}  // namespace complex_math

/// One of the above as an `ElementwiseOp::Trace`.
template <ir::Value (*function)(ir::Value)>
ir::Value complex_form(ir::Value z, ir::Value /*unused*/, ir::Value /*unused*/) {
  return function(z);
}

}  // namespace raddle::ops
