#pragma once

#include <cstdint>
#include <optional>

#include "raddle/key_value_cache.h"
#include "raddle/normalization.h"
#include "raddle/positional.h"
#include "raddle/tensor.h"

// Runs of steps that transformers repeat in every layer. They are compositions, so the steps around them fuse
// too.

namespace raddle::nn {

struct NormalizedSum {
  Tensor normalized;
  Tensor sum;  ///< The next layer's residual.
};

/// `rms_norm(x + residual)` and that sum, in one kernel. The first has the dtype of `x`, so the residual may
/// be wider.
RADDLE_API NormalizedSum add_rms_norm(const Tensor& x, const Tensor& residual, const Tensor& weight = {},
                                      double eps = 1e-6, RmsNormOptions options = {});
RADDLE_API NormalizedSum add_layer_norm(const Tensor& x, const Tensor& residual, const Tensor& weight = {},
                                        const Tensor& bias = {}, double eps = 1e-5);

enum class GateActivation : std::uint8_t { silu, sigmoid };
struct GatedNormOptions {
  /// `norm(x) * activation(gate)`, as in Qwen3-Next. Else `norm(x * activation(gate))`, as in Mamba-2.
  bool norm_before_gate = true;
  std::optional<std::int64_t> group_size = {};  ///< Normalises runs of this size, instead of whole rows.
  GateActivation activation = GateActivation::silu;
};

/// A norm over the last axis and a gate of the same shape as `x`, in one kernel.
RADDLE_API Tensor gated_rms_norm(const Tensor& x, const Tensor& gate, const Tensor& weight = {},
                                 double eps = 1e-6, GatedNormOptions options = {});
RADDLE_API Tensor gated_layer_norm(const Tensor& x, const Tensor& gate, const Tensor& weight = {},
                                   const Tensor& bias = {}, double eps = 1e-5, GatedNormOptions options = {});

struct QueriesAndKeys {
  Tensor q;
  Tensor k;
};

/// `rms_norm` of each head's queries and keys. Each fuses with a `rope` and a cache's write after it.
RADDLE_API QueriesAndKeys qk_norm(const Tensor& q, const Tensor& k, const Tensor& q_weight = {},
                                  const Tensor& k_weight = {}, double eps = 1e-6,
                                  RmsNormOptions options = {});

/// Appends `rope(k)` and `v` to `cache`, and returns `rope(q)`; all are `[batch, heads, length, size]`.
/// Without `positions`, the first row is at the cache's length plus `offset`.
RADDLE_API Tensor rope_and_append(const Tensor& q, const Tensor& k, const Tensor& v, KeyValueCache& cache,
                                  const RopeOptions& options = {});

}  // namespace raddle::nn
