#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>

#include "ops/layer_arguments.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"
#include "raddle/recurrent.h"

// What the recurrences share.

namespace raddle::recurrent {

inline void require_floats(std::initializer_list<const Tensor*> operands) {
  for (const Tensor* x : operands) {
    if (is_floating(x->dtype())) continue;
    fail<TypeError>("{}: needs float dtypes, not {}. Cast with astype.", ops::OperationScope::name(),
                    x->dtype());
  }
}

/// Unlike `astype`, it queues nothing if `x` has that dtype.
inline Tensor in_dtype(const Tensor& x, DType dtype) { return x.dtype() == dtype ? x : astype(x, dtype); }

/// For kernels that read the last axis as one run.
inline Tensor with_runs(const Tensor& x) { return x.strides().back() == 1 || x.shape(-1) == 1 ? x : copy(x); }

/// Those of the first three axes. One along an axis of size 1 is arbitrary, and must not spoil the alignment.
inline std::array<std::int64_t, 3> leading_strides(const Tensor& x) {
  std::array<std::int64_t, 3> strides = {};
  for (int axis = 0; axis < 3; ++axis) strides[axis] = x.shape(axis) == 1 ? 0 : x.strides()[axis];
  return strides;
}

/// The result where there is no step to take, or nothing to keep a state of.
inline Result without_steps(const Shape& output, const Shape& state, const Tensor& initial, DType dtype,
                            Device device) {
  const DType wide = accumulator_of(dtype);
  return {zeros(output, dtype, device),
          initial.defined() ? in_dtype(initial, wide) : zeros(state, wide, device)};
}

/// The state at the start of each part of a sequence, given what each multiplies its first state by and adds
/// to it. All are `[batch, parts, channels]`; `initial` is row-major with one part, or left out.
Tensor starts_of_parts(const Tensor& factors, const Tensor& sums, const Tensor& initial);

}  // namespace raddle::recurrent
