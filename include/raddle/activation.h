#pragma once

#include <cstdint>

#include "raddle/tensor.h"

// The definitions are PyTorch's. NaN passes through, and no finite input overflows on the way to a finite
// result. `relu`, `relu6` and `threshold` keep an integer dtype; the others give float32 for one.

namespace raddle::nn {

RADDLE_API Tensor relu(const Tensor& x);
RADDLE_API Tensor relu6(const Tensor& x);
RADDLE_API Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);
/// `x` where it is positive, else `alpha * (exp(x) - 1)`.
RADDLE_API Tensor elu(const Tensor& x, double alpha = 1);
/// `x` where it is positive, else `alpha * (exp(x / alpha) - 1)`.
RADDLE_API Tensor celu(const Tensor& x, double alpha = 1);
RADDLE_API Tensor selu(const Tensor& x);

RADDLE_API Tensor sigmoid(const Tensor& x);
RADDLE_API Tensor logsigmoid(const Tensor& x);
RADDLE_API Tensor silu(const Tensor& x);
/// `x * tanh(softplus(x))`.
RADDLE_API Tensor mish(const Tensor& x);
/// `log(1 + exp(beta * x)) / beta`, or `x` itself where `beta * x` is above `threshold`.
RADDLE_API Tensor softplus(const Tensor& x, double beta = 1, double threshold = 20);
RADDLE_API Tensor softsign(const Tensor& x);
RADDLE_API Tensor tanhshrink(const Tensor& x);

RADDLE_API Tensor hardsigmoid(const Tensor& x);
RADDLE_API Tensor hardswish(const Tensor& x);
RADDLE_API Tensor hardtanh(const Tensor& x, double min_val = -1, double max_val = 1);
/// 0 within `lambd` of 0, else `x`.
RADDLE_API Tensor hardshrink(const Tensor& x, double lambd = 0.5);
/// `x` moved toward 0 by at most `lambd`.
RADDLE_API Tensor softshrink(const Tensor& x, double lambd = 0.5);
/// `value` where `x` is at most `threshold`, else `x`.
RADDLE_API Tensor threshold(const Tensor& x, Scalar threshold, Scalar value);

enum class GeluApproximation : std::uint8_t { none, tanh };
struct GeluOptions {
  GeluApproximation approximate = GeluApproximation::none;
};
RADDLE_API Tensor gelu(const Tensor& x, GeluOptions options = {});

/// `silu(gate) * up`. Without `up`, the first half of the last axis is the gate and the second is `up`.
RADDLE_API Tensor swiglu(const Tensor& gate, const Tensor& up = {});
/// `gelu(gate) * up`, also on a packed input.
RADDLE_API Tensor geglu(const Tensor& gate, const Tensor& up = {}, GeluOptions options = {});

}  // namespace raddle::nn
