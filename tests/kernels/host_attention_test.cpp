#include "kernels/attention/host_attention.h"

#include <limits>

#include "host_testing.h"

namespace raddle::kernels {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Queries are stored position first, as a projection leaves them, and keys and values in a longer cache.
AttentionGeometry shaped(std::int64_t batch, std::int64_t heads, std::int64_t key_heads, std::int64_t queries,
                         std::int64_t keys, std::int64_t key_size, std::int64_t value_size) {
  AttentionGeometry g = {float32, batch, heads, key_heads, queries, keys, key_size, value_size};
  g.q_strides = {queries * heads * key_size, key_size, heads * key_size};
  g.k_strides = {key_heads * (keys + 3) * key_size, (keys + 3) * key_size, key_size};
  g.v_strides = {key_heads * keys * (value_size + 1), keys * (value_size + 1), value_size + 1};
  g.mask_strides = {heads * queries * keys, queries * keys, keys, 1};
  g.scale = 4 / std::sqrt(static_cast<double>(key_size));
  return g;
}

Index with_unit_stride(const std::array<std::int64_t, 3>& strides) {
  return {strides[0], strides[1], strides[2], 1};
}

struct Case {
  Case(const AttentionGeometry& geometry, std::mt19937& random)
      : g(geometry),
        q(g.dtype, {g.batch, g.heads, g.queries, g.key_size}, with_unit_stride(g.q_strides), random),
        k(g.dtype, {g.batch, g.key_heads, g.keys, g.key_size}, with_unit_stride(g.k_strides), random),
        v(g.dtype, {g.batch, g.key_heads, g.keys, g.value_size}, with_unit_stride(g.v_strides), random),
        mask(g.mask == MaskKind::keep ? bool_ : float32, {g.batch, g.heads, g.queries, g.keys},
             g.mask_strides, random) {
    g.mask_dtype = g.mask == MaskKind::keep ? bool_ : float32;
    hide([&](Index) { return random() % 3 == 0; });
  }

  template <typename Hidden>
  void hide(const Hidden& hidden) {
    mask.fill({g.batch, g.heads, g.queries, g.keys}, [&](Index index) -> double {
      if (g.mask == MaskKind::keep) return hidden(index) ? 0 : 1;
      return hidden(index) ? -infinity : std::sin(static_cast<double>(index[2] + index[3]));
    });
  }

  bool is_hidden(Index index) const {
    const std::int64_t distance = index[3] - (index[2] + g.keys - g.queries);
    if ((g.after && distance > *g.after) || (g.before && -distance > *g.before)) return true;
    return g.mask != MaskKind::none && mask[index] == (g.mask == MaskKind::keep ? 0 : -infinity);
  }

  void append_expected(std::int64_t batch, std::int64_t head, std::int64_t query,
                       std::vector<double>& out) const {
    const std::int64_t key_head = head / (g.heads / g.key_heads);
    std::vector<std::pair<std::int64_t, double>> scores;
    double peak = -infinity;
    for (std::int64_t key = 0; key < g.keys; ++key) {
      if (is_hidden({batch, head, query, key})) continue;
      double score = 0;
      for (std::int64_t i = 0; i < g.key_size; ++i)
        score += q[{batch, head, query, i}] * k[{batch, key_head, key, i}];
      score = score * g.scale + (g.mask == MaskKind::additive ? mask[{batch, head, query, key}] : 0);
      scores.emplace_back(key, score);
      peak = std::max(peak, score);
    }
    double total = 0;
    for (auto& entry : scores) total += entry.second = std::exp(entry.second - peak);
    for (std::int64_t i = 0; i < g.value_size; ++i) {
      double sum = 0;
      for (const auto& [key, weight] : scores) sum += weight / total * v[{batch, key_head, key, i}];
      out.push_back(sum);
    }
  }

