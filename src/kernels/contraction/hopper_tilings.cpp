// Which tilings of the Hopper product exist, and which suit a problem.

#include <algorithm>
#include <cmath>
#include <span>

#include "core/arithmetic.h"
#include "core/format.h"
#include "core/numbers.h"
#include "kernels/contraction/hopper_gemm.h"

namespace raddle::kernels {
namespace {

/// A tiling, and roughly how many microseconds it takes when every multiprocessor is busy. The times only
/// rank the tilings.
struct Candidate {
  HopperGemmTiling tiling;
  double stage_time;   ///< For 64 steps along k.
  double finish_time;  ///< For a tile's epilogue, and for adding up a cluster's sums.
};

// Each has as many stages as shared memory holds: small tiles are bound by the bytes that they have in
// flight.
constexpr auto narrow_candidates = std::to_array<Candidate>({
    {{128, 256, 2, along_m, 4, 0}, 0.655, 2.0},
    {{128, 128, 2, along_m, 6, 1}, 0.35, 1.3},
    {{128, 128, 1, along_m, 6, 1}, 0.36, 1.3},
    {{64, 128, 1, along_m, 8, 1}, 0.235, 0.8},
    {{128, 64, 1, along_m, 8, 1}, 0.24, 0.8},
    {{128, 64, 2, along_n, 8, 0}, 0.21, 1.0},
    {{64, 64, 2, along_m, 12, 1}, 0.135, 0.6},
    {{64, 64, 1, along_m, 12, 1}, 0.15, 0.5},
    {{64, 64, 2, along_n, 12, 1}, 0.15, 0.6},
    {{128, 64, 2, along_k, 8, 0}, 0.235, 2.0},
    {{64, 128, 2, along_k, 8, 0}, 0.235, 3.2},
    {{64, 64, 2, along_k, 12, 0}, 0.15, 1.7},
    {{64, 64, 4, along_k, 12, 0}, 0.15, 2.4},
    {{64, 64, 8, along_k, 12, 0}, 0.15, 3.5},
});

// For float32 and float64, whose sums take two registers each.
constexpr auto wide_candidates = std::to_array<Candidate>({
    {{256, 64, 1, along_m, 4, 0}, 4.45, 2.0},
    {{128, 128, 1, along_m, 6, 0}, 4.55, 2.0},
    {{128, 64, 1, along_m, 8, 0}, 2.4, 1.3},
    {{64, 64, 1, along_m, 12, 1}, 1.65, 1.0},
    {{64, 64, 2, along_k, 8, 0}, 1.65, 2.0},
    {{64, 64, 8, along_k, 8, 0}, 1.65, 4.0},
});

std::span<const Candidate> candidates_for(DType dtype) {
  return is_narrow_float(dtype) ? std::span<const Candidate>(narrow_candidates) : wide_candidates;
}

constexpr std::size_t trial_count = 4;

double estimate_time(const Candidate& candidate, const ContractionGeometry& geometry, int compute_units) {
  const HopperGemmTiling& tiling = candidate.tiling;
  const auto parts = [](std::int64_t size, int part) {
    return static_cast<double>(ceil_div(power_of_two_above(size), part));
  };
  const double clusters = parts(geometry.batches[0], 1) * parts(geometry.batches[1], 1) *
                          parts(geometry.m, tiling.rows * tiling.cluster_along(along_m)) *
                          parts(geometry.n, tiling.columns * tiling.cluster_along(along_n));
  // A cluster must fit in one group of multiprocessors, so those larger than a pair leave some unused.
  const double usable_units = tiling.cluster > 2 ? 0.9 * compute_units : compute_units;
  const double waves = std::ceil(clusters * tiling.cluster / usable_units);
  const double products = parts(geometry.k, 64 * tiling.cluster_along(along_k)) * candidate.stage_time;
  if (tiling.alternating == 0) return waves * (products + candidate.finish_time);
  const double tile_time = products + candidate.finish_time;
  return tile_time + (waves - 1) * std::max(products, tile_time / 2);
}

}  // namespace

std::string name_of(const HopperGemmTiling& tiling) {
  return text("hopper {}x{} cluster {} on {} stages {} alternating {}", tiling.rows, tiling.columns,
              tiling.cluster, tiling.cluster_axis, tiling.stages, tiling.alternating);
}

std::vector<HopperGemmTiling> all_hopper_gemm_tilings(DType dtype) {
  const std::span<const Candidate> candidates = candidates_for(dtype);
  std::vector<HopperGemmTiling> tilings;
  tilings.reserve(candidates.size());
  for (const Candidate& candidate : candidates) tilings.push_back(candidate.tiling);
  return tilings;
}

std::vector<HopperGemmTiling> hopper_gemm_tilings(const ContractionGeometry& one, int compute_units,
                                                  int products) {
  ContractionGeometry geometry = one;
  geometry.n *= products;
  std::vector<Candidate> ranked;
  for (const Candidate& candidate : candidates_for(geometry.dtype)) {
    const HopperGemmTiling& tiling = candidate.tiling;
    const bool is_too_tall = tiling.rows * tiling.cluster_along(along_m) >
                             std::max<std::int64_t>(power_of_two_above(geometry.m), 64);
    if (tiling.columns >= 64 * products && !is_too_tall) ranked.push_back(candidate);
  }
  std::stable_sort(ranked.begin(), ranked.end(), [&](const Candidate& a, const Candidate& b) {
    return estimate_time(a, geometry, compute_units) < estimate_time(b, geometry, compute_units);
  });
  // The true sizes may be nearly half of the rounded ones, so the trials should differ in their grain.
  const auto grain = [](const HopperGemmTiling& tiling) {
    return std::pair(tiling.rows * tiling.columns, tiling.cluster_along(along_k));
  };
  // Where the left operand is costly to load, it also matters whether a cluster shares it.
  const bool may_share_left = geometry.m > 16 && geometry.m <= 64 && straddles_cache_lines(geometry);
  std::vector<HopperGemmTiling> tilings;
  for (const Candidate& candidate : ranked) {
    const auto is_alike = [&](const HopperGemmTiling& other) {
      return grain(other) == grain(candidate.tiling) &&
             (!may_share_left || other.cluster_along(along_n) == candidate.tiling.cluster_along(along_n));
    };
    if (tilings.size() < trial_count && std::none_of(tilings.begin(), tilings.end(), is_alike)) {
      tilings.push_back(candidate.tiling);
    }
  }
  return tilings;
}

}  // namespace raddle::kernels
