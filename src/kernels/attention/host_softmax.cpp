#include "kernels/attention/host_softmax.h"

#include <algorithm>

#include "runtime/cpu/highway_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention/host_softmax.cpp"
#include <hwy/foreach_target.h>

#include "kernels/contraction/host_vectors.h"

HWY_BEFORE_NAMESPACE();
namespace raddle::kernels::HWY_NAMESPACE {
namespace {

/// `exp(x)` for `x <= 0`. Keeps NaN. Gives 0 well before the subnormal range, where products are slow.
HWY_INLINE Vector decay(Vector x) {
  // Adding this rounds to an integer, and leaves it in the low bits with the exponent's bias.
  const Vector rounder = splat(0x1.8p23F + 127);
  const Vector log2e = splat(1.44269504F);
  const Vector rounded = hn::MulAdd(x, log2e, rounder);
  const Vector fraction = hn::MulAdd(x, log2e, hn::Sub(rounder, rounded));
  // The minimax fit of 2^f from -1/2 to 1/2 that is exact at 0. Its relative error is 1e-7.
  Vector power = splat(0.00132647273F);
  power = hn::MulAdd(power, fraction, splat(0.00967151299F));
  power = hn::MulAdd(power, fraction, splat(0.0555073358F));
  power = hn::MulAdd(power, fraction, splat(0.240222424F));
  power = hn::MulAdd(power, fraction, splat(0.693147004F));
  power = hn::MulAdd(power, fraction, splat(1));
  const Vector whole = hn::BitCast(Floats(), hn::ShiftLeft<23>(hn::BitCast(Words(), rounded)));
  return hn::IfThenZeroElse(hn::Lt(x, splat(-80)), hn::Mul(power, whole));
}

HWY_INLINE void scale(float* values, std::int64_t count, Vector factor) {
  for (std::int64_t index = 0; index < count; index += lanes)
    store(hn::Mul(load(values + index), factor), values + index);
}

void apply_mask(MaskKind kind, const float* mask, float* scores, std::int64_t count) {
  const Vector hidden = splat(hidden_score);
  const Vector hiding = kind == MaskKind::keep ? zeros() : hidden;
  for (std::int64_t index = 0; index < count; index += lanes) {
    const Vector entry = load(mask + index);
    const Vector score = load(scores + index);
    const Vector shown = kind == MaskKind::keep ? score : hn::Add(score, entry);
    const auto is_hidden = hn::Or(hn::Eq(entry, hiding), hn::Eq(score, hidden));
    store(hn::IfThenElse(is_hidden, hidden, shown), scores + index);
  }
}

void weigh_rows(const SoftmaxState& state, HostRows scores, std::int64_t keys) {
  for (std::int64_t query = 0; query < state.queries; ++query) {
    float* row = scores.row(query);
    for (std::int64_t key = keys; key % lanes != 0; ++key) row[key] = hidden_score;
    const Vector old_peak = splat(state.peaks[query]);
    Vector peak = old_peak;
    for (std::int64_t key = 0; key < keys; key += lanes) peak = hn::Max(load(row + key), peak);
    peak = hn::MaxOfLanes(Floats(), peak);
    Vector total = zeros();
    for (std::int64_t key = 0; key < keys; key += lanes) {
      const Vector weight = decay(hn::Sub(load(row + key), peak));
      store(weight, row + key);
      total = hn::Add(total, weight);
    }
    const Vector factor = decay(hn::Sub(old_peak, peak));
    state.peaks[query] = hn::GetLane(peak);
    state.totals[query] =
        state.totals[query] * hn::GetLane(factor) + hn::GetLane(hn::SumOfLanes(Floats(), total));
    scale(state.sums.row(query), state.value_size, factor);
  }
}

template <int vectors>
HWY_INLINE void weigh_vectors(const SoftmaxState state, float* scores, std::int64_t keys) {
  if constexpr (vectors > 1) {
    if (state.queries <= (vectors - 1) * lanes) return weigh_vectors<vectors - 1>(state, scores, keys);
  }
  Vector peaks[vectors];
  RADDLE_UNROLL for (int vector = 0; vector < vectors; ++vector) peaks[vector] =
      load(state.peaks + vector * lanes);
  for (std::int64_t key = 0; key < keys; ++key) {
    RADDLE_UNROLL for (int vector = 0; vector < vectors; ++vector) {
      peaks[vector] = hn::Max(load(scores + key * panel + vector * lanes), peaks[vector]);
    }
  }
  Vector totals[vectors];
  RADDLE_UNROLL for (Vector& total : totals) total = zeros();
  for (std::int64_t key = 0; key < keys; ++key) {
    RADDLE_UNROLL for (int vector = 0; vector < vectors; ++vector) {
      float* score = scores + key * panel + vector * lanes;
      const Vector weight = decay(hn::Sub(load(score), peaks[vector]));
      store(weight, score);
      totals[vector] = hn::Add(totals[vector], weight);
    }
  }
  RADDLE_UNROLL for (int vector = 0; vector < vectors; ++vector) {
    const std::int64_t first = vector * lanes;
    const Vector factor = decay(hn::Sub(load(state.peaks + first), peaks[vector]));
    store(peaks[vector], state.peaks + first);
    store(hn::MulAdd(load(state.totals + first), factor, totals[vector]), state.totals + first);
    if (hn::AllTrue(Floats(), hn::Eq(factor, splat(1)))) continue;
    for (std::int64_t row = 0; row < state.value_size; ++row)
      scale(state.sums.row(row) + first, lanes, factor);
  }
}

void weigh_columns(const SoftmaxState& state, float* scores, std::int64_t keys) {
  weigh_vectors<block_vectors>(state, scores, keys);
}

void hide_outside(float* scores, std::int64_t keys, std::int64_t queries, const KeyRange* windows,
                  std::int64_t first_key) {
  float firsts[panel] = {};
  float stops[panel] = {};
  KeyRange common = {0, keys};
  for (std::int64_t query = 0; query < queries; ++query) {
    const KeyRange own = windows[query].within(first_key, keys);
    firsts[query] = static_cast<float>(own.first);
    stops[query] = static_cast<float>(own.stop);
    common = {std::max(common.first, own.first), std::min(common.stop, own.stop)};
  }
  for (std::int64_t key = 0; key < keys; ++key) {
    if (key >= common.first && key < common.stop) continue;
    const Vector place = splat(static_cast<float>(key));
    for (std::int64_t query = 0; query < queries; query += lanes) {
      float* score = scores + key * panel + query;
      const auto shown = hn::And(hn::Ge(place, load(firsts + query)), hn::Lt(place, load(stops + query)));
      store(hn::IfThenElse(shown, load(score), splat(hidden_score)), score);
    }
  }
}

void normalize_rows(const SoftmaxState& state) {
  for (std::int64_t query = 0; query < state.queries; ++query) {
    if (state.totals[query] == 0) {
      std::fill_n(state.sums.row(query), state.value_size, 0.0F);
    } else {
      scale(state.sums.row(query), state.value_size, splat(1 / state.totals[query]));
    }
  }
}

void scale_all(float* values, std::int64_t count, float factor) { scale(values, count, splat(factor)); }

}  // namespace
}  // namespace raddle::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace raddle::kernels {

void scale_all(float* values, std::int64_t count, float factor) {
  RADDLE_DISPATCH(scale_all)(values, count, factor);
}

void apply_mask(MaskKind kind, const float* mask, float* scores, std::int64_t count) {
  RADDLE_DISPATCH(apply_mask)(kind, mask, scores, count);
}

void weigh_rows(const SoftmaxState& state, HostRows scores, std::int64_t keys) {
  RADDLE_DISPATCH(weigh_rows)(state, scores, keys);
}

void weigh_columns(const SoftmaxState& state, float* scores, std::int64_t keys) {
  RADDLE_DISPATCH(weigh_columns)(state, scores, keys);
}

void hide_outside(float* scores, std::int64_t keys, std::int64_t queries, const KeyRange* windows,
                  std::int64_t first_key) {
  RADDLE_DISPATCH(hide_outside)(scores, keys, queries, windows, first_key);
}

void normalize_rows(const SoftmaxState& state) { RADDLE_DISPATCH(normalize_rows)(state); }

}  // namespace raddle::kernels
#endif
