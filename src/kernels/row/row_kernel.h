#pragma once

#include <vector>

#include "kernels/problem.h"
#include "lang/team.h"

// The portable skeleton for maps, reductions and rows of several reductions. A task is a row, or a part of
// one. With the vector dimension among the rows, a task is `lanes` neighbouring rows instead.

namespace raddle::kernels {

/// The passes over the inner axis. A reduction that needs another's result comes in a later pass.
struct RowPasses {
  explicit RowPasses(const Problem& problem);

  std::vector<int>
      pass_of;  ///< For each step, the first pass in which it is known; a reduce is folded before.
  std::vector<int> reductions;  ///< The reduce steps.
  int count = 1;                ///< Outputs along the inner axis are written in the last.
};

struct RowTiling {
  lang::TeamShape team;
  int items = 0;             ///< If not 0, each thread has at most this many spans of a task, and no loop.
  bool split = false;        ///< Rows are cut into parts. Only for a single pass.
  bool streams = false;      ///< On a CPU: see `FusedCode::stream`.
  std::int64_t scratch = 0;  ///< On a CPU, the longest row for which costly values are kept between passes.
  bool goes_down = false;    ///< If split: the next task is the same part of the next row.
  /// If not 0, the dimensions before this one turn faster than it from task to task. Neighbours then share a
  /// table that only varies from here on, as the heads share RoPE's.
  int table_dimension = 0;
  bool pairs = false;    ///< With `items`, which then count in one half: see `PairedHalves`.
  int staged_parts = 0;  ///< If not 0, this many workgroups keep a row in shared memory: see `StagedRow`.
  /// On Hopper: a task's rows start on their way to the cache while earlier kernels still run.
  bool fetches_early = false;
};

/// Its own arguments: one workspace for each reduction if split, then the counts of row tasks and of parts,
/// the length of a part, and the tasks of a workgroup. With several `staged_parts`, it is the function that
/// cluster_row.cu calls.
ir::Kernel trace_row(const Problem& problem, const RowTiling& tiling, int subgroup_size);

/// Folds the workspaces of a split reduction, and writes the outputs for each row. It has the same arguments.
ir::Kernel trace_row_finish(const Problem& problem, lang::TeamShape team, int subgroup_size);

/// The dimensions that tasks count along.
inline Axis rows_of(const Problem& problem, const RowTiling& tiling) {
  return tiling.pairs ? Axis{0, problem.extents.size() - 2} : problem.axes[0];
}

/// Whether the lanes run across rows.
inline bool is_across_rows(const Problem& problem) {
  return problem.vector_dimension < problem.axes[1].first;
}

}  // namespace raddle::kernels
