#pragma once

#include <cstdint>

#include "raddle/export.h"

namespace raddle {

/// Counters for the whole process, over all devices. Borrowed and mapped memory is not counted.
struct Stats {
  std::int64_t kernels_launched = 0;
  std::int64_t kernels_compiled = 0;  ///< A binary found on disk does not count.
  std::int64_t tuning_trials = 0;
  std::int64_t bytes_in_use = 0;
  std::int64_t bytes_peak = 0;
  std::int64_t bytes_cached = 0;  ///< Freed, and kept for reuse.
  std::int64_t bytes_copied = 0;  ///< Uploaded, downloaded, or copied between allocations by a copy command.
};

RADDLE_API Stats stats();

/// Lowers `bytes_peak` to `bytes_in_use`.
RADDLE_API void reset_peak_memory();

}  // namespace raddle
