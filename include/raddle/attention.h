#pragma once

#include <cstdint>
#include <optional>

#include "raddle/key_value_cache.h"
#include "raddle/tensor.h"

namespace raddle::nn {

struct AttentionOptions {
  /// Broadcasts to `[batch, heads, queries, keys]`. A true entry keeps; a float mask is added to the scores.
  Tensor mask = {};
  /// Hides later keys, aligning the last query with the last key.
  bool causal = false;
  /// By default `1 / sqrt(size)`.
  std::optional<double> scale = {};
};

/// `softmax(q @ k.T * scale) @ v` on `[batch, heads, length, size]`, without the score matrix in memory.
/// `k` and `v` may have fewer heads, each shared by a run of query heads. A row with every key masked is 0.
RADDLE_API Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v,
                            const AttentionOptions& options = {});

}  // namespace raddle::nn
