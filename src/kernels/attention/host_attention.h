#pragma once

#include <optional>

#include "kernels/attention/attention_geometry.h"
#include "kernels/contraction/host_loops.h"
#include "kernels/host_tile.h"

namespace raddle::kernels {

/// Scaled scores, and whose they are.
struct HostScores {
  HostRows scores;  ///< `[rows, keys]`, or transposed.
  bool is_transposed;
  std::int64_t batch;
  std::int64_t shift;  ///< From a query's index to its position.
  std::int64_t rows;
  const std::int32_t* heads;
  const std::int32_t* queries;
  std::int64_t keys;
  const std::int32_t* key_indices;
};

/// See `AttentionOperands`.
struct HostAttentionOperands {
  const void* q;
  const void* k;
  const void* v;
  const void* mask = nullptr;
  const std::int32_t* sequences = nullptr;
  const std::int32_t* lists = nullptr;
  const float* sinks = nullptr;
  float* log_sum_exp = nullptr;
  /// Changes scores in place, from any of the pool's threads.
  std::optional<FunctionRef<void(const HostScores&)>> rescore = {};
};

/// Blocked, multi-threaded attention on float32, float16 or bfloat16, accumulated in float32.
void host_attention(const AttentionGeometry& geometry, const HostAttentionOperands& operands,
                    const HostOutput& output);

}  // namespace raddle::kernels
