#pragma once

#include <cstdint>
#include <string>

#include "raddle/export.h"

namespace raddle {

/// The binaries and tuning results in `cache_dir()`.
struct CacheInfo {
  std::int64_t entries = 0;
  std::int64_t bytes = 0;
  std::int64_t limit_bytes = 0;  ///< Past this it prunes itself.
  std::string problem;           ///< Why nothing new can be kept there; empty if it can.
};

RADDLE_API CacheInfo cache_info();

/// Removes the entries that were used longest ago, until at most `max_bytes` are left; 0 clears the cache.
/// Other files stay. It is safe while other processes use the folder.
RADDLE_API CacheInfo prune_cache(std::int64_t max_bytes);

}  // namespace raddle