  void check(double tolerance = 3e-6) const {
    std::vector<double> expected;
    for (std::int64_t row = 0; row < g.batch * g.heads * g.queries; ++row) {
      append_expected(row / g.queries / g.heads, row / g.queries % g.heads, row % g.queries, expected);
    }
    const void* mask_data = g.mask == MaskKind::none ? nullptr : mask.data();
    for (const int count : {1, 6}) {
      set_threads(count);
      SCOPED_TRACE(testing::PrintToString(std::make_tuple(name_of(g.dtype), g.batch, g.heads, g.key_heads,
                                                          g.queries, g.keys, g.key_size, g.value_size, g.mask,
                                                          g.before, g.after, count)));
      expect_result(
          [&](const HostOutput& output) {
            host_attention(g, {q.data(), k.data(), v.data(), mask_data}, output);
          },
          expected, g.queries, g.value_size, tolerance);
    }
  }

  AttentionGeometry g;
  Input q;
  Input k;
  Input v;
  Input mask;
};

using HostAttention = HostKernelTest;

/// Few and many rows, each with enough keys to be split among threads.
std::array<AttentionGeometry, 2> both_paths() {
  return {shaped(1, 2, 1, 3, 1500, 40, 24), shaped(1, 1, 1, 37, 600, 24, 19)};
}

TEST_P(HostAttention, RandomShapesMasksAndGroups) {
  for (int trial = 0; trial < 120 && !HasFailure(); ++trial) {
    const auto size = [&](int limit) { return between(1, trial % 4 == 0 || between(0, 2) == 0 ? 3 : limit); };
    const std::array sizes = {between(1, 2),   between(1, 3), between(1, 2), size(70),
                              between(1, 110), size(35),      size(35)};
    AttentionGeometry g =
        shaped(sizes[0], sizes[1] * sizes[2], sizes[2], sizes[3], sizes[4], sizes[5], sizes[6]);
    g.dtype = any_dtype();
    if (between(0, 1) == 1) g.after = between(0, 1) * between(0, 20);
    if (between(0, 2) == 0) g.before = between(0, 40);
    g.mask = static_cast<MaskKind>(trial % 3);
    const std::array<Index, 4> masks = {
        g.mask_strides, {g.keys, 0, 0, 1}, {0, 0, 1, g.queries}, {0, g.queries, -1, 0}};
    g.mask_strides = masks[between(0, 3)];
    if (trial % 5 == 0) g.k_strides = {0, -g.k_strides[1], -g.k_strides[2]};
    Case(g, random_).check();
  }
}

TEST_P(HostAttention, LongCausal) {
  for (AttentionGeometry g : {shaped(1, 2, 1, 301, 301, 16, 16), shaped(1, 1, 1, 290, 130, 8, 70),
                              shaped(1, 1, 1, 130, 700, 8, 8)}) {
    g.after = 0;
    Case(g, random_).check();
  }
}

TEST_P(HostAttention, Decode) {
  for (const DType dtype : {float32, float16, bfloat16}) {
    for (AttentionGeometry g : {shaped(1, 9, 3, 1, 517, 64, 64), shaped(1, 1, 1, 1, 1031, 128, 80)}) {
      g.dtype = dtype;
      g.after = 0;
      Case(g, random_).check();
    }
  }
}

TEST_P(HostAttention, HiddenNaNsAndHiddenRows) {
  for (AttentionGeometry g : both_paths()) {
    for (const MaskKind kind : {MaskKind::keep, MaskKind::additive}) {
      g.mask = kind;
      g.after = 0;
      Case test(g, random_);
      // The first query sees nothing. Only the last sees the last key, and so it alone is NaN.
      test.hide([&](Index index) { return index[2] == 0 || index[3] < g.keys / 2; });
      test.k.set({0, 0, 5, 0}, not_a_number);
      test.k.set({0, 0, g.keys - 1, 1}, not_a_number);
      test.check();
    }
  }
}

TEST_P(HostAttention, LargeScoresDoNotOverflow) {
  for (AttentionGeometry g : both_paths()) {
    g.scale = -100;
    Case(g, random_).check(2e-4);
  }
}

TEST_P(HostAttention, TheLowestFloatInAMaskHidesNothing) {
  for (AttentionGeometry g : both_paths()) {
    g.mask = MaskKind::additive;
    Case test(g, random_);
    test.mask.fill({g.batch, g.heads, g.queries, g.keys},
                   [](Index) { return std::numeric_limits<float>::lowest(); });
    test.check();
  }
}

INSTANTIATE_TEST_SUITE_P(On, HostAttention, every_instruction_set(), instruction_set_name);

}  // namespace
}  // namespace raddle::kernels
