#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "kernels/attention/attention_geometry.h"
#include "kernels/contraction/host_loops.h"

// The vector loops of a softmax that sees its scores a block at a time. Each row of queries has a peak, the
// largest score so far, and a total of `exp(score - peak)`. Arrays are read and written in whole vectors.

namespace raddle::kernels {

constexpr float hidden_score = -std::numeric_limits<float>::infinity();

/// Finite, so that a hidden score less the peak is never NaN.
constexpr float initial_peak = std::numeric_limits<float>::lowest();

void scale_all(float* values, std::int64_t count, float factor);

/// `mask` is laid out like `scores`.
void apply_mask(MaskKind kind, const float* mask, float* scores, std::int64_t count);

/// The running state of some queries. `sums` are their weighted sums of values.
struct SoftmaxState {
  float* peaks;
  float* totals;
  HostRows sums;
  std::int64_t queries;
  std::int64_t value_size;
};

/// Turns `[queries, keys]` scores into weights, and rescales the state to the new peaks. The sums are
/// `[queries, value_size]`.
void weigh_rows(const SoftmaxState& state, HostRows scores, std::int64_t keys);

/// The same for at most a panel of queries, with both arrays transposed and a panel wide.
void weigh_columns(const SoftmaxState& state, float* scores, std::int64_t keys);

struct KeyRange {
  std::int64_t first;
  std::int64_t stop;

  /// Its part in the `count` keys from `start` on, counted from there.
  KeyRange within(std::int64_t start, std::int64_t count) const {
    return {std::clamp<std::int64_t>(first - start, 0, count),
            std::clamp<std::int64_t>(stop - start, 0, count)};
  }
};

/// In such transposed scores, which start at `first_key`, hides the keys outside each query's window.
void hide_outside(float* scores, std::int64_t keys, std::int64_t queries, const KeyRange* windows,
                  std::int64_t first_key);

/// Divides `[queries, value_size]` sums by their totals. A query that saw nothing gives 0.
void normalize_rows(const SoftmaxState& state);

}  // namespace raddle::kernels
