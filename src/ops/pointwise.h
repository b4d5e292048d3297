#pragma once

#include <initializer_list>

#include "core/fail.h"
#include "core/numbers.h"
#include "fusion/graph.h"

// What the operation families share.

namespace raddle::ops {

using fusion::OperationScope;
using ir::Value;
using kernels::ElementwiseOp;

/// The dtypes that an elementwise operation takes and gives.
enum class Domain : std::uint8_t {
  any,
  to_real,  ///< As `any`, but complex operands give the dtype of their parts.
  numbers,  ///< Not bool.
  floats,   ///< Integers and bool become float32.
  bits,     ///< Integers and bool.
  integers,
  predicate,  ///< Takes any, and gives bool.
  logic,      ///< Takes any as its truth, and gives bool.
};

/// Broadcasts and promotes the operands, checks them, and queues `op`.
Tensor pointwise(const ElementwiseOp& op, Domain domain, std::initializer_list<Operand> operands);

/// The dtype that stands for a number on its own: bool, int64, float32 or complex64.
DType default_dtype(Scalar value);
/// float32 for a complex dtype too, so that operations on real floats refuse it when they cast.
constexpr DType floating_dtype(DType dtype) { return is_floating(dtype) ? dtype : float32; }

/// Throws ValueError if `value` is an integer that `dtype` cannot hold.
void require_fits(Scalar value, DType dtype);

/// A pending, row-major copy of `operand`, broadcast to `shape`. A number is taken as `dtype`.
Tensor fill(const Operand& operand, const Shape& shape, DType dtype, Device device);

/// `x` as float32 if it is a smaller float, an integer or bool. Throws TypeError if it is complex.
Tensor widened(const Tensor& x);

}  // namespace raddle::ops
