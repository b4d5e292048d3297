#pragma once

#include <span>
#include <string>

#include "sweep.h"

namespace raddle::tuner {

/// Fills the disk cache with every kernel that the cases' trials need, in `jobs` processes, since threads
/// would wait for NVRTC's locks. It forks, so call it before the first use of any device. What it fails to
/// compile is left for the trials to report.
void precompile(std::span<const Case> cases, const std::string& device, int jobs);

}  // namespace raddle::tuner
