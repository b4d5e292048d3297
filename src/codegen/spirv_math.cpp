#include "codegen/spirv_math.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "ir/passes.h"
#include "ir/rewrite.h"

namespace raddle::codegen::spirv {
namespace {

using ir::Op;
using ir::Value;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// exp(x^2) * erfc(x) for x from 1 to 6, as a Chebyshev fit in 9.6 / (x + 2) - 2.2. Lowest power first.
constexpr std::array scaled_erfc_terms = {
    0.2214295402299318,     0.16189356804102495,    0.038560570425182426,   0.005588816281841403,
    0.00019713917772795885, -8.07922042879663e-05,  -7.340517938287998e-06, 1.9795619759276e-06,
    1.6349937383405805e-07, -7.005371793736792e-08, -5.886053299221601e-10, 2.625007492297143e-09,
    -2.68698518348558e-10,  -7.468711818050684e-11, 2.2135736614933752e-11, 4.775776110782188e-13,
    -9.369456032869593e-13};

/// (tanh(x) / x - 1) / x^2 in x^2, for |x| <= 0.625.
constexpr std::array tanh_terms = {-0.333332813, 0.133314318, -0.0537391565, 0.0206378615, -0.00570404252};

/// A number as the sum of two floats, for twice their precision.
struct Pair {
  Value high;
  Value low;
};

Value like(Value x, double number) { return x.builder().constant(number, x.type()); }
Value rounded(Value x) { return apply(Op::round, {x}); }
Value reciprocal(Value x) { return apply(Op::reciprocal, {x}); }
Value clamp(Value x, double limit) { return minimum(maximum(x, -limit), limit); }
Value is_negative(Value x) { return bitcast(x, FloatFormat(x.dtype()).integer) < 0; }
Value with_sign_of(Value magnitude, Value x) { return select(is_negative(x), -magnitude, magnitude); }

Pair exact_sum(Value a, Value b) {
  const Value sum = a + b;
  const Value from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

/// Halves of floats multiply without rounding.
Pair precise_product(Value a, Value b) {
  const FloatFormat format(a.dtype());
  const auto upper_half = [&](Value x) {
    return bitcast(bitcast(x, format.integer) & -(std::int64_t{1} << (format.fraction_bits / 2 + 1)),
                   format.dtype);
  };
  const Value a_high = upper_half(a);
  const Value b_high = upper_half(b);
  const Value a_low = a - a_high;
  const Value b_low = b - b_high;
  const Value product = a * b;
  return {product, (((a_high * b_high - product) + a_high * b_low) + a_low * b_high) + a_low * b_low};
}

/// The first part is so short that its product with any exponent is exact.
std::pair<double, double> split_ln2(const FloatFormat& format) {
  return format.is_wide ? std::pair(0x1.62e42fefa4p-1, -0x1.8432a1b0e2634p-43)
                        : std::pair(0x1.62e4p-1, 0x1.7f7d1cp-20);
}

/// x * 2^power, in two steps that reach subnormal results and infinity.
Value scale(Value x, Value power) {
  const FloatFormat format(x.dtype());
  const auto factor = [&](Value part) {
    return bitcast((part + format.bias) << format.fraction_bits, format.dtype);
  };
  return x * factor(power >> 1) * factor(power - (power >> 1));
}

/// e^r - 1 for |r| <= ln(2) / 2.
Value small_expm1(Value r) {
  return fma(r * r, series(r, r.dtype() == float64 ? 12 : 6, [](int n) { return 1 / factorial(n + 2); }), r);
}

/// e^x as `(1 + grown) * 2^power`.
struct Exponential {
  Exponential(Value x, ir::Term correction) {
    const FloatFormat format(x.dtype());
    const auto [ln2_high, ln2_low] = split_ln2(format);
    const Value bounded = clamp(x, format.is_wide ? 800 : 120);
    const Value whole = rounded(bounded * std::numbers::log2e);
    grown = small_expm1(fma(whole, -ln2_high, bounded) + fma(whole, -ln2_low, correction));
    power = cast(cast(whole, int32), format.integer);
  }

  Value value() const { return scale(grown + 1, power); }

  Value grown;
  Value power;
};

Value expand_exp2(Value x) {
  const Value bounded = clamp(x, 1100);
  const Value whole = rounded(bounded);
  return scale(small_expm1((bounded - whole) * std::numbers::ln2) + 1, cast(whole, int64));
}

Value expand_expm1(Value x) {
  const Exponential power(maximum(x, -50), 0);
  const Value unit = scale(like(x, 1), power.power);
  return select(abs(x) < 0x1p-54, x, select(x > 50, power.value(), fma(unit, power.grown, unit - 1)));
}

Value expand_tanh(Value x) {
  const Value grown = expand_expm1(minimum(abs(x), 22) * 2);
  return with_sign_of(grown / (grown + 2), x);
}

/// With the hardware's `exp2`, it is cheap enough to leave a fused chain bound by memory.
Value quick_tanh(Value x) {
  const Value size = abs(x);
  const Value near =
      fma(size * (x * x), series(x * x, tanh_terms.size(), [](int n) { return tanh_terms[n]; }), size);
  const Value far = fma(reciprocal(exp2(size * (2 * std::numbers::log2e)) + 1), -2, 1);
  const Value sign = bitcast(x, uint32) & 0x80000000U;
  return bitcast(bitcast(select(size >= 0.625, far, near), uint32) | sign, float32);
}

/// For a finite, positive x. With x = m * 2^e and s = (m - 1) / (m + 1), it is e ln 2 + 2 atanh(s).
Pair precise_log(Value x) {
  const FloatFormat format(x.dtype());
  const Value is_tiny = x < std::ldexp(1, 1 - format.bias);
  const Value bits = bitcast(select(is_tiny, x * 0x1p60, x), format.integer);
  const Value exponent = (bits - bitcast(like(x, std::sqrt(0.5)), format.integer)) >> format.fraction_bits;
  const Value m = bitcast(bits - (exponent << format.fraction_bits), format.dtype);
  const Value whole = cast(cast(exponent, int32), format.dtype) - select(is_tiny, like(x, 60), 0);

  const Pair divisor = exact_sum(m, like(x, 1));
  const Value inverse = reciprocal(divisor.high);
  const Value s = (m - 1) * inverse;
  const Pair back = precise_product(s, divisor.high);
  const Value s_low = (((m - 1) - back.high) - back.low - s * divisor.low) * inverse;

  // The cubic term is large enough for its rounding to show in a power.
  const Pair square = precise_product(s, s);
  const Pair cube = precise_product(square.high, s);
  const Value third = cube.high * (1.0 / 3);
  const Value third_low = ((cube.high - third * 2) - third + fma(square.low, s, cube.low)) * (1.0 / 3);
  const Value tail = cube.high * square.high *
                     series(square.high, format.is_wide ? 11 : 5, [](int n) { return 1.0 / (2 * n + 5); });
  const Pair half = exact_sum(s, third);
  const Value half_low = half.low + (fma(s_low, square.high, s_low) + (third_low + tail));

  const auto [ln2_high, ln2_low] = split_ln2(format);
  const Pair sum = exact_sum(whole * ln2_high, half.high * 2);
  return exact_sum(sum.high, sum.low + fma(whole, ln2_low, half_low * 2));
}

/// `ordinary`, except where the logarithm of `x` is not a finite number.
Value with_log_limits(Value x, Value ordinary) {
  return select(x > 0, select(x < infinity, ordinary, x), select(x == 0, like(x, -infinity), not_a_number));
}

Value expand_log1p(Value x) {
  const Pair sum = exact_sum(x, like(x, 1));
  const Pair log = precise_log(sum.high);
  return select(x == 0, x, with_log_limits(sum.high, log.high + (log.low + sum.low / sum.high)));
}

Value expand_pow(Value x, Value y) {
  const Value base = abs(x);
  const Pair log = precise_log(base);
  const Pair exponent = precise_product(log.high, y);
  // The correction is NaN where the exponent overflows.
  const Value correction = select(abs(exponent.high) < 800, fma(log.low, y, exponent.low), 0);
  const Value is_extreme = (base == 0) | (base == infinity);
  const Value extreme = select((base == 0) == (y < 0), like(x, infinity), 0);
  const Value magnitude =
      select(is_extreme, extreme, select(base == 1, 1, Exponential(exponent.high, correction).value()));

  const Value is_whole = floor(y) == y;
  const Value is_odd = is_whole & (floor(y * 0.5) != y * 0.5);
  const Value is_undefined = (x != x) | (y != y) | ((x < 0) & ~is_extreme & ~is_whole);
  return select((y == 0) | (x == 1), 1,
                select(is_undefined, not_a_number, select(is_odd, with_sign_of(magnitude, x), magnitude)));
}

Value expand_erf(Value x) {
  const Value near = x * series(x * x, 19, [](int n) {
                       return (n % 2 == 0 ? 2 : -2) * std::numbers::inv_sqrtpi / (factorial(n) * (2 * n + 1));
                     });
  const Value distance = minimum(abs(x), 6);
  const Value scaled = series(9.6 / (distance + 2) - 2.2, scaled_erfc_terms.size(),
                              [](int n) { return scaled_erfc_terms[n]; });
  return select(abs(x) < 1, near, with_sign_of(1 - scaled * Exponential(-distance * distance, 0).value(), x));
}

/// Long division of the significands, as many bits at a time as an integer has to spare.
Value expand_fmod(Value x, Value y) {
  const FloatFormat format(x.dtype());
  const DType unsigned_integer = format.is_wide ? uint64 : uint32;
  const int step = 8 * size_of(format.dtype) - format.fraction_bits - 1;
  const Value is_defined = (abs(x) < infinity) & (abs(y) > 0);
  const Value divides = is_defined & (abs(y) <= abs(x));
  const Value divisor = cast(select(divides, format.significand_of(abs(y)), 1), unsigned_integer);
  const Value gap = cast(select(divides, format.exponent_of(abs(x)) - format.exponent_of(abs(y)), 0), int32);
  const ir::Variable rest(cast(format.significand_of(abs(x)), unsigned_integer) % divisor);
  x.builder().loop(0, reduce_lanes(Op::maximum, gap), step, [&](Value done) {
    rest.set((rest.get() << cast(minimum(maximum(gap - done, 0), step), unsigned_integer)) % divisor);
  });
  const Value magnitude = scale(cast(rest.get(), format.dtype),
                                format.exponent_of(abs(y)) - (format.bias + format.fraction_bits));
  return select(divides, with_sign_of(magnitude, x), select(is_defined, x, not_a_number));
}

/// One Newton step, which zeros and infinities would turn into NaN.
Value improved(Value estimate, Value residual, Value slope) {
  const Value better = fma(residual, slope, estimate);
  return select((abs(better) < infinity) & (estimate != 0), better, estimate);
}

Value corrected_quotient(Value a, Value b) {
  // Scaling both keeps the divisor and its reciprocal normal.
  const double limit = std::ldexp(1, FloatFormat(a.dtype()).bias - 30);
  const Value factor =
      select(abs(b) > limit, like(a, 0x1p-60), select(abs(b) < 1 / limit, like(a, 0x1p60), 1));
  const Value inverse = reciprocal(b * factor);
  const Value estimate = a * factor * inverse;
  return improved(estimate, fma(-estimate, b * factor, a * factor), inverse);
}

Value corrected_root(Value x) {
  // The residual of a tiny operand would be subnormal.
  const Value is_tiny = x < std::ldexp(1, 60 - FloatFormat(x.dtype()).bias);
  const Value scaled = select(is_tiny, x * 0x1p100, x);
  const Value estimate = sqrt(scaled);
  const Value root = improved(estimate, fma(-estimate, estimate, scaled), reciprocal(estimate) * 0.5);
  return select(is_tiny, select(x < 0, not_a_number, root * 0x1p-50), root);
}

Value expand_function(const ir::Instruction& instruction, Value x) {
  if (!is_floating(instruction.type.dtype)) return {};
  const Value y(&x.builder(), instruction.operands[1]);
  if (instruction.op == Op::sin || instruction.op == Op::cos) return expand_sinusoid(instruction.op, x);
  if (instruction.op == Op::pow) return expand_pow(x, y);
  if (instruction.op == Op::modulo) return expand_fmod(x, y);
  if (instruction.type.dtype != float64) return instruction.op == Op::tanh ? quick_tanh(x) : Value();
  switch (instruction.op) {
    case Op::exp: return Exponential(x, 0).value();
    case Op::exp2: return expand_exp2(x);
    case Op::expm1: return expand_expm1(x);
    case Op::log: return with_log_limits(x, precise_log(x).high);
    case Op::log1p: return expand_log1p(x);
    case Op::tanh: return expand_tanh(x);
    case Op::erf: return expand_erf(x);
    default: return {};
  }
}

/// In float64, lavapipe's `trunc` keeps the fraction of a number above 2^24, and its `round` takes 1.5 to 1.
Value expand_whole(const ir::Instruction& instruction, Value x) {
  if ((instruction.op != Op::trunc && instruction.op != Op::round) || x.dtype() != float64) return {};
  const Value whole = select(x < 0, apply(Op::ceil, {x}), floor(x));
  if (instruction.op == Op::trunc) return whole;
  const Value rest = abs(x - whole);
  const Value is_odd = floor(whole * 0.5) != whole * 0.5;
  return select((rest > 0.5) | ((rest == 0.5) & is_odd), select(x < 0, whole - 1, whole + 1), whole);
}

Value correct_rounding(const ir::Instruction& instruction, Value x) {
  if (instruction.op == Op::sqrt) return corrected_root(x);
  if (instruction.op != Op::divide || !is_floating(x.dtype())) return {};
  return corrected_quotient(x, {&x.builder(), instruction.operands[1]});
}

}  // namespace

double factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }

Value series(Value x, int count, FunctionRef<double(int)> term) {
  Value sum = like(x, term(count - 1));
  for (int n = count - 2; n >= 0; --n) sum = fma(sum, x, term(n));
  return sum;
}

ir::Kernel expand_math(const ir::Kernel& kernel, bool exact_division) {
  ir::Kernel expanded = ir::lower_math(
      ir::rewrite(kernel, [](const ir::Instruction& at, Value x) { return expand_function(at, x); }),
      std::array{Op::reciprocal, Op::exp2});
  expanded = ir::rewrite(expanded, [](const ir::Instruction& at, Value x) { return expand_whole(at, x); });
  if (exact_division) return expanded;
  return ir::rewrite(expanded, [](const ir::Instruction& at, Value x) { return correct_rounding(at, x); });
}

}  // namespace raddle::codegen::spirv
