#pragma once

#include <optional>

#include "kernels/variant.h"

namespace raddle::tune {

/// Builds, checks and times each variant, and returns the position of the fastest that is right. The trials
/// read the problem's inputs, but write only to scratch memory. Empty if there is no room for that.
#if RADDLE_WITH_AUTOTUNE
std::optional<std::size_t> run_trials(const kernels::Problem& problem, const kernels::Variants& variants,
                                      kernels::Launcher& launcher);
#else
inline std::optional<std::size_t> run_trials(const kernels::Problem& /*problem*/,
                                             const kernels::Variants& /*variants*/,
                                             kernels::Launcher& /*launcher*/) {
  return std::nullopt;
}
#endif

}  // namespace raddle::tune
