#pragma once

#include <cstdint>

#include "raddle/tensor.h"

// An optional tensor is left out by passing `{}`. Results have the dtype of `x`, or float32 for integers, and
// narrow floats are worked out in float32.

namespace raddle::nn {

/// Brings each row of the last axis to mean 0 and variance 1, then applies `weight` and `bias`.
RADDLE_API Tensor layer_norm(const Tensor& x, const Tensor& weight = {}, const Tensor& bias = {},
                             double eps = 1e-5);

struct RmsNormOptions {
  double weight_offset = 0;  ///< Added to `weight` in float32. Gemma stores its weights less 1.
};
/// Scales each row of the last axis to unit root-mean-square, then by `weight`.
RADDLE_API Tensor rms_norm(const Tensor& x, const Tensor& weight = {}, double eps = 1e-6,
                           RmsNormOptions options = {});

/// On `[batch, channels, ...]`: brings each of a sample's `num_groups` runs of channels to mean 0 and
/// variance 1, then applies each channel's `weight` and `bias`.
RADDLE_API Tensor group_norm(const Tensor& x, std::int64_t num_groups, const Tensor& weight = {},
                             const Tensor& bias = {}, double eps = 1e-5);

/// Batch normalisation of `[batch, channels, ...]` for inference, with each channel's stored statistics.
RADDLE_API Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                             const Tensor& weight = {}, const Tensor& bias = {}, double eps = 1e-5);

/// Divides by the `p`-norm along `axis`, or by `eps` if that is larger.
RADDLE_API Tensor normalize(const Tensor& x, double p = 2, int axis = 1, double eps = 1e-12);

/// The probabilities nearest to `x` along `axis`, many of them exactly 0. A row whose maximum is not finite
/// gives NaN.
RADDLE_API Tensor sparsemax(const Tensor& x, int axis = -1);

}  // namespace raddle::nn
