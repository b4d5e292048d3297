#pragma once

#include <array>
#include <cstdint>

#include "raddle/dtype.h"

namespace raddle::kernels {

enum class MaskKind : std::uint8_t {
  none,
  keep,      ///< bool: false hides the score.
  additive,  ///< In the accumulator's dtype: added to the scaled score, and minus infinity hides it.
};

/// Attention over `[batch, heads, length, size]`, where the last axis has stride 1. No size is zero. Query
/// head `h` uses key head `h / (heads / key_heads)`. The output's batch is `batch * heads + head`, and its
/// rows are queries. A hidden score, even a NaN, never reaches the output, and a row with every score hidden
/// is 0.
struct AttentionGeometry {
  DType dtype = float32;  ///< Of queries, keys and values.
  std::int64_t batch = 0;
  std::int64_t heads = 0;
  std::int64_t key_heads = 0;
  std::int64_t queries = 0;
  std::int64_t keys = 0;
  std::int64_t key_size = 0;
  std::int64_t value_size = 0;
  std::array<std::int64_t, 3> q_strides = {};  ///< Batch, head, position.
  std::array<std::int64_t, 3> k_strides = {};
  std::array<std::int64_t, 3> v_strides = {};
  std::array<std::int64_t, 4> mask_strides = {};  ///< Batch, head, query, key.
  MaskKind mask = MaskKind::none;
  bool causal = false;  ///< Query `i` sees the keys up to `i + keys - queries`.
  double scale = 1;
};

}  // namespace raddle::kernels
