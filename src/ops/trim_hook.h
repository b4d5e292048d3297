#pragma once

#include <atomic>

namespace raddle::ops {

/// What `trim` calls to empty the cache of tables. The cache sets it at its first use, so that a program with
/// no tables does not link the cache.
inline constinit std::atomic<void (*)()> drop_cached_tables = nullptr;

}  // namespace raddle::ops
