#pragma once

#include "ops/pointwise.h"

// Checks that the layers of a network share. Each passes over a tensor that was left out.

namespace raddle::ops {

inline void require_real(const Tensor& x) {
  if (!x.defined() || !is_complex(x.dtype())) return;
  fail<TypeError>("{}: is not defined for {}. Use a real dtype.", OperationScope::name(), x.dtype());
}

/// `parameter` must have `shape`, which follows from that of the input `x`.
inline void require_shape_for(const char* name, const Tensor& parameter, const Shape& shape,
                              const Tensor& x) {
  if (!parameter.defined() || parameter.shape() == shape) return;
  fail<ValueError>("{}: {} has shape {}, but an input of shape {} needs {}.", OperationScope::name(), name,
                   parameter.shape(), x.shape(), shape);
}

/// It must also be real.
inline void require_parameter(const char* name, const Tensor& parameter, const Shape& shape,
                              const Tensor& x) {
  require_real(parameter);
  require_shape_for(name, parameter, shape, x);
}

}  // namespace raddle::ops
