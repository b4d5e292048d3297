#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "kernels/contraction/host_lookahead.h"
#include "kernels/contraction/host_problem.h"
#include "kernels/contraction/host_relief.h"

// How a general product is shared out. Each task owns a tile of the result, so threads
// never wait for each other. A task packs a block of `b` to stay in its level 2 cache, and streams strips of
// `a` past it.

namespace raddle::kernels {

/// What a kernel asks of its tiles. Costs are for one element, and count float32 multiply-adds.
struct TileRules {
  RegisterBlock block;
  std::int64_t row_unit;
  std::int64_t max_rows;
  std::int64_t max_columns;
  std::int64_t depth;
  std::int64_t tiles_per_thread;
  double multiply_cost;
  double a_cost;
  double b_cost;
};

struct Tiling {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t depth = 0;
  std::int64_t team = 1;
  double cost = std::numeric_limits<double>::infinity();
};

/// Tall, wide tiles read the least; small ones keep every thread busy.
Tiling choose_tiling(const HostProblem& problem, const TileRules& rules);

/// The problem or its transpose, whichever is cheaper, and its tiles.
std::pair<HostProblem, Tiling> choose_orientation(const HostProblem& problem,
                                                  FunctionRef<TileRules(const HostProblem&)> rules_for);

/// Runs tiles on one thread. Subclasses pack and multiply.
class TileWorker {
 public:
  /// Runs all of the problem's tiles, on a `Worker` for each thread.
  template <typename Worker, typename... Arguments>
  static void run_all(const HostProblem& problem, const Tiling& tiling, const Arguments&... arguments) {
    const std::int64_t tiles =
        problem.batches * ceil_div(problem.m, tiling.rows) * ceil_div(problem.n, tiling.columns);
    std::optional<ReliefBoard> board;
    if (repays_relief(problem, tiling, tiles)) board.emplace(tiles, ceil_div(problem.k, tiling.depth));
    run_tasks(tiles, tiling.team, [&](std::int64_t first, std::int64_t stop) {
      const Worker worker(problem, tiling, arguments...);
      if (board) return worker.run_and_relieve(first, stop, *board);
      for (std::int64_t tile = first; tile < stop; ++tile) worker.run(tile);
    });
  }

 protected:
  /// A part of the result, and of the steps along k that it sums.
  struct Part {
    Corner corner;
    std::int64_t step = 0;
    std::int64_t rows = 0;
    std::int64_t columns = 0;
    std::int64_t depth = 0;
  };

  TileWorker(const HostProblem& problem, const Tiling& tiling, std::int64_t strip_rows, bool in_place);
  virtual ~TileWorker() = default;

  HostMatrix a_of(const Part& part) const {
    return problem_.a.at(part.corner.batch).from(part.corner.row, part.step);
  }
  HostMatrix b_of(const Part& part) const {
    return problem_.b.at(part.corner.batch).from(part.step, part.corner.column);
  }

  virtual void pack_b(const Part& block) const = 0;
  /// How often `multiply_strip` turns its lookahead.
  virtual std::int64_t turns(const Part& strip) const = 0;
  /// Adds to `out`, except at step 0.
  virtual void multiply_strip(const Part& strip, HostRows out, Lookahead& lookahead) const = 0;
  virtual void deliver(const Part& strip, HostRows sums) const {
    problem_.deliver(strip.corner, sums, strip.rows, strip.columns);
  }

  const HostProblem& problem_;
  Tiling tiling_;
  std::int64_t sums_rows_;
  HostRows sums_ = {};  ///< The subclass finds room for `sums_rows_` of them.

 private:
  static bool repays_relief(const HostProblem& problem, const Tiling& tiling, std::int64_t tiles);

  void run(std::int64_t tile) const;
  void run_and_relieve(std::int64_t first_tile, std::int64_t stop_tile, ReliefBoard& board) const;
  void run_stint(std::int64_t place, ReliefBoard& board) const;
  void run_strip(const Part& block, std::int64_t row, const Part& next_block, HostRows sums) const;
  Part block_of(std::int64_t tile, std::int64_t step) const;
  Part block_after(std::int64_t tile, const Part& block) const;
  Part strip_of(Part block, std::int64_t row) const;
  Lookahead look_ahead(const Part& block, std::int64_t row, const Part& next_block) const;

  std::int64_t strip_rows_;
  std::int64_t down_;
  std::int64_t across_;
  bool in_place_;
  bool keeps_sums_;  ///< Those of a whole tile, rather than of one strip.
  bool looks_ahead_;
};

}  // namespace raddle::kernels
