#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/attention/host_softmax.h"

// The two ways in which `host_attention` runs one task.

namespace raddle::kernels {

/// Some queries that share a key head, and some of its keys. The rows of a key head are the queries of its
/// first query head, then those of its second, and so on.
struct AttentionTask {
  const AttentionGeometry& geometry;
  HostMatrix q;  ///< Of the first query head.
  HostMatrix k;
  HostMatrix v;
  HostMatrix mask;  ///< Of the first query head.
  std::int64_t first_row;
  std::int64_t rows;
  std::int64_t first_key;
  std::int64_t stop_key;

  /// Where the keys of a row of this task stop.
  std::int64_t visible_keys(std::int64_t row) const {
    if (!geometry.causal) return stop_key;
    return std::min(stop_key, (first_row + row) % geometry.queries + 1 + geometry.keys - geometry.queries);
  }

  /// Calls `visit(offset, head, query, count)` for each run of one head among `count` rows from `row` on.
  template <typename Visit>
  void for_each_head(std::int64_t row, std::int64_t count, const Visit& visit) const {
    for (std::int64_t offset = 0; offset < count;) {
      const std::int64_t index = first_row + row + offset;
      const std::int64_t query = index % geometry.queries;
      const std::int64_t run = std::min(count - offset, geometry.queries - query);
      visit(offset, index / geometry.queries, query, run);
      offset += run;
    }
  }

  HostMatrix queries_from(std::int64_t head, std::int64_t query) const {
    return q.advanced(head * geometry.q_strides[1]).from(query, 0);
  }
  HostMatrix mask_from(std::int64_t head, std::int64_t query, std::int64_t key) const {
    return mask.advanced(head * geometry.mask_strides[1]).from(query, key);
  }
};

// Both return the state after the task's keys, with `[rows, value_size]` sums, in the task's scratch memory.

/// For a few rows. Vectors run along a head, and each key and value is read once, in place.
SoftmaxState attend_streaming(const AttentionTask& task);

constexpr std::int64_t max_task_panels = 8;

/// For many rows. Vectors run across queries, so float32 keys and values need no packing, and the softmax no
/// sums across lanes.
SoftmaxState attend_blocked(const AttentionTask& task);

}  // namespace raddle::kernels
