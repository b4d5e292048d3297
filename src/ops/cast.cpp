#include "raddle/cast.h"

#include "ops/pointwise.h"
#include "ops/reinterpret.h"

namespace raddle {
namespace {

using ops::ElementwiseOp;
using ops::Value;

/// The way from a dtype to the unsigned integer of its size, and back. A trace gets small floats widened, so
/// it has to know the dtype itself. Kernels are also keyed on dtypes, so the names may repeat.
struct BitViews {
  ElementwiseOp to_bits;
  ElementwiseOp from_bits;
};

template <DType dtype>
Value trace_to_bits(Value x, Value /*unused*/, Value /*unused*/) {
  return ir::bitcast(ir::cast(x, dtype), unsigned_of_size(size_of(dtype)));
}

template <DType dtype>
constexpr BitViews bit_views = {{"to_bits", trace_to_bits<dtype>, ElementwiseOp::plain, trace_to_bits<dtype>},
                                {"from_bits", [](Value x, Value, Value) { return ir::bitcast(x, dtype); }}};

const BitViews& bit_views_of(DType dtype) {
  switch (dtype) {
    case float8_e4m3fn: return bit_views<float8_e4m3fn>;
    case float8_e5m2: return bit_views<float8_e5m2>;
    case float16: return bit_views<float16>;
    case bfloat16: return bit_views<bfloat16>;
    case float32: return bit_views<float32>;
    case float64: return bit_views<float64>;
    default: return bit_views<complex64>;
  }
}

Tensor map(const ElementwiseOp& op, const Tensor& x, DType dtype) {
  const Operand operand = x;
  return fusion::apply(op, {&operand, 1}, x.dtype(), dtype, x.shape(), x.device());
}

/// Casts between integers of one size keep the bits.
Tensor bitcast_elements(const Tensor& x, DType dtype) {
  const DType whole = unsigned_of_size(size_of(dtype));
  const Tensor bits = is_integer(x.dtype()) ? x : map(bit_views_of(x.dtype()).to_bits, x, whole);
  return is_integer(dtype) ? astype(bits, dtype) : map(bit_views_of(dtype).from_bits, bits, dtype);
}

}  // namespace

Tensor bitcast(const Tensor& x, DType dtype) {
  const ops::OperationScope scope("bitcast");
  if (x.dtype() == bool_ || dtype == bool_)
    fail<TypeError>("bitcast: is not defined from {} to {}. Use astype for bool.", x.dtype(), dtype);
  if (x.dtype() == dtype) return astype(x, dtype);
  if (size_of(x.dtype()) == size_of(dtype)) return bitcast_elements(x, dtype);
  if (x.ndim() == 0 || x.shape().back() * size_of(x.dtype()) % size_of(dtype) != 0) {
    fail<ValueError>(
        "bitcast: a {} tensor of shape {} needs a last axis whose bytes are a multiple of {} to become {}.",
        x.dtype(), x.shape(), size_of(dtype), dtype);
  }
  return ops::reinterpret_rows(x, dtype);
}

}  // namespace raddle
