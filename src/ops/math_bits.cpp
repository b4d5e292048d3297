// Functions of a float's representation: its sign bit, its neighbours, and the values that are not finite.

#include <algorithm>

#include "ops/pointwise.h"
#include "ops/real_math.h"
#include "raddle/complex.h"
#include "raddle/creation.h"
#include "raddle/dtype_info.h"
#include "raddle/elementwise.h"

namespace raddle {
namespace {

using ops::Domain;
using ops::ElementwiseOp;
using ops::pointwise;
using ops::Value;
namespace real_math = ops::real_math;

Value bits_of(Value x) { return bitcast(x, unsigned_of_size(size_of(x.dtype()))); }
constexpr std::uint64_t sign_bit(DType dtype) { return std::uint64_t{1} << (8 * size_of(dtype) - 1); }

/// It compares bits, since some devices take subnormal numbers for 0.
template <DType dtype>
Value trace_nextafter(Value a, Value b, Value /*unused*/) {
  constexpr std::uint64_t sign = sign_bit(dtype);
  const Value from = bits_of(cast(a, dtype));
  const Value to = bits_of(cast(b, dtype));
  const Value shrinks = ((from ^ to) >= sign) | (to < from);
  const Value moved = select((from & (sign - 1)) == 0, (to & sign) | 1, select(shrinks, from - 1, from + 1));
  const Value stays = (from == to) | (((from | to) & (sign - 1)) == 0);
  return select((a != a) | (b != b), a + b, cast(bitcast(select(stays, to, moved), dtype), a.dtype()));
}

DType dtype_beside(const Operand& a, const Operand& b) {
  if (a.tensor() == nullptr) return b.tensor() == nullptr ? float32 : b.tensor()->dtype();
  return b.tensor() == nullptr ? a.tensor()->dtype() : result_type(a.tensor()->dtype(), b.tensor()->dtype());
}

}  // namespace

Value ops::real_math::signbit(Value x) { return bits_of(x) >= sign_bit(x.dtype()); }

Value ops::real_math::copysign(Value magnitude, Value sign) {
  const std::uint64_t bit = sign_bit(sign.dtype());
  return bitcast((bits_of(magnitude) & (bit - 1)) | (bits_of(sign) & bit), sign.dtype());
}

Tensor signbit(const Tensor& x) {
  static constexpr ElementwiseOp op("signbit", [](Value a, Value, Value) {
    return is_floating(a.dtype()) ? real_math::signbit(a) : a < 0;
  });
  return pointwise(op, Domain::predicate, {x});
}

Tensor copysign(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp op("copysign",
                                    [](Value x, Value y, Value) { return real_math::copysign(x, y); });
  return pointwise(op, Domain::floats, {a, b});
}

Tensor nextafter(const Operand& a, const Operand& b) {
  static constexpr ElementwiseOp e4m3("nextafter_e4m3", trace_nextafter<float8_e4m3fn>);
  static constexpr ElementwiseOp e5m2("nextafter_e5m2", trace_nextafter<float8_e5m2>);
  static constexpr ElementwiseOp half("nextafter_f16", trace_nextafter<float16>);
  static constexpr ElementwiseOp brain("nextafter_bf16", trace_nextafter<bfloat16>);
  static constexpr ElementwiseOp single("nextafter_f32", trace_nextafter<float32>);
  static constexpr ElementwiseOp twice("nextafter_f64", trace_nextafter<float64>);
  const ops::OperationScope scope("nextafter");
  switch (dtype_beside(a, b)) {
    case float8_e4m3fn: {
      // An infinite number would round to NaN.
      const double largest = finfo(float8_e4m3fn).max;
      const bool is_number = b.tensor() == nullptr && b.scalar().kind() != DTypeKind::complex;
      return pointwise(e4m3, Domain::floats,
                       {a, is_number ? std::clamp(b.scalar().as<double>(), -largest, largest) : b});
    }
    case float8_e5m2: return pointwise(e5m2, Domain::floats, {a, b});
    case float16: return pointwise(half, Domain::floats, {a, b});
    case bfloat16: return pointwise(brain, Domain::floats, {a, b});
    case float64: return pointwise(twice, Domain::floats, {a, b});
    default: return pointwise(single, Domain::floats, {a, b});
  }
}

Tensor nan_to_num(const Tensor& x, NanToNumOptions options) {
  const ops::OperationScope scope("nan_to_num");
  if (is_complex(x.dtype())) return make_complex(nan_to_num(real(x), options), nan_to_num(imag(x), options));
  if (!is_floating(x.dtype())) return astype(x, x.dtype());
  const FloatInfo limits = finfo(x.dtype());
  const Tensor bound = where(signbit(x), options.neginf.value_or(limits.min),
                             full_like(x, options.posinf.value_or(limits.max)));
  return where(isnan(x), options.nan, where(isinf(x), bound, x));
}

}  // namespace raddle
