// Expands float32 math into arithmetic that vectorises. Each function reduces its argument to a short
// interval and evaluates a minimax polynomial there. The coefficients were fitted for the least error
// relative to the function's value, and rounded one at a time with the rest fitted again. Nothing relies on
// `fma` being fused.

#include <algorithm>
#include <bit>
#include <limits>
#include <numbers>
#include <span>

#include "ir/passes.h"
#include "ir/ranged_math.h"
#include "ir/rewrite.h"

namespace raddle::ir {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr int fraction_bits = 23;
constexpr int exponent_bias = 127;
constexpr double exponent_unit = 1.0 / (1 << fraction_bits);
constexpr std::int32_t sign_bit = std::numeric_limits<std::int32_t>::min();

// The high part has so few bits that its product with any exponent is exact.
constexpr double ln2_high = 0x1.62e4p-1;
constexpr double ln2_low = std::numbers::ln2 - ln2_high;

// Lowest power first.
/// (e^r - 1 - r) / r^2 for |r| <= ln(2) / 2.
constexpr std::array expm1_terms = {0.49999997, 0.166665465, 0.0416674353, 0.00836627185, 0.00138706958};
/// 2^r for |r| <= 1 / 2.
constexpr std::array exp2_terms = {1.0,           0.693147182,   0.240226477,   0.0555035993,
                                   0.00961850584, 0.00133908063, 0.000153264613};
/// (log(1 + f) - f) / f^2 for 1 + f between sqrt(1 / 2) and sqrt(2).
constexpr std::array log_terms = {-0.499999911, 0.333339483, -0.250017822, 0.199621513,
                                  -0.165701091, 0.149169251, -0.143093601, 0.0873943046};
/// sin(r) / r in r^2, for |r| <= pi / 2.
constexpr std::array sin_terms = {1.0, -0.166666595504088, 0.00833306624545318, -0.000198096028474757,
                                  2.60578050189751e-06};
/// erf(x) / x - 1 in x^2, for |x| <= 1.
constexpr std::array erf_near_terms = {0.128379121,   -0.37612325,   0.112801753,
                                       -0.0267112274, 0.00491748378, -0.000563121634};
/// log2(erfc(1 + t)) for t from 0 to 3.
constexpr std::array erf_far_terms = {-2.66841722,   -3.80718446,  -1.21681106,
                                      -0.0582343936, 0.0118667381, -0.00120983727};

Value polynomial(Value x, std::span<const double> terms) {
  Value sum = x.builder().constant(terms.back(), x.type());
  for (auto term = terms.rbegin() + 1; term != terms.rend(); ++term) sum = fma(sum, x, *term);
  return sum;
}

Value bits_of(Value x) { return bitcast(x, int32); }
Value float_of(Value bits) { return bitcast(bits, float32); }
Value clamp(Value x, double lowest, double highest) { return minimum(maximum(x, lowest), highest); }
Value with_sign_of(Value magnitude, Value x) {
  return float_of(bits_of(magnitude) | (bits_of(x) & sign_bit));
}

/// A number as `whole + rest`, in the units of some logarithm.
struct Split {
  Value biased;  ///< Its low bits hold the whole part plus a bias.
  Value rest;
};

/// Adding this rounds a small float to an integer, and leaves that integer plus `bias` in the low bits.
constexpr double rounder(int bias) { return 0x1.8p23 + bias; }

Split split_base_2(Value x, int bias) {
  const Value rounded = x + rounder(bias);
  return {bits_of(rounded), x - (rounded - rounder(bias))};
}

Split split_base_e(Value x, int bias) {
  const Value rounded = fma(x, std::numbers::log2e, rounder(bias));
  const Value whole = rounded - rounder(bias);
  return {bits_of(rounded), fma(whole, -ln2_low, fma(whole, -ln2_high, x))};
}

Value power_of_two(Value biased) { return float_of(biased << fraction_bits); }

/// Scales by a power of two that carries twice the bias. Two steps reach subnormal results and infinity.
Value scale_widely(Value x, Value twice_biased) {
  const Value half = twice_biased >> 1;
  return x * power_of_two(half) * power_of_two(twice_biased - half);
}

Value small_expm1(Value r) { return fma(r * r, polynomial(r, expm1_terms), r); }

// The lower bounds are far below the last subnormal result: processors are slow at results close to it, and
// masked scores are all at the bound.
Value lower_exp(Value x) {
  const auto [biased, rest] = split_base_e(clamp(x, -150, 89), 2 * exponent_bias);
  return scale_widely(fma(fma(polynomial(rest, expm1_terms), rest, 1), rest, 1), biased);
}

Value lower_exp2(Value x) {
  const auto [biased, rest] = split_base_2(clamp(x, -220, 129), 2 * exponent_bias);
  return scale_widely(polynomial(rest, exp2_terms), biased);
}

Value lower_expm1(Value x) {
  // Working on half of the result keeps the scale finite up to the point where the result overflows.
  const auto [biased, rest] = split_base_e(clamp(x, -20, 89), exponent_bias - 1);
  const Value scale = power_of_two(biased);
  return select(abs(x) < 0x1p-25, x, fma(scale, small_expm1(rest), scale - 0.5) * 2);
}

Value lower_tanh(Value x) {
  const auto [biased, rest] = split_base_e(minimum(abs(x), 10) * 2, exponent_bias);
  const Value scale = power_of_two(biased);
  const Value grown = fma(scale, small_expm1(rest), scale - 1);
  return with_sign_of(grown / (grown + 2), x);
}

/// Taking this from the bits of a positive number divides it by a power of two, into the interval of
/// `log_terms`.
Value excess_exponent(Value x) {
  constexpr std::int32_t root_half = 0x3f3504f3;
  return (bits_of(x) - root_half) & -(1 << fraction_bits);
}

/// A number as (1 + f) * 2^(whole * exponent_unit).
struct Factored {
  Value f;
  Value whole;
};

/// For a normal positive x.
Factored factor(Value x) {
  const Value exponent = excess_exponent(x);
  return {float_of(bits_of(x) - exponent) - 1, cast(exponent, float32)};
}

/// 1 + x. Scaling the two apart keeps the bits that their sum rounds away.
Factored factor_one_plus(Value x) {
  const Value exponent = excess_exponent(x + 1);
  // The 4 keeps the smallest scale normal.
  const Value scale_less_one = fma(float_of(std::bit_cast<std::int32_t>(4.0F) - exponent), 0.25, -1);
  return {float_of(bits_of(x) - exponent) + scale_less_one, cast(exponent, float32)};
}

Value precise_log(Factored x) {
  const Value rest = fma(x.f * x.f, polynomial(x.f, log_terms), x.whole * (ln2_low * exponent_unit));
  return fma(x.whole, ln2_high * exponent_unit, x.f + rest);
}

/// Two steps fewer, for one more rounding where `fma` is not fused.
Value plain_log(Factored x) {
  return fma(x.whole, std::numbers::ln2 * exponent_unit, fma(x.f * x.f, polynomial(x.f, log_terms), x.f));
}

/// `ordinary`, except where the logarithm of `x` is not a finite number.
Value with_log_limits(Value x, Value ordinary) {
  const Value positive = select(x > 0, ordinary, std::numeric_limits<double>::quiet_NaN());
  return select(x < infinity, select(x == 0, -infinity, positive), x);
}

Value lower_log(Value x) {
  const Value is_subnormal = x < std::numeric_limits<float>::min();
  const Value shift = select(is_subnormal, x.builder().constant(-fraction_bits / exponent_unit, float32), 0);
  const auto [f, whole] = factor(select(is_subnormal, x * (1 << fraction_bits), x));
  return with_log_limits(x, precise_log({f, whole + shift}));
}

Value lower_log1p(Value x) {
  return select(x == 0, x, with_log_limits(x + 1, precise_log(factor_one_plus(x))));
}

/// float64 absorbs the cancellation in subtracting multiples of pi, and keeps the result within [-1, 1].
Value lower_sinusoid(Op op, Value x) {
  constexpr double pi_high = 0x1.921fb54p+1;  // Exact when multiplied by any count of turns below the limit.
  constexpr double pi_low = 0x1.10b4611a62633p-29;
  constexpr double limit = 0x1p24;
  constexpr double wide_rounder = 0x1.8p52;

  const Value wide = cast(x, float64);
  const Value in_turns = wide * std::numbers::inv_pi;
  const Value rounded = (op == Op::cos ? in_turns + 0.5 : in_turns) + wide_rounder;
  const Value whole = rounded - wide_rounder;
  const Value turns = op == Op::cos ? whole - 0.5 : whole;
  const Value rest = fma(turns, -pi_low, fma(turns, -pi_high, wide));
  const Value sine = bitcast(near_sin(rest), int64);
  const Value near = cast(bitcast(sine ^ (bitcast(rounded, int64) << 63), float64), float32);

  const Variable result(near);
  const Value is_far = abs(x) > limit;
  x.builder().when(reduce_lanes(Op::bit_or, is_far),
                   [&] { result.set(select(is_far, cast(apply(op, {wide}), float32), near)); });
  return result.get();
}

Value lower_erf(Value x) {
  const Value near = fma(x, polynomial(x * x, erf_near_terms), x);
  const auto [biased, rest] = split_base_2(polynomial(minimum(abs(x), 4) - 1, erf_far_terms), exponent_bias);
  const Value far = 1 - polynomial(rest, exp2_terms) * power_of_two(biased);
  return select(abs(x) < 1, near, with_sign_of(far, x));
}

}  // namespace

Value finite_log(Value x) { return x.dtype() == float32 ? plain_log(factor(x)) : log(x); }

Value finite_log1p(Value x) {
  return x.dtype() == float32 ? plain_log(factor_one_plus(x)) : apply(Op::log1p, {x});
}

Value near_sin(Value x) { return x * polynomial(x * x, sin_terms); }

Kernel lower_math(const Kernel& kernel, std::span<const Op> kept) {
  return rewrite(kernel, [&](const Instruction& instruction, Value x) {
    if (std::find(kept.begin(), kept.end(), instruction.op) != kept.end()) return Value();
    if (instruction.op == Op::reciprocal) return 1 / x;
    if (instruction.type.dtype != float32) return Value();
    switch (instruction.op) {
      case Op::exp: return lower_exp(x);
      case Op::exp2: return lower_exp2(x);
      case Op::expm1: return lower_expm1(x);
      case Op::log: return lower_log(x);
      case Op::log1p: return lower_log1p(x);
      case Op::sin:
      case Op::cos: return lower_sinusoid(instruction.op, x);
      case Op::tanh: return lower_tanh(x);
      case Op::erf: return lower_erf(x);
      default: return Value();
    }
  });
}

}  // namespace raddle::ir
