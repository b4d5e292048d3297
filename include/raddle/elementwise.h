#pragma once

#include <optional>

#include "raddle/tensor.h"

// Operands broadcast and promote as in the Array API standard. At least one must be a tensor.

namespace raddle {

/// Always rounds to `dtype`, even inside a fused chain. Float to integer saturates, and NaN gives 0.
RADDLE_API Tensor astype(const Tensor& x, DType dtype);

RADDLE_API Tensor negative(const Tensor& x);
RADDLE_API Tensor positive(const Tensor& x);
RADDLE_API Tensor abs(const Tensor& x);
RADDLE_API Tensor sign(const Tensor& x);
RADDLE_API Tensor square(const Tensor& x);
RADDLE_API Tensor floor(const Tensor& x);
RADDLE_API Tensor ceil(const Tensor& x);
RADDLE_API Tensor trunc(const Tensor& x);
/// Halves go to the even neighbour.
RADDLE_API Tensor round(const Tensor& x);

// These give float32 for integers and bool.
RADDLE_API Tensor reciprocal(const Tensor& x);
RADDLE_API Tensor sqrt(const Tensor& x);
RADDLE_API Tensor rsqrt(const Tensor& x);
RADDLE_API Tensor exp(const Tensor& x);
RADDLE_API Tensor exp2(const Tensor& x);
RADDLE_API Tensor expm1(const Tensor& x);
RADDLE_API Tensor log(const Tensor& x);
RADDLE_API Tensor log1p(const Tensor& x);
RADDLE_API Tensor log2(const Tensor& x);
RADDLE_API Tensor log10(const Tensor& x);
RADDLE_API Tensor sin(const Tensor& x);
RADDLE_API Tensor cos(const Tensor& x);
RADDLE_API Tensor tan(const Tensor& x);
RADDLE_API Tensor asin(const Tensor& x);
RADDLE_API Tensor acos(const Tensor& x);
RADDLE_API Tensor atan(const Tensor& x);
RADDLE_API Tensor sinh(const Tensor& x);
RADDLE_API Tensor cosh(const Tensor& x);
RADDLE_API Tensor tanh(const Tensor& x);
RADDLE_API Tensor asinh(const Tensor& x);
RADDLE_API Tensor acosh(const Tensor& x);
RADDLE_API Tensor atanh(const Tensor& x);
RADDLE_API Tensor erf(const Tensor& x);
/// `1 - erf(x)`, accurate where that is tiny.
RADDLE_API Tensor erfc(const Tensor& x);

RADDLE_API Tensor isnan(const Tensor& x);
RADDLE_API Tensor isinf(const Tensor& x);
RADDLE_API Tensor isfinite(const Tensor& x);
/// True for negative numbers, -0 included.
RADDLE_API Tensor signbit(const Tensor& x);
RADDLE_API Tensor logical_not(const Tensor& x);
RADDLE_API Tensor bitwise_invert(const Tensor& x);

RADDLE_API Tensor add(const Operand& a, const Operand& b);
RADDLE_API Tensor subtract(const Operand& a, const Operand& b);
RADDLE_API Tensor multiply(const Operand& a, const Operand& b);
/// Gives float32 for integers.
RADDLE_API Tensor divide(const Operand& a, const Operand& b);
/// Rounds toward minus infinity. Integer division by zero gives 0.
RADDLE_API Tensor floor_divide(const Operand& a, const Operand& b);
/// Has the sign of `b`.
RADDLE_API Tensor remainder(const Operand& a, const Operand& b);
RADDLE_API Tensor pow(const Operand& a, const Operand& b);
/// NaN passes through.
RADDLE_API Tensor maximum(const Operand& a, const Operand& b);
RADDLE_API Tensor minimum(const Operand& a, const Operand& b);

// These too give float32 for integers and bool.
/// The angle of the point `(b, a)`, from -pi to pi.
RADDLE_API Tensor atan2(const Operand& a, const Operand& b);
/// `sqrt(a * a + b * b)`, with no overflow or underflow on the way.
RADDLE_API Tensor hypot(const Operand& a, const Operand& b);
/// `log(exp(a) + exp(b))`, with no overflow on the way.
RADDLE_API Tensor logaddexp(const Operand& a, const Operand& b);
/// `a * log(b)`, but 0 where `a` is 0 and `b` is not NaN.
RADDLE_API Tensor xlogy(const Operand& a, const Operand& b);
/// The magnitude of `a` with the sign of `b`.
RADDLE_API Tensor copysign(const Operand& a, const Operand& b);
/// The neighbour of `a` in the direction of `b`.
RADDLE_API Tensor nextafter(const Operand& a, const Operand& b);
/// `start + weight * (end - start)`, exact at the weights 0 and 1.
RADDLE_API Tensor lerp(const Operand& start, const Operand& end, const Operand& weight);

/// `a * b + c`, rounded once where the device has the instruction.
RADDLE_API Tensor fma(const Operand& a, const Operand& b, const Operand& c);

struct NanToNumOptions {
  double nan = 0;
  std::optional<double> posinf = {};  ///< By default the dtype's largest finite number.
  std::optional<double> neginf = {};  ///< By default its lowest.
};
/// Replaces NaN and the infinities.
RADDLE_API Tensor nan_to_num(const Tensor& x, NanToNumOptions options = {});

RADDLE_API Tensor equal(const Operand& a, const Operand& b);
RADDLE_API Tensor not_equal(const Operand& a, const Operand& b);
RADDLE_API Tensor less(const Operand& a, const Operand& b);
RADDLE_API Tensor less_equal(const Operand& a, const Operand& b);
RADDLE_API Tensor greater(const Operand& a, const Operand& b);
RADDLE_API Tensor greater_equal(const Operand& a, const Operand& b);

RADDLE_API Tensor logical_and(const Operand& a, const Operand& b);
RADDLE_API Tensor logical_or(const Operand& a, const Operand& b);
RADDLE_API Tensor logical_xor(const Operand& a, const Operand& b);
RADDLE_API Tensor bitwise_and(const Operand& a, const Operand& b);
RADDLE_API Tensor bitwise_or(const Operand& a, const Operand& b);
RADDLE_API Tensor bitwise_xor(const Operand& a, const Operand& b);
RADDLE_API Tensor bitwise_left_shift(const Operand& a, const Operand& b);
RADDLE_API Tensor bitwise_right_shift(const Operand& a, const Operand& b);

/// `a` where `condition` is true, else `b`.
RADDLE_API Tensor where(const Tensor& condition, const Operand& a, const Operand& b);
RADDLE_API Tensor clip(const Tensor& x, const std::optional<Operand>& min, const std::optional<Operand>& max);

inline Tensor operator-(const Tensor& x) { return negative(x); }
inline Tensor operator~(const Tensor& x) { return bitwise_invert(x); }
inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return divide(a, b); }
inline Tensor operator%(const Operand& a, const Operand& b) { return remainder(a, b); }
inline Tensor operator&(const Operand& a, const Operand& b) { return bitwise_and(a, b); }
inline Tensor operator|(const Operand& a, const Operand& b) { return bitwise_or(a, b); }
inline Tensor operator^(const Operand& a, const Operand& b) { return bitwise_xor(a, b); }
inline Tensor operator==(const Operand& a, const Operand& b) { return equal(a, b); }
inline Tensor operator!=(const Operand& a, const Operand& b) { return not_equal(a, b); }
inline Tensor operator<(const Operand& a, const Operand& b) { return less(a, b); }
inline Tensor operator<=(const Operand& a, const Operand& b) { return less_equal(a, b); }
inline Tensor operator>(const Operand& a, const Operand& b) { return greater(a, b); }
inline Tensor operator>=(const Operand& a, const Operand& b) { return greater_equal(a, b); }

// These rebind `a`, and keep its dtype and shape or throw. Other handles keep the old values.
RADDLE_API Tensor& operator+=(Tensor& a, const Operand& b);
RADDLE_API Tensor& operator-=(Tensor& a, const Operand& b);
RADDLE_API Tensor& operator*=(Tensor& a, const Operand& b);
RADDLE_API Tensor& operator/=(Tensor& a, const Operand& b);

}  // namespace raddle
