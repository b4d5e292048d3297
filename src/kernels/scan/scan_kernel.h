#pragma once

#include "kernels/scan/scan.h"

namespace raddle::kernels {

/// With one `inner` element a team shares a row, and its lanes run along it. With more, a thread or a team
/// walks down a strip of `lanes` columns.
struct ScanTiling {
  lang::TeamShape team;
  int lanes = 1;
  /// The axis is cut into parts. On most devices workgroups cannot wait for each other, so one launch finds
  /// each part's total and a second scans.
  bool split = false;
};

enum class ScanStage : std::uint8_t { totals, scan };

const ScanGeometry& scan_of(const Problem& problem);

/// What a scan accumulates in.
DType scan_accumulator(DType result);

/// Its own arguments are the totals if it is split, then: tasks, tasks in a workgroup, length, inner, parts,
/// the length of a part.
ir::Kernel trace_scan(const Problem& problem, const ScanTiling& tiling, ScanStage stage, int subgroup_size);

/// The function that does the jobs of hopper_scan.h. Its own arguments are the length and its array.
ir::Kernel trace_hopper_scan_jobs(const Problem& problem, const ScanTiling& tiling);

}  // namespace raddle::kernels
