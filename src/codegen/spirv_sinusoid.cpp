// Sine and cosine. An angle becomes a count of quarter turns and a rest: by subtracting pi / 2 in parts if it
// is small (Cody and Waite), and otherwise in fixed point (Payne and Hanek).

#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

#include "codegen/spirv_math.h"

namespace raddle::codegen::spirv {
namespace {

using ir::Op;
using ir::Value;

constexpr int limb_bits = 32;
constexpr std::uint64_t limb_mask = 0xffffffff;

/// 1 / (2 pi) in fixed point, with two limbs before the point.
constexpr std::array<std::uint32_t, 40> turns_per_radian = {
    0,          0,          0x28be60db, 0x9391054a, 0x7f09d5f4, 0x7d4d3770, 0x36d8a566, 0x4f10e410,
    0x7f9458ea, 0xf7aef158, 0x6dc91b8e, 0x909374b8, 0x01924bba, 0x82746487, 0x3f877ac7, 0x2c4a69cf,
    0xba208d7d, 0x4baed121, 0x3a671c09, 0xad17df90, 0x4e64758e, 0x60d4ce7d, 0x272117e2, 0xef7e4a0e,
    0xc7fe25ff, 0xf7816603, 0xfbcbc462, 0xd6829b47, 0xdb4d9fb3, 0xc9f2c26d, 0xd3d18fd9, 0xa797fa8b,
    0x5d49eeb1, 0xfaf97c5e, 0xcf41ce7d, 0xe294a4ba, 0x9afed7ec, 0x47e35742, 0x1580cc11, 0xbf1edaea};

/// pi / 2. All but the last part are so short that their products with a small count are exact.
constexpr std::array quarter_turn_float32 = {0x1.922p+0, -0x1.2aep-18, -0x1.deap-31, 0x1.184698p-44};
constexpr std::array quarter_turn_float64 = {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69,
                                             0x1.b839a252049c1p-104};

struct Angle {
  Value quarters;  ///< int32.
  Value rest;      ///< Within about pi / 4 of 0.
};

Angle reduce_small(Value x) {
  const Value quarters = apply(Op::round, {x * (2 * std::numbers::inv_pi)});
  for (const double part : x.dtype() == float64 ? quarter_turn_float64 : quarter_turn_float32)
    x = fma(quarters, -part, x);
  return {cast(quarters, int32), x};
}

/// The limbs of 2^power / (2 pi) after the point, lowest first. Those before it only make whole turns.
std::vector<Value> window_at(Value power, int highest_power, int limbs) {
  const Value position = power + 2 * limb_bits;
  const Value first = position >> 5;
  const auto limb_after = [&](int count) {
    Value limb = power.builder().constant(turns_per_radian[count], power.type().with(uint32));
    for (int i = 1; i <= highest_power / limb_bits + 2; ++i)
      limb = select(first == i, turns_per_radian[i + count], limb);
    return cast(limb, uint64);
  };
  const Value shift = cast(limb_bits - (position & (limb_bits - 1)), uint64);
  std::vector<Value> window;
  Value lower = limb_after(limbs);
  for (int i = limbs - 1; i >= 0; --i) {
    const Value upper = limb_after(i);
    window.push_back(((upper << limb_bits | lower) >> shift) & limb_mask);
    lower = upper;
  }
  return window;
}

Angle reduce_large(Value x) {
  const FloatFormat format(x.dtype());
  // Enough for the significand, the longest cancellation, and the result.
  const int limbs = format.is_wide ? 6 : 3;
  const Value power = cast(format.exponent_of(x), int32) - (format.bias + format.fraction_bits);
  const std::vector<Value> window = window_at(power, format.bias - format.fraction_bits, limbs);
  const Value significand = cast(format.significand_of(x), uint64);

  std::vector<Value> turn(limbs, x.builder().constant(0, significand.type()));
  for (int half = 0; half < size_of(format.dtype) / 4; ++half) {
    const Value factor = (significand >> half * limb_bits) & limb_mask;
    ir::Term carry = 0;
    for (int i = half; i < limbs; ++i) {
      const Value sum = window[i - half] * factor + turn[i] + carry;
      turn[i] = sum & limb_mask;
      carry = sum >> limb_bits;
    }
  }

  // Past the middle of a quarter, the complement is the distance to the next one.
  const Value top = cast(turn.back(), uint32);
  const Value is_past_middle = (top & 1 << 29) != 0;
  Value distance = x.builder().constant(0, x.type());
  for (int i = 0; i < limbs; ++i) {
    Value limb = cast(turn[i], uint32);
    limb = select(is_past_middle, ~limb, limb) & (i == limbs - 1 ? limb_mask >> 3 : limb_mask);
    distance = fma(cast(limb, format.dtype), std::ldexp(1, (i - limbs) * limb_bits), distance);
  }
  return {cast((top + (1 << 29)) >> 30, int32),
          select(is_past_middle, -distance, distance) * (2 * std::numbers::pi)};
}

}  // namespace

Value expand_sinusoid(Op op, Value x) {
  const FloatFormat format(x.dtype());
  const Value magnitude = abs(x);
  const Angle small = reduce_small(magnitude);
  const ir::Variable quarters(small.quarters);
  const ir::Variable rest(small.rest);
  const Value is_large = magnitude > (format.is_wide ? 0x1p20 : 6000);
  x.builder().when(reduce_lanes(Op::bit_or, is_large), [&] {
    const Angle large = reduce_large(magnitude);
    quarters.set(select(is_large, large.quarters, small.quarters));
    rest.set(select(is_large, large.rest, small.rest));
  });

  const Value r = rest.get();
  const int terms = format.is_wide ? 8 : 4;
  const auto taylor = [&](int lowest_power) {
    return series(r * r, terms,
                  [&](int n) { return (n % 2 == 0 ? -1 : 1) / factorial(2 * n + lowest_power); });
  };
  const Value sine = fma(r * r * r, taylor(3), r);
  const Value cosine = fma(r * r, taylor(2), 1);
  const Value quarter = quarters.get() + (op == Op::cos ? 1 : 0);
  const Value value = select((quarter & 1) == 0, sine, cosine);
  Value negates = (quarter & 2) != 0;
  if (op == Op::sin) negates = negates ^ (bitcast(x, format.integer) < 0);
  return select(magnitude < std::numeric_limits<double>::infinity(), select(negates, -value, value),
                std::numeric_limits<double>::quiet_NaN());
}

}  // namespace raddle::codegen::spirv
