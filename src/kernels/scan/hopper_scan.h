#pragma once

#include "kernels/scan/scan.h"

// The native scan of a few long rows, which reads them once.

namespace raddle::kernels {

/// What the kernel asks of its traced function. That takes the job, a row, the number of a warp's run in it,
/// and two accumulators `a` and `b`. Its array has the thread's elements of the run, and then the answer.
#define RADDLE_HOPPER_SCAN_JOBS(X)                                     \
  X(identity_job)                                                      \
  X(combine_job) /* Of `a` and `b`. */                                 \
  X(load_job)    /* Scans the run by itself, and answers its total. */ \
  X(store_job)   /* Writes the run, given the total `a` before it. */

enum HopperScanJob : std::uint8_t {
#define RADDLE_JOB_ENUMERATOR(name) name,
  RADDLE_HOPPER_SCAN_JOBS(RADDLE_JOB_ENUMERATOR)
#undef RADDLE_JOB_ENUMERATOR
};

/// For a real dtype and one `inner` element. Each of the `team.teams` teams is a warp.
std::unique_ptr<Variant> hopper_scan(const lang::TeamShape& team, int lanes);

}  // namespace raddle::kernels
