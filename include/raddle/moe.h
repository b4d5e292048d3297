#pragma once

#include <cstdint>

#include "raddle/tensor.h"

// Mixtures of experts. Nothing here reads a value back to the host, so an expert's number that is out of
// range throws IndexError when the result is read.

namespace raddle::moe {

enum class Scoring : std::uint8_t { softmax, sigmoid };

struct RouteOptions {
  Scoring scoring = Scoring::softmax;
  bool normalize = true;  ///< Makes each token's weights add up to 1.
  Tensor bias = {};       ///< `[experts]`, added to the scores to choose by, but not to the weights.
  double scale = 1;       ///< Multiplies the weights last.
};

/// Both `[..., k]`, the best expert first.
struct Routing {
  Tensor weights;  ///< float32, or float64 for float64 logits.
  Tensor experts;
};

/// Chooses `k` experts for each token from the router's logits, `[..., experts]`.
RADDLE_API Routing route(const Tensor& logits, std::int64_t k, const RouteOptions& options = {});

/// The choices in the order of their experts, each expert's padded to whole blocks. All are int32.
struct Alignment {
  /// Positions in the flattened `experts`, which rise within an expert. Padding holds the number of choices.
  Tensor choices;
  Tensor block_experts;  ///< For each block, or -1 for one past the last in use.
  Tensor length;         ///< 0-d: how much of `choices` is in blocks in use.
};

/// Lays the choices out for a kernel of your own that works on one expert's block of rows at a time.
RADDLE_API Alignment align(const Tensor& experts, std::int64_t expert_count, std::int64_t block_size);

/// `linear` with each chosen expert's weight, `[experts, outputs, inputs]`. With `experts` as `[..., k]`, `x`
/// is `[..., inputs]` or has a row for each choice, `[..., k, inputs]`. The result is `[..., k, outputs]`.
RADDLE_API Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& experts);

enum class Activation : std::uint8_t { silu, gelu, gelu_tanh, relu };

struct LayerOptions {
  Activation activation = Activation::silu;
};

/// The weighted sum of `down(activation(gate(x)) * up(x))` over each token's experts. `x` is `[..., size]`,
/// `gate` and `up` are `[experts, hidden, size]`, and `down` is `[experts, size, hidden]`.
RADDLE_API Tensor layer(const Tensor& x, const Routing& routing, const Tensor& gate, const Tensor& up,
                        const Tensor& down, LayerOptions options = {});

}  // namespace raddle::moe
