#pragma once

#include "raddle/tensor.h"

namespace raddle::nn {

// An optional tensor is left out by passing `{}`.

/// Brings each row of the last axis to mean 0 and variance 1, then applies `weight` and `bias`.
RADDLE_API Tensor layer_norm(const Tensor& x, const Tensor& weight = {}, const Tensor& bias = {},
                             double eps = 1e-5);
/// Scales each row of the last axis to unit root-mean-square, then by `weight`.
RADDLE_API Tensor rms_norm(const Tensor& x, const Tensor& weight = {}, double eps = 1e-6);

}  // namespace raddle::nn
