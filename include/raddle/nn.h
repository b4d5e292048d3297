#pragma once

#include <cstdint>
#include <optional>

#include "raddle/tensor.h"

// An optional tensor is left out by passing `{}`.

namespace raddle::nn {

RADDLE_API Tensor relu(const Tensor& x);
RADDLE_API Tensor sigmoid(const Tensor& x);
RADDLE_API Tensor silu(const Tensor& x);

enum class GeluApproximation : std::uint8_t { none, tanh };
struct GeluOptions {
  GeluApproximation approximate = GeluApproximation::none;
};
RADDLE_API Tensor gelu(const Tensor& x, GeluOptions options = {});

/// A row that is all minus infinity gives NaN.
RADDLE_API Tensor softmax(const Tensor& x, int axis = -1);
RADDLE_API Tensor log_softmax(const Tensor& x, int axis = -1);

/// Brings each row of the last axis to mean 0 and variance 1, then applies `weight` and `bias`.
RADDLE_API Tensor layer_norm(const Tensor& x, const Tensor& weight = {}, const Tensor& bias = {},
                             double eps = 1e-5);
/// Scales each row of the last axis to unit root-mean-square, then by `weight`.
RADDLE_API Tensor rms_norm(const Tensor& x, const Tensor& weight = {}, double eps = 1e-6);

/// `x @ weight.T + bias`, with `weight` as `[outputs, inputs]`.
RADDLE_API Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

/// The rows of `weight` at `indices`. A negative or too large index throws IndexError when the result is
/// read.
RADDLE_API Tensor embedding(const Tensor& indices, const Tensor& weight);

/// Llama 3's stretch of the slow rotations. The names are those of a checkpoint's `rope_scaling`.
struct Llama3Scaling {
  double factor = 8;
  double low_freq_factor = 1;
  double high_freq_factor = 4;
  std::int64_t original_max_position_embeddings = 8192;
};

struct RopeOptions {
  std::int64_t offset = 0;  ///< The position of the first row.
  double base = 10000;
  bool interleaved = false;  ///< Rotates neighbours, instead of element `i` with `i + size / 2`.
  std::optional<Llama3Scaling> scaling = {};
};

/// Rotary position embedding on `[..., length, size]`.
RADDLE_API Tensor rope(const Tensor& x, const RopeOptions& options = {});

}  // namespace raddle::nn
