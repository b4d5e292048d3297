#include "ops/math_complex.h"

#include <limits>
#include <numbers>

#include "ops/real_math.h"

namespace raddle::ops::complex_math {
namespace {

using ir::make_complex;
using ir::Op;
using real_math::atan2;
using real_math::copysign;
using real_math::hypot;
using std::numbers::ln2;

constexpr double infinity = std::numeric_limits<double>::infinity();

struct Parts {
  explicit Parts(Value z) : x(real_part(z)), y(imaginary_part(z)) {}

  Value larger() const { return maximum(ir::abs(x), ir::abs(y)); }
  Value is_infinite() const { return (ir::abs(x) == infinity) | (ir::abs(y) == infinity); }
  Value constant(double number) const { return x.builder().constant(number, x.dtype()); }

  Value x;
  Value y;
};

/// The direction of e^z. An infinite result has none if y is not finite, but must stay infinite.
struct Turn {
  explicit Turn(const Parts& z) : cosine(ir::apply(Op::cos, {z.y})), sine(ir::apply(Op::sin, {z.y})) {
    cosine = select((ir::abs(z.x) == infinity) & (cosine != cosine), 1, cosine);
  }

  Value cosine;
  Value sine;
};

/// A product in which 0 wins over infinity and NaN.
Value times(Value a, Value b) {
  const Value product = a * b;
  return select((product != product) & ((a == 0) | (b == 0)), 0, product);
}

/// -i f(i z), which turns a hyperbolic function into a circular one and back.
Value turned(Value (*function)(Value), Value z) {
  const Value w = function(make_complex(-imaginary_part(z), real_part(z)));
  return make_complex(imaginary_part(w), -real_part(w));
}

Value scaled(Value z, double factor) {
  return make_complex(real_part(z) * factor, imaginary_part(z) * factor);
}

/// Kahan's method for asin and acos, in which nothing cancels.
struct Roots {
  explicit Roots(const Parts& z)
      : below(complex_math::sqrt(make_complex(1 - z.x, -z.y))),
        above(complex_math::sqrt(make_complex(1 + z.x, z.y))) {}

  Value imaginary_asin(const Parts& z) const {
    return select(z.is_infinite(), copysign(z.constant(infinity), z.y),
                  real_math::asinh(below.x * above.y - below.y * above.x));
  }

