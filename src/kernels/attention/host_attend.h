#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "kernels/attention/host_attention.h"
#include "kernels/attention/host_softmax.h"

// The two ways in which `host_attention` runs one task.

namespace raddle::kernels {

/// Keys that are consecutive both in their sequence and in memory.
struct KeyRun {
  std::int64_t offset;  ///< In its block.
  std::int64_t first;
  std::int64_t count;
  HostMatrix keys;
  HostMatrix values;
};

/// The keys that a task takes at once.
struct KeyBlock {
  static constexpr std::int64_t capacity = 256;

  std::span<const KeyRun> runs() const { return {run_storage.data(), run_count}; }

  std::int64_t count;
  std::size_t run_count;
  std::array<KeyRun, capacity> run_storage;
  std::array<std::int32_t, capacity> indices;  ///< Of each key, if there is a function to rescore them.
};

/// Some rows of a segment, and some of the turns that lead to its keys: the keys themselves, or with a list,
/// the places in it. The rows of a segment are the queries of its first head, then of its second, and so on.
struct AttentionTask {
  const AttentionGeometry& geometry;
  const HostAttentionOperands& operands;
  std::int64_t batch = 0;
  std::int64_t first_head = 0;
  std::int64_t query_start = 0;  ///< Where the sequence starts in the operands.
  std::int64_t key_start = 0;
  std::int64_t keys = 0;
  std::int64_t shift = 0;        ///< From a query's index to its position.
  std::int64_t first_query = 0;  ///< Of the segment.
  std::int64_t queries = 0;
  const std::int32_t* list = nullptr;
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
  KeyRange turns = {};
  bool is_first_part = true;

  std::int64_t head_of(std::int64_t row) const { return first_head + (first_row + row) / queries; }
  std::int64_t query_of(std::int64_t row) const { return first_query + (first_row + row) % queries; }

  KeyRange window(std::int64_t query) const {
    const std::int64_t position = query + shift;
    return {geometry.before ? std::max<std::int64_t>(position - *geometry.before, 0) : 0,
            geometry.after ? std::min(position + *geometry.after + 1, keys) : keys};
  }

  /// Calls `visit(offset, head, query, count)` for each run of one head among `count` rows from `row` on.
  template <typename Visit>
  void for_each_head(std::int64_t row, std::int64_t count, const Visit& visit) const {
    for (std::int64_t offset = 0; offset < count;) {
      const std::int64_t query = query_of(row + offset);
      const std::int64_t run = std::min(count - offset, first_query + queries - query);
      visit(offset, head_of(row + offset), query, run);
      offset += run;
    }
  }

  HostMatrix queries_from(std::int64_t head, std::int64_t query) const {
    return matrix(operands.q, geometry.q_strides, batch, head).from(query_start + query, 0);
  }
  HostMatrix mask_from(std::int64_t head, std::int64_t query, std::int64_t key) const {
    const std::array<std::int64_t, 4>& strides = geometry.mask_strides;
    return HostMatrix{operands.mask, geometry.mask_dtype, strides[2], strides[3]}
        .advanced(batch * strides[0] + head * strides[1])
        .from(query, key);
  }

  /// Finds the keys of `count` turns from `first` on. It leaves out those outside the sequence.
  void find_keys(std::int64_t first, std::int64_t count, KeyBlock& block) const;

  HostMatrix matrix(const void* data, const std::array<std::int64_t, 3>& strides, std::int64_t outer,
                    std::int64_t head) const {
    return HostMatrix{data, geometry.dtype, strides[2], 1}.advanced(outer * strides[0] + head * strides[1]);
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
