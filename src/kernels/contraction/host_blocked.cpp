// The general product. Each task owns a tile of the result, so threads share nothing and never wait for each
// other. A task packs a block of `b` to stay in its level 2 cache, and streams strips of `a` past it.

#include <algorithm>
#include <limits>
#include <utility>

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
  std::int64_t tiles_per_thread;
};

// A quarter of the cache suits two threads that share a core. Several tiles a thread pack more, but let the
// others make up for a slow one.
constexpr std::array<Blocking, blocking_count> blockings = {
    {{512, 4, 1}, {384, 2, 1}, {1024, 2, 1}, {1024, 4, 4}, {512, 2, 4}}};

struct Tiling {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t depth = 0;
  std::int64_t team = 1;
  double cost = std::numeric_limits<double>::infinity();
};

bool reads_in_place(const HostMatrix& a) { return a.dtype == float32 && a.column_stride == 1; }

/// Whether `a`, or `b`, is read in the direction that the micro-kernel wants.
bool is_along_k(const HostOperand& a) {
  return a.source != nullptr ? a.source->along_k : a.first.column_stride == 1;
}
bool is_along_n(const HostOperand& b) {
  return b.source != nullptr ? !b.source->along_k : b.first.column_stride == 1;
}

/// The time of one tile, in multiply-adds.
double tile_cost(const HostProblem& problem, const RegisterBlock& block, std::int64_t rows,
                 std::int64_t columns) {
  const std::int64_t pack_b = is_along_n(problem.b) ? 24 : 48;
  const std::int64_t read_a = reads_in_place(problem.a.first) ? 8 : is_along_k(problem.a) ? 16 : 48;
  const std::int64_t write = problem.is_transposed ? 48 : 0;
  // One vector alone cannot keep the multipliers busy.
  const std::int64_t width = std::max(round_up(columns, block.lanes), 3 * block.lanes / 2);
  return static_cast<double>(rows * width + pack_b * width + read_a * rows) * static_cast<double>(problem.k) +
         static_cast<double>(write * rows * columns);
}

/// Tall, wide tiles read the least; small ones keep every thread busy.
Tiling choose_tiling(const HostProblem& problem, const RegisterBlock& block, Blocking blocking) {
  Tiling best;
  const bool has_source = problem.a.source != nullptr || problem.b.source != nullptr;
  best.depth =
      std::min(problem.k, round_up(even_piece(problem.k, blocking.depth), has_source ? 32 : widest_lanes));
  best.team =
      threads_for(static_cast<double>(problem.batches) * tile_cost(problem, block, problem.m, problem.n));
  const std::int64_t block_floats = runtime::cache_sizes().level2 / 8 * blocking.cache_eighths / 4;
  const std::int64_t max_columns = std::clamp<std::int64_t>(block_floats / best.depth / 64 * 64, 64, 1024);
  const std::int64_t row_unit = problem.is_transposed ? widest_lanes : 2;
  const std::int64_t least_down = ceil_div(problem.m, max_tile_rows);
  const std::int64_t least_across = ceil_div(problem.n, max_columns);
  const std::int64_t most_across = least_across + ceil_div(best.team, problem.batches) - 1;
  std::int64_t columns = 0;
  for (std::int64_t across = least_across; across <= most_across && columns != widest_lanes; ++across) {
    const std::int64_t share = ceil_div(problem.n, across);
    const std::int64_t width = round_up(share, share > 64 ? 64 : widest_lanes);
    if (std::exchange(columns, width) == width) continue;
    const std::int64_t strips = problem.batches * ceil_div(problem.n, columns);
    // As many tiles as fill the last round of threads, in the fewest rounds or in one more.
    const std::int64_t least_rounds =
        std::max(ceil_div(strips * least_down, best.team), best.team > 1 ? blocking.tiles_per_thread : 1);
    for (const std::int64_t rounds : {least_rounds, least_rounds + 1}) {
      const std::int64_t rows = round_up(ceil_div(problem.m, rounds * best.team / strips), row_unit);
      const std::int64_t down = ceil_div(problem.m, rows);
      const double largest =
          tile_cost(problem, block, std::min(rows, problem.m), std::min(columns, problem.n));
      const double average =
          tile_cost(problem, block, problem.m / down, problem.n * problem.batches / strips);
      const double cost = largest + average * static_cast<double>(ceil_div(strips * down, best.team) - 1);
      if (cost < best.cost) best = {rows, columns, best.depth, best.team, cost};
    }
  }
  return best;
}

/// Runs tiles on one thread.
class TileWorker {
 public:
  TileWorker(const HostProblem& problem, const RegisterBlock& block, const Tiling& tiling)
      : problem_(problem),
        block_(block),
        tiling_(tiling),
        in_place_(problem.writes_in_place()),
        keeps_sums_(in_place_ || tiling.depth < problem.k) {
    const HostMatrix& a = problem.a.first;
    const HostMatrix& b = problem.b.first;
    // Rows a multiple of a page apart compete for the same few places in the level 1 cache.
    packs_a_ = !reads_in_place(a) || (a.row_stride % 1024 == 0 && tiling.columns >= 8 * block.columns);
    packs_b_ = !reads_in_place(b) || problem.n % block.lanes != 0 ||
               tiling.depth * std::abs(b.row_stride) * 4 > runtime::cache_sizes().level1 / 2;
    // A copy of few rows stays in the level 1 cache, but reading down columns needs longer runs.
    pack_rows_ = packs_a_ && is_along_k(problem.a) ? block.rows : strip_rows;
    const std::int64_t a_stride = spread_stride(tiling.depth);
    const std::int64_t sums_stride = spread_stride(tiling.columns);
    const bool turns_b = problem.b.source != nullptr && !is_along_n(problem.b);
    const auto [panels, strip, lines, sums] =
        task_arrays({tiling.depth * round_up(tiling.columns, block.columns), pack_rows_ * a_stride,
                     turns_b ? block.columns * a_stride : 0,
                     in_place_ ? 0 : (keeps_sums_ ? tiling.rows : strip_rows) * sums_stride});
    panels_ = panels;
    strip_ = {strip, a_stride};
    lines_ = {lines, a_stride};
    sums_ = {sums, sums_stride};
  }

