// The general product. Each task owns a tile of the result, so threads share nothing and never wait for each
// other. A task packs a block of `b` to stay in its level 2 cache, and streams strips of `a` past it.

#include <algorithm>
#include <limits>

#include "kernels/contraction/host_problem.h"
#include "runtime/cpu/instruction_set.h"

namespace raddle::kernels {
namespace {

/// A multiple of the register block's rows, and of the 16 that a transposed result's tiles need.
constexpr std::int64_t strip_rows = 48;

/// Bounds the sums that a task keeps between blocks of `b`.
constexpr std::int64_t max_tile_rows = 32 * strip_rows;

struct Blocking {
  std::int64_t depth;
  std::int64_t cache_eighths;  ///< The share of the level 2 cache that the block of `b` takes.
};

// The second suits two threads that share a core's caches.
constexpr std::array<Blocking, blocking_count> blockings = {{{512, 4}, {384, 2}, {256, 4}}};

struct Tiling {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t depth = 0;
  std::int64_t team = 1;
  double cost = std::numeric_limits<double>::infinity();
};

/// The size of the fewest equal pieces of `extent` that are at most about `limit`.
std::int64_t even_piece(std::int64_t extent, std::int64_t limit) {
  return ceil_div(extent, ceil_div(extent, limit));
}

bool reads_in_place(const HostMatrix& a) { return a.dtype == float32 && a.column_stride == 1; }

/// The time of one tile, in multiply-adds.
double tile_cost(const HostProblem& problem, const RegisterBlock& block, std::int64_t rows,
                 std::int64_t columns) {
  const HostMatrix& a = problem.a.first;
  const std::int64_t pack_b = problem.b.first.column_stride == 1 ? 24 : 32;
  const std::int64_t read_a = reads_in_place(a) ? 8 : a.column_stride == 1 ? 16 : 40;
  const std::int64_t write = problem.is_transposed ? 32 : 0;
  // One vector alone cannot keep the multipliers busy.
  const std::int64_t width = std::max(round_up(columns, block.lanes), 3 * block.lanes / 2);
  return static_cast<double>(rows * width + pack_b * width + read_a * rows) * static_cast<double>(problem.k) +
         static_cast<double>(write * rows * columns);
}

/// Tall, wide tiles read the least; small ones keep every thread busy.
Tiling choose_tiling(const HostProblem& problem, const RegisterBlock& block, Blocking blocking) {
  Tiling best;
  best.depth = std::min(problem.k, round_up(even_piece(problem.k, blocking.depth), widest_lanes));
  best.team =
      threads_for(static_cast<double>(problem.batches) * tile_cost(problem, block, problem.m, problem.n));
  const std::int64_t block_floats = runtime::cache_sizes().level2 / 8 * blocking.cache_eighths / 4;
  const std::int64_t max_columns = std::clamp<std::int64_t>(block_floats / best.depth / 64 * 64, 64, 1024);
  const std::int64_t row_unit = problem.is_transposed ? widest_lanes : 2;
  const std::int64_t least_down = ceil_div(problem.m, max_tile_rows);
  const std::int64_t least_across = ceil_div(problem.n, max_columns);
  const std::int64_t choices = ceil_div(best.team, problem.batches);
  for (std::int64_t across = least_across; across < least_across + choices; ++across) {
    const std::int64_t share = ceil_div(problem.n, across);
    const std::int64_t columns = round_up(share, share > block.columns ? block.columns : widest_lanes);
    const std::int64_t strips = problem.batches * ceil_div(problem.n, columns);
    // As many tiles as fill the last round of threads, in the fewest rounds or in one more.
    const std::int64_t least_rounds = ceil_div(strips * least_down, best.team);
    for (const std::int64_t rounds : {least_rounds, least_rounds + 1}) {
      const std::int64_t rows = round_up(ceil_div(problem.m, rounds * best.team / strips), row_unit);
      const double cost = static_cast<double>(ceil_div(strips * ceil_div(problem.m, rows), best.team)) *
                          tile_cost(problem, block, std::min(rows, problem.m), std::min(columns, problem.n));
      if (cost < best.cost) best = {rows, round_up(columns, widest_lanes), best.depth, best.team, cost};
    }
  }
  return best;
}

void multiply_tile(const HostProblem& problem, const RegisterBlock& block, const Tiling& tiling,
                   Corner corner) {
  const std::int64_t rows = std::min(tiling.rows, problem.m - corner.row);
  const std::int64_t columns = std::min(tiling.columns, problem.n - corner.column);
  const HostMatrix a = problem.a.at(corner.batch).from(corner.row, 0);
  const HostMatrix b = problem.b.at(corner.batch).from(0, corner.column);
  const bool in_place = problem.writes_in_place();
  const bool keeps_sums = in_place || tiling.depth < problem.k;
  const bool packs_b = !reads_in_place(b) || columns % block.lanes != 0 ||
                       tiling.depth * std::abs(b.row_stride) * 4 > runtime::cache_sizes().level1 / 2;
  const std::int64_t a_stride = spread_stride(tiling.depth);
  const std::int64_t sums_stride = spread_stride(columns);
  const auto [panels, strip, own_sums] =
      task_arrays({tiling.depth * round_up(columns, block.columns), strip_rows * a_stride,
                   in_place ? 0 : (keeps_sums ? rows : strip_rows) * sums_stride});
  const HostRows sums = in_place ? problem.destination.direct(corner) : HostRows{own_sums, sums_stride};

  for (std::int64_t step = 0; step < problem.k; step += tiling.depth) {
    const std::int64_t depth = std::min(tiling.depth, problem.k - step);
    if (packs_b) pack_panels(b.from(step, 0), depth, columns, panels);
    const HostMatrix right = packs_b ? HostMatrix{panels, float32, block.columns, 1} : b.from(step, 0);
    for (std::int64_t row = 0; row < rows; row += strip_rows) {
      const std::int64_t height = std::min(strip_rows, rows - row);
      const HostMatrix left = as_float_rows(a.from(row, step), height, depth, {strip, a_stride});
      const HostRows out = keeps_sums ? sums.from(row, 0) : sums;
      multiply({left, right, out, height, columns, depth, step > 0}, (packs_b ? depth : 1) * block.columns);
      if (!in_place && step + depth == problem.k) {
        problem.deliver({corner.batch, corner.row + row, corner.column}, out, height, columns);
      }
    }
  }
}

void multiply_tiles(const HostProblem& problem, const RegisterBlock& block, const Tiling& tiling) {
  const std::int64_t down = ceil_div(problem.m, tiling.rows);
  const std::int64_t across = ceil_div(problem.n, tiling.columns);
  run_tasks(problem.batches * down * across, tiling.team, [&](std::int64_t first, std::int64_t stop) {
    for (std::int64_t tile = first; tile < stop; ++tile) {
      const Corner corner = {tile / across / down, tile / across % down * tiling.rows,
                             tile % across * tiling.columns};
      multiply_tile(problem, block, tiling, corner);
    }
  });
}

}  // namespace

void multiply_blocked(const HostProblem& problem, int blocking) {
  const RegisterBlock block = register_block();
  const HostProblem transposed = problem.transposed();
  const Tiling tiling = choose_tiling(problem, block, blockings.at(blocking));
  const Tiling transposed_tiling = choose_tiling(transposed, block, blockings.at(blocking));
  if (transposed_tiling.cost < tiling.cost) return multiply_tiles(transposed, block, transposed_tiling);
  multiply_tiles(problem, block, tiling);
}

}  // namespace raddle::kernels
