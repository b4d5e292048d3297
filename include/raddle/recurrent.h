#pragma once

#include <cstdint>
#include <optional>

#include "raddle/tensor.h"

// Recurrences over time. Each starts from a given state, or from zeros, and returns its last, so a sequence
// can be fed in pieces. States have the inputs' dtype, but at least 32 bits. An optional tensor is left out
// with `{}`.

namespace raddle::recurrent {

struct Result {
  Tensor output;
  Tensor state;
};

struct LinearRecurrenceOptions {
  int axis = -2;              ///< Time, by default that of `[..., length, channels]`.
  Tensor initial_state = {};  ///< The result's shape without that axis.
};

/// `h[t] = a[t] * h[t - 1] + b[t]` for every `t`, where `a` and `b` broadcast.
RADDLE_API Result linear_recurrence(const Tensor& a, const Tensor& b,
                                    const LinearRecurrenceOptions& options = {});

struct SelectiveScanOptions {
  Tensor d = {};           ///< `[channels]`: adds `d * x` to the output.
  Tensor z = {};           ///< The shape of `x`: then multiplies the output by `silu(z)`.
  Tensor delta_bias = {};  ///< `[channels]`, added to `delta`.
  bool delta_softplus = false;
  Tensor initial_state = {};  ///< `[batch, channels, states]`.
};

/// Mamba's scan: `h = exp(delta * a) * h + delta * b * x` and `y = sum(c * h)` at each time. `x` and `delta`
/// are
/// `[batch, channels, length]` and `a` is `[channels, states]`. `b` and `c` are `[batch, states, length]`, or
/// `[batch, groups, states, length]` where each group serves a run of channels.
RADDLE_API Result selective_scan(const Tensor& x, const Tensor& delta, const Tensor& a, const Tensor& b,
                                 const Tensor& c, const SelectiveScanOptions& options = {});
/// The same for one time: the operands lack the last axis.
RADDLE_API Result selective_scan_step(const Tensor& x, const Tensor& delta, const Tensor& a, const Tensor& b,
                                      const Tensor& c, const SelectiveScanOptions& options = {});

struct GatedDeltaOptions {
  std::optional<double> scale = {};  ///< Of the queries; by default `1 / sqrt(key_size)`.
  bool normalize_qk = false;         ///< First divides queries and keys by `sqrt(sum(x * x) + 1e-6)`.
  Tensor initial_state = {};         ///< `[batch, heads, key_size, value_size]`.
};

/// The gated delta rule: `S *= exp(g)`, `S += outer(k, beta * (v - k @ S))` and `o = q @ S` at each time. `q`
/// and `k` are `[batch, length, key_heads, key_size]`, `v` is `[batch, length, heads, value_size]`, and `g`
/// and `beta` are
/// `[batch, length, heads]`. Each key head serves a run of heads.
RADDLE_API Result gated_delta_rule(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& g,
                                   const Tensor& beta, const GatedDeltaOptions& options = {});
/// The same for one time: the operands lack the axis of the length.
RADDLE_API Result gated_delta_rule_step(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& g,
                                        const Tensor& beta, const GatedDeltaOptions& options = {});

struct GatedDeltaInputs {
  Tensor q;
  Tensor k;
  Tensor v;
  Tensor g;
  Tensor beta;
};

/// The rule's operands from a layer's projections. `qkv` has all the queries, keys and values side by side in
/// its last axis, and is cut into views. `a` and `b` have a last axis of heads, and give `beta = sigmoid(b)`
/// and, in float32 at least, `g = -exp(a_log) * softplus(a + dt_bias)`.
RADDLE_API GatedDeltaInputs gated_delta_inputs(const Tensor& qkv, const Tensor& a, const Tensor& b,
                                               const Tensor& a_log, const Tensor& dt_bias,
                                               std::int64_t key_heads, std::int64_t key_size);

}  // namespace raddle::recurrent
