// Functions whose plain formula would overflow, cancel or round twice.

#include <numbers>

#include "ir/ranged_math.h"
#include "ops/pointwise.h"
#include "ops/real_math.h"
#include "raddle/elementwise.h"

namespace raddle {
namespace {

using ir::Op;
using ops::Domain;
using ops::ElementwiseOp;
using ops::pointwise;
using ops::Value;
namespace real_math = ops::real_math;

/// (1 + 2 a) exp(a^2) erfc(a) - 1 in (a - centre) / (a + centre), after Shepherd and Laframboise (1981). It
/// is interpolated at Chebyshev's nodes, for `a` from 0 to a limit past which erfc rounds to 0.
struct ErfcFit {
  double centre;
  double limit;
  std::span<const double> terms;
  std::int64_t upper_half;  ///< Of a number's bits: these square exactly.
};
constexpr std::array erfc_terms_32 = {0.276978394,    -0.0927639028,   -0.166031526,  0.164053104,
                                      -0.0542032075,  -0.00804248141,  0.00863181807, 0.00126266341,
                                      -0.00124907664, -0.000350061971, 3.29297882e-05};
constexpr std::array erfc_terms_64 = {
    0.2329951186255525,     -0.1396211168405629,     0.01537965210262074,     0.06809705425473732,
    -0.10103906603635213,   0.09373283499679412,     -0.06633036581152939,    0.03716751556249286,
    -0.016197734059115006,  0.005031969755895426,    -0.00075777334141333,    -0.00019925550755614952,
    0.000150622243948303,   -2.4403169244974074e-05, -1.1224789135154701e-05, 5.7178872846321855e-06,
    3.0135049944875397e-07, -8.351619688696847e-07,  6.270727157198311e-08,   1.1534943745754157e-07,
    -7.71541861441783e-09,  -1.3670989863347383e-08, -1.8206098680308682e-09};
constexpr ErfcFit erfc_fit_32{2, 11, erfc_terms_32, -(1 << 12)};
constexpr ErfcFit erfc_fit_64{4, 28, erfc_terms_64, -(1 << 27)};

/// (1 + 2 a) exp(a^2) erfc(a).
Value scaled_erfc(Value a, const ErfcFit& fit) {
  const Value ratio = (a - fit.centre) * ir::apply(Op::reciprocal, {a + fit.centre});
  return real_math::polynomial(ratio, fit.terms) + 1;
}

Value trace_erfc(Value x, Value /*unused*/, Value /*unused*/) {
  const bool is_single = x.dtype() == float32;
  const ErfcFit& fit = is_single ? erfc_fit_32 : erfc_fit_64;
  const Value a = minimum(abs(x), fit.limit);
  const Value scaled = scaled_erfc(a, fit) / fma(a, 2, 1);
  // The exponential would magnify the square's rounding error hundreds of times.
  const Value square = a * a;
  const Value high = bitcast(bitcast(a, is_single ? int32 : int64) & fit.upper_half, a.dtype());
  const Value lost = fma(a - high, a + high, high * high - square);
  const Value tail = fma(scaled, -lost, scaled) * ir::exp(-square);
  return select(x < 0, 2 - tail, tail);
}

/// The exponent's rounding error, at most 1e-5 of the result, is far below the precision of a 16-bit float.
Value trace_narrow_erfc(Value x, Value /*unused*/, Value /*unused*/) {
  const Value a = minimum(abs(x), erfc_fit_32.limit);
  const Value scaled = scaled_erfc(a, erfc_fit_32) * ir::apply(Op::reciprocal, {fma(a, 2, 1)});
  // In two factors, since the opcode may flush subnormal results.
  const Value root = ir::exp2(a * a * (-std::numbers::log2e / 2));
  const Value tail = scaled * root * root;
  return select(x < 0, 2 - tail, tail);
}

Value trace_exp2(Value x, Value /*unused*/, Value /*unused*/) {
  // The opcode may flush subnormal results.
  const Value is_tiny = x < -64;
  const Value power = ir::exp2(select(is_tiny, x + 64, x));
  return select(is_tiny, power * 0x1p-64, power);
}

Value trace_logaddexp(Value a, Value b, Value /*unused*/) {
  // Equal infinities have no difference.
  return maximum(a, b) + ir::finite_log1p(ir::exp(select(a == b, 0, -abs(a - b))));
}

Value trace_lerp(Value start, Value end, Value weight) {
  const Value is_near_start = abs(weight) < 0.5;
  return fma(select(is_near_start, weight, weight - 1), end - start, select(is_near_start, start, end));
}

}  // namespace

Value ops::real_math::polynomial(Value x, std::span<const double> terms) {
  Value sum = x.builder().constant(terms.back(), x.type());
  for (auto term = terms.rbegin() + 1; term != terms.rend(); ++term) sum = fma(sum, x, *term);
  return sum;
}

Value ops::real_math::hypot(Value a, Value b) {
  const bool is_single = a.dtype() == float32;
  const double limit = is_single ? 0x1p50 : 0x1p450;
  const double power = is_single ? 0x1p90 : 0x1p600;
  const Value large = maximum(abs(a), abs(b));
  const Value one = a.builder().constant(1, a.dtype());
  // Powers of two scale exactly.
  const auto factor = [&](double if_large) {
    return select(large > limit, if_large, select(large < 1 / limit, 1 / if_large, one));
  };
  const Value x = a * factor(1 / power);
  const Value y = b * factor(1 / power);
  const Scalar infinity = highest_of(a.dtype());
  return select((abs(a) == infinity) | (abs(b) == infinity), infinity,
                ir::sqrt(fma(x, x, y * y)) * factor(power));
}

Tensor erfc(const Tensor& x) {
  static constexpr ElementwiseOp op("erfc", trace_erfc, ElementwiseOp::costly);
  static constexpr ElementwiseOp narrow("narrow_erfc", trace_narrow_erfc, ElementwiseOp::costly);
  const ops::OperationScope scope("erfc");
  return pointwise(is_narrow_float(x.dtype()) ? narrow : op, Domain::floats, {x});
}

Tensor exp2(const Tensor& x) {
  static constexpr ElementwiseOp op("exp2", trace_exp2, ElementwiseOp::costly);
  return pointwise(op, Domain::floats, {x});
}

Tensor hypot(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op(
      "hypot", [](Value x, Value y, Value) { return real_math::hypot(x, y); }, ElementwiseOp::costly);
  return pointwise(op, Domain::floats, {a, b});
}

Tensor logaddexp(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op("logaddexp", trace_logaddexp, ElementwiseOp::costly);
  return pointwise(op, Domain::floats, {a, b});
}

Tensor xlogy(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op(
      "xlogy", [](Value x, Value y, Value) { return select((x == 0) & (y == y), 0, x * ir::log(y)); },
      ElementwiseOp::costly);
  return pointwise(op, Domain::floats, {a, b});
}

Tensor lerp(const Operand& start, const Operand& end, const Operand& weight) {
  static constexpr ElementwiseOp op("lerp", trace_lerp);
  return pointwise(op, Domain::floats, {start, end, weight});
}

Tensor fma(const Operand& a, const Operand& b, const Operand& c) {
  static constexpr ElementwiseOp::Trace trace = [](Value x, Value y, Value z) {
    return is_integer(x.dtype()) ? x * y + z : ir::fma(x, y, z);
  };
  static constexpr ElementwiseOp op("fma", trace, ElementwiseOp::plain, trace);
  return pointwise(op, Domain::numbers, {a, b, c});
}

}  // namespace raddle
