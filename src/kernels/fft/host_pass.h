#pragma once

#include <vector>

#include "kernels/fft/tables.h"

namespace raddle::kernels::fft {

/// What the CPU's passes of one length and form share.
struct HostPlan {
  Tables tables;
  std::vector<int> radices;
  std::vector<int> order;  ///< Where the stages leave each bin, and then one spare place.
};

/// Runs the problem of a `PassRoutine`.
void run_on_host(const Problem& problem, const HostPlan& plan);

}  // namespace raddle::kernels::fft
