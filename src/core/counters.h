#pragma once

#include <atomic>
#include <cstdint>

namespace raddle {

/// The live form of `Stats`.
struct Counters {
  std::atomic<std::int64_t> kernels_launched{0};
  std::atomic<std::int64_t> kernels_compiled{0};
  std::atomic<std::int64_t> tuning_trials{0};
  std::atomic<std::int64_t> bytes_in_use{0};
  std::atomic<std::int64_t> bytes_peak{0};
  std::atomic<std::int64_t> bytes_cached{0};
  std::atomic<std::int64_t> bytes_copied{0};
};

inline constinit Counters counters;

}  // namespace raddle
