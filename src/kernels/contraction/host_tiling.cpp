#include "kernels/contraction/host_tiling.h"

#include <algorithm>
#include <utility>

#include "runtime/cpu/instruction_set.h"

namespace raddle::kernels {
namespace {

double tile_cost(const HostProblem& problem, const TileRules& rules, std::int64_t rows,
                 std::int64_t columns) {
  // One vector alone cannot keep the multipliers busy.
  const auto width =
      static_cast<double>(std::max(round_up(columns, rules.block.lanes), 3 * rules.block.lanes / 2));
  const auto height = static_cast<double>(rows);
  const double step = rules.multiply_cost * height * width + rules.b_cost * width + rules.a_cost * height;
  const std::int64_t write = problem.is_transposed ? 48 : 0;
  return step * static_cast<double>(problem.k) + static_cast<double>(write * rows * columns);
}

}  // namespace

Tiling choose_tiling(const HostProblem& problem, const TileRules& rules) {
  const std::int64_t team =
      threads_for(static_cast<double>(problem.batches) * tile_cost(problem, rules, problem.m, problem.n));
  const std::int64_t panel = std::max(rules.block.columns, widest_lanes);
  const std::int64_t row_unit = std::max(rules.row_unit, problem.is_transposed ? widest_lanes : 1);
  const std::int64_t least_down = ceil_div(problem.m, rules.max_rows);
  const std::int64_t least_across = ceil_div(problem.n, rules.max_columns);
  const std::int64_t most_across = least_across + ceil_div(team, problem.batches) - 1;
  Tiling best;
  std::int64_t columns = 0;
  for (std::int64_t across = least_across; across <= most_across && columns != widest_lanes; ++across) {
    const std::int64_t share = ceil_div(problem.n, across);
    const std::int64_t width = round_up(share, share > panel ? panel : widest_lanes);
    if (std::exchange(columns, width) == width) continue;
    const std::int64_t strips = problem.batches * ceil_div(problem.n, columns);
    // As many tiles as fill the last round of threads, in the fewest rounds or in one more.
    const std::int64_t least_rounds =
        std::max(ceil_div(strips * least_down, team), team > 1 ? rules.tiles_per_thread : 1);
    for (const std::int64_t rounds : {least_rounds, least_rounds + 1}) {
      const std::int64_t rows = round_up(ceil_div(problem.m, rounds * team / strips), row_unit);
      const std::int64_t down = ceil_div(problem.m, rows);
      const double largest =
          tile_cost(problem, rules, std::min(rows, problem.m), std::min(columns, problem.n));
      const double average =
          tile_cost(problem, rules, problem.m / down, problem.n * problem.batches / strips);
      const double cost = largest + average * static_cast<double>(ceil_div(strips * down, team) - 1);
      if (cost < best.cost) best = {rows, columns, rules.depth, team, cost};
    }
  }
  return best;
}

std::pair<HostProblem, Tiling> choose_orientation(const HostProblem& problem,
                                                  FunctionRef<TileRules(const HostProblem&)> rules_for) {
  const HostProblem transposed = problem.transposed();
  const Tiling tiling = choose_tiling(problem, rules_for(problem));
  const Tiling transposed_tiling = choose_tiling(transposed, rules_for(transposed));
  if (transposed_tiling.cost < tiling.cost) return {transposed, transposed_tiling};
  return {problem, tiling};
}

TileWorker::TileWorker(const HostProblem& problem, const Tiling& tiling, std::int64_t strip_rows,
                       bool in_place)
    : problem_(problem),
      tiling_(tiling),
      strip_rows_(strip_rows),
      down_(ceil_div(problem.m, tiling.rows)),
      across_(ceil_div(problem.n, tiling.columns)),
      in_place_(in_place),
      keeps_sums_(in_place || tiling.depth < problem.k) {
  sums_rows_ = in_place ? 0 : keeps_sums_ ? round_up(tiling.rows, strip_rows) : strip_rows;
  // Small operands are likely to be in the cache, and the hardware follows a batch of tiny ones.
  const std::int64_t elements = (problem.m + problem.n) * problem.k;
  looks_ahead_ = elements >= 4096 && problem.batches * elements > runtime::cache_sizes().level2 / 16;
}

void TileWorker::run(std::int64_t tile) const {
  for (std::int64_t step = 0; step < problem_.k; step += tiling_.depth) {
    const Part block = block_of(tile, step);
    if (block.rows <= 0 || block.columns <= 0) return;
    const Part next_block = looks_ahead_ ? block_after(tile, block) : Part{};
    const HostRows sums = in_place_ ? problem_.destination.direct(block.corner) : sums_;
    pack_b(block);
    for (std::int64_t row = 0; row < block.rows; row += strip_rows_) run_strip(block, row, next_block, sums);
  }
}

bool TileWorker::repays_relief(const HostProblem& problem, const Tiling& tiling, std::int64_t tiles) {
  constexpr double least_cost = 2e6;  // About 20 microseconds.
  // The pool evens out many tiles by itself.
  return tiling.team > 1 && tiling.cost > least_cost && tiles <= 8 * tiling.team &&
         std::max({tiles, tiling.rows / widest_lanes, problem.k / tiling.depth}) < Stint::limit;
}

void TileWorker::run_and_relieve(std::int64_t first_tile, std::int64_t stop_tile, ReliefBoard& board) const {
  for (std::int64_t tile = first_tile; tile < stop_tile; ++tile) {
    const Part block = block_of(tile, 0);
    const bool is_empty = block.rows <= 0 || block.columns <= 0;
    board.open(tile, is_empty ? 0 : ceil_div(block.rows, strip_rows_),
               in_place_ && !is_empty ? problem_.destination.direct(block.corner) : sums_);
    run_stint(tile, board);
  }
  while (board.take_over(first_tile)) run_stint(first_tile, board);
}

void TileWorker::run_stint(std::int64_t place, ReliefBoard& board) const {
  std::int64_t packed = -1;
  Part block;
  Part next_block;
  while (const std::optional<Stint> stint = board.claim(place)) {
    if (const std::int64_t step = stint->block * tiling_.depth; std::exchange(packed, step) != step) {
      block = block_of(stint->tile, step);
      next_block = looks_ahead_ ? block_after(stint->tile, block) : Part{};
      // Another thread's rows are not worth fetching.
      next_block.corner.row += stint->first * strip_rows_;
      next_block.rows -= stint->first * strip_rows_;
      pack_b(block);
    }
    block.rows = std::min<std::int64_t>(block.rows, stint->stop * strip_rows_);
    run_strip(block, (stint->next - 1) * strip_rows_, next_block,
              keeps_sums_ ? board.sums_of(stint->tile) : sums_);
  }
}

void TileWorker::run_strip(const Part& block, std::int64_t row, const Part& next_block, HostRows sums) const {
  const Part strip = strip_of(block, row);
  const HostRows out = keeps_sums_ ? sums.from(row, 0) : sums;
  Lookahead lookahead = looks_ahead_ ? look_ahead(block, row, next_block) : Lookahead();
  multiply_strip(strip, out, lookahead);
  if (!in_place_ && block.step + block.depth == problem_.k) deliver(strip, out);
}

TileWorker::Part TileWorker::block_of(std::int64_t tile, std::int64_t step) const {
  Corner corner = {tile, 0, 0};
  if (down_ * across_ > 1)
    corner = {tile / across_ / down_, tile / across_ % down_ * tiling_.rows,
              tile % across_ * tiling_.columns};
  return {corner, step, std::min(tiling_.rows, problem_.rows_of(corner.batch) - corner.row),
          std::min(tiling_.columns, problem_.columns_of(corner.batch) - corner.column),
          std::min(tiling_.depth, problem_.k - step)};
}

/// The block that this thread is likely to run next, or an empty one. The pool deals it a run of tiles.
TileWorker::Part TileWorker::block_after(std::int64_t tile, const Part& block) const {
  if (block.step + block.depth < problem_.k) return block_of(tile, block.step + block.depth);
  const std::int64_t tiles = problem_.batches * down_ * across_;
  const bool is_ours = (tile + 1) * tiling_.team / tiles == tile * tiling_.team / tiles;
  const Part next = is_ours ? block_of(tile + 1, 0) : Part{};
  return next.rows > 0 && next.columns > 0 ? next : Part{};
}

TileWorker::Part TileWorker::strip_of(Part block, std::int64_t row) const {
  block.corner.row += row;
  block.rows = std::min(strip_rows_, block.rows - row);
  return block;
}

/// The next strip of `a`, and during a block's last strips also a share of the next block of `b`.
Lookahead TileWorker::look_ahead(const Part& block, std::int64_t row, const Part& next_block) const {
  const Part next =
      row + strip_rows_ < block.rows ? strip_of(block, row + strip_rows_) : strip_of(next_block, 0);
  Lookahead::Region a;
  if (problem_.a.source == nullptr && next.rows > 0)
    a = Lookahead::Region::of(a_of(next), next.rows, next.depth);
  const std::int64_t strips_left = (block.rows - row - 1) / strip_rows_;
  const std::int64_t shares = std::min<std::int64_t>(ceil_div(block.rows, strip_rows_), 8);
  Lookahead::Region b;
  if (problem_.b.source == nullptr && next_block.rows > 0 && strips_left < shares) {
    b = Lookahead::Region::of(b_of(next_block), next_block.depth, next_block.columns)
            .part(shares - 1 - strips_left, shares);
  }
  return {a, b, turns(strip_of(block, row))};
}

}  // namespace raddle::kernels
