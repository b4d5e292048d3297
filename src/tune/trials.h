#pragma once

#include <optional>

#include "kernels/variant.h"

namespace raddle::tune {

/// Builds, checks and times each variant, and returns the position of the fastest that is right. The trials
/// read the problem's inputs, but write only to scratch memory. Empty if there is no room for that, or if the
/// budget runs out first. `operation` is for the progress callback.
#if RADDLE_WITH_AUTOTUNE
std::optional<std::size_t> run_trials(const kernels::Problem& problem, const kernels::Variants& variants,
                                      kernels::Launcher& launcher, const char* operation = "");

/// The same trials for a table, which can afford more memory: the inputs are copied so often that no cache
/// holds them, and launches wait behind other work, so that their cost on the host does not count. Returns
/// each variant's seconds, which are infinite if it is wrong or does not build.
std::vector<double> time_from_memory(const kernels::Problem& problem, const kernels::Variants& variants,
                                     kernels::Launcher& launcher);
#else
inline std::optional<std::size_t> run_trials(const kernels::Problem& /*problem*/,
                                             const kernels::Variants& /*variants*/,
                                             kernels::Launcher& /*launcher*/,
                                             const char* /*operation*/ = "") {
  return std::nullopt;
}
#endif

}  // namespace raddle::tune