  void run(Corner corner) const {
    const std::int64_t rows = std::min(tiling_.rows, problem_.rows_of(corner.batch) - corner.row);
    const std::int64_t columns = std::min(tiling_.columns, problem_.columns_of(corner.batch) - corner.column);
    if (rows <= 0 || columns <= 0) return;
    const HostMatrix a = problem_.a.at(corner.batch).from(corner.row, 0);
    const HostMatrix b = problem_.b.at(corner.batch).from(0, corner.column);
    const HostRows sums = in_place_ ? problem_.destination.direct(corner) : sums_;
    for (std::int64_t step = 0; step < problem_.k; step += tiling_.depth) {
      const std::int64_t depth = std::min(tiling_.depth, problem_.k - step);
      if (problem_.b.source != nullptr) {
        fill_panels({corner.batch, corner.column, step, columns, depth});
      } else if (packs_b_) {
        pack_panels(b.from(step, 0), depth, columns, panels_);
      }
      const HostMatrix right = packs_b_ ? HostRows{panels_, block_.columns}.view() : b.from(step, 0);
      for (std::int64_t row = 0; row < rows; row += strip_rows) {
        const std::int64_t height = std::min(strip_rows, rows - row);
        const HostRows out = keeps_sums_ ? sums.from(row, 0) : sums;
        multiply_strip({a.from(row, step), right, out, height, columns, depth, step > 0},
                       {corner.batch, corner.row + row, step});
        if (!in_place_ && step + depth == problem_.k) {
          problem_.deliver({corner.batch, corner.row + row, corner.column}, out, height, columns);
        }
      }
    }
  }

 private:
  void fill_panels(const HostSource::Block& whole) const {
    const HostSource& source = *problem_.b.source;
    for (std::int64_t column = 0; column < whole.outers; column += block_.columns) {
      const std::int64_t columns = std::min(block_.columns, whole.outers - column);
      const HostSource::Block part = {whole.batch, whole.outer + column, whole.k, columns, whole.depth};
      float* panel = panels_ + column * whole.depth;
      if (source.along_k) {
        source.fill(part, lines_);
        pack_panels(lines_.view().transposed(), whole.depth, columns, panel);
      } else {
        // Stale bits in the spare lanes could be subnormal, and slow.
        if (columns % block_.lanes != 0) std::fill_n(panel, whole.depth * block_.columns, 0.0F);
        source.fill(part, {panel, block_.columns});
      }
    }
  }

  /// Copies the rows of `a` that start at `corner` into the strip.
  HostMatrix pack_rows(const HostMatrix& a, Corner corner, std::int64_t rows, std::int64_t depth) const {
    const HostSource* source = problem_.a.source;
    if (source == nullptr) {
      pack(a, rows, depth, strip_);
      return strip_.view();
    }
    const HostRows target = source->along_k ? strip_ : HostRows{strip_.data, strip_rows};
    source->fill({corner.batch, corner.row, corner.column, rows, depth}, target);
    return source->along_k ? target.view() : target.view().transposed();
  }

  /// `corner` is the strip's place in `a`.
  void multiply_strip(const HostProduct& whole, Corner corner) const {
    const std::int64_t panel_stride = (packs_b_ ? whole.depth : 1) * block_.columns;
    if (!packs_a_) return multiply(whole, panel_stride);
    for (std::int64_t row = 0; row < whole.rows; row += pack_rows_) {
      const std::int64_t rows = std::min(pack_rows_, whole.rows - row);
      const HostMatrix a =
          pack_rows(whole.a.from(row, 0), {corner.batch, corner.row + row, corner.column}, rows, whole.depth);
      multiply({a, whole.b, whole.out.from(row, 0), rows, whole.columns, whole.depth, whole.accumulate},
               panel_stride);
    }
  }

  const HostProblem& problem_;
  RegisterBlock block_;
  Tiling tiling_;
  bool in_place_;
  bool keeps_sums_;  ///< Those of a whole tile, rather than of one strip.
  bool packs_a_;
  bool packs_b_;
  std::int64_t pack_rows_;
  float* panels_;
  HostRows strip_;
  HostRows lines_;  ///< A panel of `b` before it is transposed.
  HostRows sums_;
};

void multiply_tiles(const HostProblem& problem, const RegisterBlock& block, const Tiling& tiling) {
  const std::int64_t down = ceil_div(problem.m, tiling.rows);
  const std::int64_t across = ceil_div(problem.n, tiling.columns);
  run_tasks(problem.batches * down * across, tiling.team, [&](std::int64_t first, std::int64_t stop) {
    const TileWorker worker(problem, block, tiling);
    for (std::int64_t tile = first; tile < stop; ++tile) {
      if (down * across == 1) {
        worker.run({tile, 0, 0});
      } else {
        worker.run(
            {tile / across / down, tile / across % down * tiling.rows, tile % across * tiling.columns});
      }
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
