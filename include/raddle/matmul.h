#pragma once

#include "raddle/tensor.h"

namespace raddle {

/// NumPy's `a @ b`: leading axes broadcast, and a vector counts as a row on the left or a column on the
/// right. Operands may have any strides. 16-bit floats accumulate in float32, and float32 never drops to
/// TF32.
RADDLE_API Tensor matmul(const Tensor& a, const Tensor& b);

namespace nn {

/// `x @ weight.T + bias`, with `weight` as `[outputs, inputs]`.
RADDLE_API Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

}  // namespace nn

}  // namespace raddle
