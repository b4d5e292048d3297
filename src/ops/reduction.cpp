#include "raddle/reduction.h"

#include <algorithm>
#include <cstdlib>

#include "lang/team.h"
#include "ops/pointwise.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"

namespace raddle {
namespace {

using ir::Op;
using kernels::Term;
using ops::OperationScope;

/// A tensor's axes, sorted into those that stay and those that are folded.
struct Partition {
  Partition(const Tensor& x, const Axes& axes, bool keepdims) {
    const std::uint64_t mask = axis_mask(OperationScope::name(), axes, x.ndim());
    for (int axis = 0; axis < x.ndim(); ++axis) {
      if (!has_axis(mask, axis)) order.push_back(axis);
      if (!has_axis(mask, axis) || keepdims) shape.push_back(has_axis(mask, axis) ? 1 : x.shape()[axis]);
    }
    kept = order.size();
    for (int axis = 0; axis < x.ndim(); ++axis) {
      if (!has_axis(mask, axis)) continue;
      order.push_back(axis);
      length *= x.shape()[axis];
    }
  }

  void require_elements(const Tensor& x) const {
    if (length > 0) return;
    fail<ValueError>("{}: an empty axis of shape {} has no extreme.", OperationScope::name(), x.shape());
  }

  Shape order;  ///< The kept axes, then the folded ones.
  Shape shape;  ///< Of the result.
  int kept = 0;
  std::int64_t length = 1;
};

Tensor fold(Op combine, const Tensor& x, Partition parts, DType dtype) {
  if (parts.length == 0) return full(parts.shape, lang::identity_of(combine, dtype), dtype, x.device());
  if (parts.length == 1) return reshape(fusion::cast(x, dtype), parts.shape);
  // The order is free, so it follows memory.
  std::sort(parts.order.begin() + parts.kept, parts.order.end(), [&](std::int64_t a, std::int64_t b) {
    return std::pair(-std::abs(x.strides()[a]), a) < std::pair(-std::abs(x.strides()[b]), b);
  });
  return fusion::reduce(combine, Term::value, permute_dims(x, parts.order), {}, parts.shape, dtype);
}

Tensor total(const char* name, Op combine, const Tensor& x, const Axes& axes, ReduceOptions options) {
  const OperationScope scope(name);
  const DType whole = kind_of(x.dtype()) == DTypeKind::unsigned_integer ? uint64 : int64;
  return fold(combine, x, {x, axes, options.keepdims},
              is_floating(x.dtype()) || is_complex(x.dtype()) ? x.dtype() : whole);
}

DType mean_dtype(DType dtype) { return is_complex(dtype) ? dtype : ops::floating_dtype(dtype); }

/// The sum over `divisor_offset` less than the count, in the accumulator's dtype.
Tensor wide_mean(const Tensor& x, const Axes& axes, bool keepdims, double divisor_offset = 0) {
  const Partition parts(x, axes, keepdims);
  return fold(Op::add, x, parts, accumulator_of(mean_dtype(x.dtype()))) /
         std::max(static_cast<double>(parts.length) - divisor_offset, 0.0);
}

/// Real, also for complex numbers.
Tensor wide_variance(const Tensor& x, const Axes& axes, VarianceOptions options) {
  const Tensor distance = x - wide_mean(x, axes, true);
  return wide_mean(square(is_complex(x.dtype()) ? abs(distance) : distance), axes, options.keepdims,
                   options.correction);
}

void require_order(const Tensor& x) {
  if (!is_complex(x.dtype())) return;
  fail<TypeError>("{}: {} has no order. Take real, imag or abs first.", OperationScope::name(), x.dtype());
}

Tensor extreme(const char* name, Op combine, const Tensor& x, const Axes& axes, bool keepdims) {
  const OperationScope scope(name);
  const Partition parts(x, axes, keepdims);
  require_order(x);
  parts.require_elements(x);
  if (x.dtype() == bool_) combine = combine == Op::maximum ? Op::bit_or : Op::bit_and;
  return fold(combine, x, parts, x.dtype());
}

/// Two passes, the extreme and then its first position, so that no kernel needs pairs.
Tensor locate(const char* name, Op combine, const Tensor& x, std::optional<int> axis, bool keepdims) {
  const OperationScope scope(name);
  const Axes axes = axis ? Axes(*axis) : Axes();
  const Partition parts(x, axes, keepdims);
  require_order(x);
  if (parts.length == 1) return zeros(parts.shape, int64, x.device());
  const Tensor target = extreme(name, combine, x, axes, true);
  const Tensor found =
      fusion::reduce(Op::minimum, Term::match, permute_dims(x, parts.order),
                     permute_dims(target, parts.order), parts.shape, fusion::integers_for(0, parts.length));
  return found.dtype() == int64 ? found : astype(found, int64);
}

}  // namespace

Tensor sum(const Tensor& x, const Axes& axes, ReduceOptions options) {
  return total("sum", Op::add, x, axes, options);
}

Tensor prod(const Tensor& x, const Axes& axes, ReduceOptions options) {
  return total("prod", Op::multiply, x, axes, options);
}

Tensor mean(const Tensor& x, const Axes& axes, ReduceOptions options) {
  const OperationScope scope("mean");
  return astype(wide_mean(x, axes, options.keepdims), mean_dtype(x.dtype()));
}

Tensor var(const Tensor& x, const Axes& axes, VarianceOptions options) {
  const OperationScope scope("var");
  return astype(wide_variance(x, axes, options), real_dtype_of(mean_dtype(x.dtype())));
}

Tensor stddev(const Tensor& x, const Axes& axes, VarianceOptions options) {
  const OperationScope scope("std");
  return astype(sqrt(wide_variance(x, axes, options)), real_dtype_of(mean_dtype(x.dtype())));
}

Tensor max(const Tensor& x, const Axes& axes, ReduceOptions options) {
  return extreme("max", Op::maximum, x, axes, options.keepdims);
}

Tensor min(const Tensor& x, const Axes& axes, ReduceOptions options) {
  return extreme("min", Op::minimum, x, axes, options.keepdims);
}

Tensor argmax(const Tensor& x, std::optional<int> axis, ReduceOptions options) {
  return locate("argmax", Op::maximum, x, axis, options.keepdims);
}

Tensor argmin(const Tensor& x, std::optional<int> axis, ReduceOptions options) {
  return locate("argmin", Op::minimum, x, axis, options.keepdims);
}

Tensor any(const Tensor& x, const Axes& axes, ReduceOptions options) {
  const OperationScope scope("any");
  return fold(Op::bit_or, x, {x, axes, options.keepdims}, bool_);
}

Tensor all(const Tensor& x, const Axes& axes, ReduceOptions options) {
  const OperationScope scope("all");
  return fold(Op::bit_and, x, {x, axes, options.keepdims}, bool_);
}

}  // namespace raddle
