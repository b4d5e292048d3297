#include "raddle/complex.h"

#include "ops/math_complex.h"
#include "ops/pointwise.h"
#include "ops/reinterpret.h"
#include "raddle/creation.h"
#include "raddle/manipulation.h"

namespace raddle {
namespace {

using ir::imaginary_part;
using ir::Op;
using ir::real_part;
using ops::Domain;
using ops::ElementwiseOp;
using ops::OperationScope;
using ops::pointwise;
using ops::Value;

Value unchanged(Value x, Value /*unused*/, Value /*unused*/) { return x; }

/// Queues `op`, which gets two real operands as the real parts of complex ones.
Tensor from_reals(const ElementwiseOp& op, const Operand& a, const Operand& b) {
  for (const Operand* part : {&a, &b}) {
    const DType dtype =
        part->tensor() != nullptr ? part->tensor()->dtype() : ops::default_dtype(part->scalar());
    if (is_complex(dtype)) fail<TypeError>("{}: needs real operands, not {}.", op.name, dtype);
  }
  // The last operand only promotes the others.
  return pointwise(op, Domain::any, {a, b, Scalar::complex(0, 0)});
}

Value trace_polar(Value abs, Value angle, Value /*unused*/) {
  const Value turn = real_part(angle);
  return ir::make_complex(real_part(abs) * ir::apply(Op::cos, {turn}),
                          real_part(abs) * ir::apply(Op::sin, {turn}));
}

}  // namespace

Tensor make_complex(const Operand& real, const Operand& imag) {
  static constexpr ElementwiseOp op(
      "make_complex", nullptr, ElementwiseOp::plain,
      [](Value a, Value b, Value) { return ir::make_complex(real_part(a), real_part(b)); });
  return from_reals(op, real, imag);
}

Tensor polar(const Operand& abs, const Operand& angle) {
  static constexpr ElementwiseOp op("polar", nullptr, ElementwiseOp::costly, trace_polar);
  return from_reals(op, abs, angle);
}

Tensor real(const Tensor& x) {
  static constexpr ElementwiseOp op("real", unchanged, ElementwiseOp::plain,
                                    [](Value z, Value, Value) { return real_part(z); });
  return pointwise(op, Domain::to_real, {x});
}

Tensor imag(const Tensor& x) {
  static constexpr ElementwiseOp op("imag", nullptr, ElementwiseOp::plain,
                                    [](Value z, Value, Value) { return imaginary_part(z); });
  const OperationScope scope("imag");
  return is_complex(x.dtype()) ? pointwise(op, Domain::to_real, {x}) : zeros_like(x);
}

Tensor conj(const Tensor& x) {
  static constexpr ElementwiseOp op("conj", unchanged, ElementwiseOp::plain, [](Value z, Value, Value) {
    return ir::make_complex(real_part(z), -imaginary_part(z));
  });
  return pointwise(op, Domain::any, {x});
}

Tensor angle(const Tensor& x) {
  static constexpr ElementwiseOp op(
      "angle", [](Value a, Value, Value) { return ops::complex_math::angle(ir::make_complex(a, 0)); },
      ElementwiseOp::costly, ops::complex_form<ops::complex_math::angle>);
  return pointwise(op, is_complex(x.dtype()) ? Domain::to_real : Domain::floats, {x});
}

Tensor view_as_real(const Tensor& x) {
  const OperationScope scope("view_as_real");
  if (!is_complex(x.dtype())) fail<TypeError>("view_as_real: needs a complex dtype, not {}.", x.dtype());
  return ops::reinterpret_rows(expand_dims(x, -1), real_dtype_of(x.dtype()));
}

Tensor view_as_complex(const Tensor& x) {
  const OperationScope scope("view_as_complex");
  if (x.dtype() != float32 && x.dtype() != float64)
    fail<TypeError>("view_as_complex: needs float32 or float64, not {}. Cast it with astype.", x.dtype());
  if (x.ndim() == 0 || x.shape().back() != 2)
    fail<ValueError>("view_as_complex: needs a last axis of 2, but the shape is {}.", x.shape());
  return squeeze(ops::reinterpret_rows(x, complex_dtype_of(x.dtype())), -1);
}

}  // namespace raddle
