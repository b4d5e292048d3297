#pragma once

#include <utility>

#include "raddle/key_value_cache.h"

namespace raddle::nn {

struct CacheAccess {
  /// The keys and the values at every position, written or not.
  static std::pair<Tensor, Tensor> whole(const KeyValueCache& cache);
  /// Only in a recording: attention's sequence table, as one row for the whole batch, which each replay
  /// renews. The cache then grows by `appended`.
  static Tensor recorded_table(const KeyValueCache& cache, std::int64_t appended = 0);
  /// Whether this thread records, and the length fits such a table.
  static bool is_recorded(const KeyValueCache& cache);
};

}  // namespace raddle::nn