  Parts below;  ///< Of 1 - z.
  Parts above;  ///< Of 1 + z.
};

}  // namespace

Value abs(Value z) { return hypot(real_part(z), imaginary_part(z)); }

Value angle(Value z) { return atan2(imaginary_part(z), real_part(z)); }

Value sign(Value z) {
  // The magnitude of a finite number may overflow.
  const Value shrunk = select(Parts(z).larger() > 1, scaled(z, 0.5), z);
  return select(z == 0, 0, shrunk / cast(complex_math::abs(shrunk), z.dtype()));
}

Value sqrt(Value z) {
  const Parts at(z);
  // Powers of 4 keep the sum from overflowing, and subnormals from losing bits.
  const Value is_large = at.larger() > 1;
  const Value scale = select(is_large, 0x1p-2, at.constant(0x1p50));
  const Value sum = ir::abs(at.x * scale) + hypot(at.x * scale, at.y * scale);
  const Value large = ir::sqrt(sum * 0.5) * select(is_large, 2, at.constant(0x1p-25));
  const Value small = select(large == 0, 0, ir::abs(at.y) / (large + large));
  const Value root =
      make_complex(select(at.x < 0, small, large), copysign(select(at.x < 0, large, small), at.y));
  return select(ir::abs(at.y) == infinity, make_complex(infinity, at.y), root);
}

Value rsqrt(Value z) { return 1 / complex_math::sqrt(z); }

Value exp(Value z) {
  const Parts at(z);
  const Turn turn(at);
  // e^x may overflow while its product with a cosine does not.
  const Value is_large = at.x > 80;
  const Value power = ir::exp(select(is_large, at.x * 0.5, at.x));
  const auto along = [&](Value direction) {
    return times(times(power, direction), select(is_large, power, 1));
  };
  return make_complex(along(turn.cosine), along(turn.sine));
}

Value expm1(Value z) {
  const Parts at(z);
  const Parts power(complex_math::exp(z));
  const Value half_sine = ir::apply(Op::sin, {at.y * 0.5});
  const Value near = ir::apply(Op::expm1, {at.x}) * Turn(at).cosine - 2 * half_sine * half_sine;
  return make_complex(select(ir::abs(at.x) < 1, near, power.x - 1), power.y);
}

Value log(Value z) {
  const Parts at(z);
  const Value large = at.larger();
  const Value small = minimum(ir::abs(at.x), ir::abs(at.y));
  const Value near_one = ir::apply(Op::log1p, {(large - 1) * (large + 1) + small * small}) * 0.5;
  const Value half = select(large > 2, 0.5, at.constant(1));
  const Value far = ir::log(hypot(at.x * half, at.y * half)) + select(large > 2, ln2, at.constant(0));
  return make_complex(select((large > 0.5) & (large < 2), near_one, far), angle(z));
}

Value log1p(Value z) {
  const Parts at(z);
  const Parts far(complex_math::log(make_complex(1 + at.x, at.y)));
  const Value near = ir::apply(Op::log1p, {at.x * (2 + at.x) + at.y * at.y}) * 0.5;
  return make_complex(select(at.larger() < 0.5, near, far.x), far.y);
}

Value log2(Value z) { return scaled(complex_math::log(z), std::numbers::log2e); }
Value log10(Value z) { return scaled(complex_math::log(z), std::numbers::log10e); }

Value pow(Value base, Value exponent) {
  const Value power = complex_math::exp(exponent * complex_math::log(base));
  return select(exponent == 0, 1, select((base == 0) & (real_part(exponent) > 0), 0, power));
}

Value sinh(Value z) {
  const Parts at(z);
  const Turn turn(at);
  return make_complex(times(real_math::sinh(at.x), turn.cosine), times(real_math::cosh(at.x), turn.sine));
}

Value cosh(Value z) {
  const Parts at(z);
  const Turn turn(at);
  return make_complex(times(real_math::cosh(at.x), turn.cosine), times(real_math::sinh(at.x), turn.sine));
}

Value tanh(Value z) {
  const Parts at(z);
  const Turn turn(at);
  const Value grown = real_math::sinh(at.x);
  const Value inverse = 1 / (grown * grown + turn.cosine * turn.cosine);
  const Value real = times(grown * ir::sqrt(1 + grown * grown), inverse);
  return make_complex(select(ir::abs(at.x) > 20, copysign(at.constant(1), at.x), real),
                      times(turn.sine * turn.cosine, inverse));
}

Value sin(Value z) { return turned(sinh, z); }
Value cos(Value z) { return cosh(make_complex(-imaginary_part(z), real_part(z))); }
Value tan(Value z) { return turned(tanh, z); }

Value asin(Value z) {
  const Parts at(z);
  const Roots roots(at);
  const Value cosine = roots.below.x * roots.above.x - roots.below.y * roots.above.y;
  return make_complex(atan2(at.x, select(at.is_infinite(), ir::abs(at.y), cosine)), roots.imaginary_asin(at));
}

Value acos(Value z) {
  const Parts at(z);
  const Roots roots(at);
  const Value is_infinite = at.is_infinite();
  const Value turn =
      atan2(select(is_infinite, ir::abs(at.y), roots.below.x), select(is_infinite, at.x, roots.above.x));
  return make_complex(select(is_infinite, turn, turn + turn), -roots.imaginary_asin(at));
}

Value asinh(Value z) { return turned(asin, z); }

Value acosh(Value z) {
  const Parts circular(acos(z));
  return make_complex(ir::abs(circular.y), copysign(circular.x, imaginary_part(z)));
}

Value atanh(Value z) {
  const Parts at(z);
  const Value a = ir::abs(at.x);
  const Value square = at.y * at.y;
  const Value ordinary = ir::apply(Op::log1p, {4 * a / ((1 - a) * (1 - a) + square)}) * 0.25;
  // Squares would underflow beside the poles, and overflow far out, where the real part is that of 1 / z.
  const Value beside_pole = (a == 1) & (ir::abs(at.y) < 0x1p-40);
  const Value near = select(beside_pole, (ln2 - ir::log(ir::abs(at.y))) * 0.5, ordinary);
  const Value is_far = (a > 0x1p40) | (ir::abs(at.y) > 0x1p40);
  const Value far = select(at.is_infinite(), 0, real_part(1 / z));
  const Value turn =
      atan2(select(is_far, at.y * 0, at.y + at.y), select(is_far, -1, (1 - a) * (1 + a) - square));
  const Value imaginary =
      select(ir::abs(at.y) == infinity, copysign(at.constant(std::numbers::pi), at.y), turn);
  return make_complex(copysign(select(is_far, far, near), at.x), imaginary * 0.5);
}

Value atan(Value z) { return turned(atanh, z); }

}  // namespace raddle::ops::complex_math
