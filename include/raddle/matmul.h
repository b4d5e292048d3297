#pragma once

#include <vector>

#include "raddle/tensor.h"

namespace raddle {

/// NumPy's `a @ b`: leading axes broadcast, and a vector counts as a row on the left or a column on the
/// right. Operands may have any strides. 16-bit floats accumulate in float32, and float32 never drops to
/// TF32.
RADDLE_API Tensor matmul(const Tensor& a, const Tensor& b);

/// Multiplies matrices `[..., m, k]` by vectors `[..., k]`, whose leading axes broadcast.
RADDLE_API Tensor matvec(const Tensor& matrices, const Tensor& vectors);

/// Multiplies consecutive runs of the rows of `a`, `[m, k]`, each by its own matrix of `b`, `[groups, k, n]`,
/// in one launch. `group_sizes` holds the runs' lengths, and stays on the device. If one is negative or they
/// do not add up to m, reading the result throws IndexError.
RADDLE_API Tensor ragged_matmul(const Tensor& a, const Tensor& b, const Tensor& group_sizes);

/// `matmul` of each pair, whatever their shapes.
RADDLE_API std::vector<Tensor> grouped_matmul(const std::vector<Tensor>& a, const std::vector<Tensor>& b);

namespace nn {

/// `x @ weight.T + bias`, with `weight` as `[outputs, inputs]`.
RADDLE_API Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

}  // namespace nn

}  // namespace raddle
