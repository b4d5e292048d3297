// The inverse trigonometric functions. Their polynomials interpolate at Chebyshev's nodes.

#include <numbers>

#include "ops/math_complex.h"
#include "ops/pointwise.h"
#include "ops/real_math.h"
#include "raddle/elementwise.h"

namespace raddle {
namespace {

using ops::complex_form;
using ops::Domain;
using ops::ElementwiseOp;
using ops::pointwise;
using ops::Value;
using std::numbers::pi;
namespace complex_math = ops::complex_math;
namespace real_math = ops::real_math;

/// (atan(t) / t - 1) / t^2 in t^2, for |t| <= 1.
constexpr std::array atan_terms_32 = {-0.333333317, 0.199997393,  -0.142785687, 0.110337641,   -0.0865688043,
                                      0.0625016944, -0.035871539, 0.0135077714, -0.00238699732};
constexpr std::array atan_terms_64 = {-0.3333333333333333,    0.19999999999999554,   -0.14285714285648404,
                                      0.11111111107234799,    -0.09090908969557403,  0.07692305354678655,
                                      -0.06666636435777692,   0.05882074956371294,   -0.05261265735709454,
                                      0.04752086773576656,    -0.04308119655330471,  0.03872640214042632,
                                      -0.033750132001619734,  0.027567942297344678,  -0.020238706986393514,
                                      0.012756172907694298,   -0.006575683344151699, 0.002622977891906089,
                                      -0.0007518472526973822, 0.0001368724853148122, -1.1832505417555692e-05};
/// (asin(t) / t - 1) / t^2 in t^2, for |t| <= 1 / 2.
constexpr std::array asin_terms_32 = {0.166666663,  0.0750009454, 0.0445994015,
                                      0.0311006627, 0.0171492384, 0.0336908472};
constexpr std::array asin_terms_64 = {0.16666666666666669,  0.07499999999998433,  0.04464285714635543,
                                      0.030381944138531247, 0.02237217294214989,  0.017352392720869973,
                                      0.013971212973552933, 0.011479177415184906, 0.01032281435018578,
                                      0.005457506718640358, 0.01740087944269402,  -0.014851887071247204,
                                      0.028757851367421566};

Value odd_series(Value t, Value square, std::span<const double> single, std::span<const double> twice) {
  return fma(t * square, real_math::polynomial(square, t.dtype() == float32 ? single : twice), t);
}

/// The angle of a slope of `ratio`, or if `is_steep`, of its reciprocal.
Value angle_of(Value ratio, Value is_steep) {
  const Value angle = odd_series(ratio, ratio * ratio, atan_terms_32, atan_terms_64);
  return select(is_steep, pi / 2 - angle, angle);
}

Value trace_atan(Value x, Value /*unused*/, Value /*unused*/) {
  const Value a = abs(x);
  return real_math::copysign(angle_of(select(a > 1, 1 / a, a), a > 1), x);
}

/// asin(|x|) up to 1 / 2. Beyond that, half of acos(|x|).
Value reduced_asin(Value x) {
  const Value a = abs(x);
  const Value square = select(a > 0.5, (1 - a) * 0.5, a * a);
  return odd_series(select(a > 0.5, ir::sqrt(square), a), square, asin_terms_32, asin_terms_64);
}

Value trace_asin(Value x, Value /*unused*/, Value /*unused*/) {
  const Value angle = reduced_asin(x);
  return real_math::copysign(select(abs(x) > 0.5, pi / 2 - angle * 2, angle), x);
}

Value trace_acos(Value x, Value /*unused*/, Value /*unused*/) {
  const Value angle = reduced_asin(x);
  return select(abs(x) > 0.5, select(x < 0, pi - angle * 2, angle * 2),
                pi / 2 - real_math::copysign(angle, x));
}

}  // namespace

Value ops::real_math::atan2(Value y, Value x) {
  const Value small = minimum(abs(y), abs(x));
  const Value large = maximum(abs(y), abs(x));
  // Two zeros and two infinities have a direction, but no quotient.
  const Value ratio = select(small == large, cast(large != 0, x.dtype()), small / large);
  const Value angle = angle_of(ratio, abs(y) > abs(x));
  return copysign(select(signbit(x), pi - angle, angle), y);
}

Tensor asin(const Tensor& x) {
  static constexpr ElementwiseOp op("asin", trace_asin, ElementwiseOp::costly,
                                    complex_form<complex_math::asin>);
  return pointwise(op, Domain::floats, {x});
}

Tensor acos(const Tensor& x) {
  static constexpr ElementwiseOp op("acos", trace_acos, ElementwiseOp::costly,
                                    complex_form<complex_math::acos>);
  return pointwise(op, Domain::floats, {x});
}

Tensor atan(const Tensor& x) {
  static constexpr ElementwiseOp op("atan", trace_atan, ElementwiseOp::costly,
                                    complex_form<complex_math::atan>);
  return pointwise(op, Domain::floats, {x});
}

Tensor atan2(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op(
      "atan2", [](Value y, Value x, Value) { return real_math::atan2(y, x); }, ElementwiseOp::costly);
  return pointwise(op, Domain::floats, {a, b});
}

}  // namespace raddle
