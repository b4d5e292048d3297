#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "core/arithmetic.h"
#include "raddle/dtype.h"

namespace raddle::kernels {

enum class MaskKind : std::uint8_t {
  none,
  keep,      ///< bool: false hides the score.
  additive,  ///< Added to the scaled score, and minus infinity hides it.
};

/// The int32 entries of a row of the sequence table, which holds what only the device knows of a sequence.
/// They have been checked, and lie within the operands.
enum SequenceColumn : std::uint8_t {
  first_query_column,
  queries_column,
  first_key_column,
  keys_column,
  first_page_column,  ///< Its pages follow. One that is unused or bad is -1.
};

/// Where the optional operands are among a problem's bindings; -1 for none. The first three are q, k and v.
struct AttentionOperands {
  int mask = -1;
  int sequences = -1;
  /// For each block of queries, a row of int32: how many keys it sees, and then the blocks that hold them.
  int lists = -1;
  int sinks = -1;        ///< One score for each head, in the accumulator's dtype.
  int log_sum_exp = -1;  ///< Written: one for each row of the result, in the accumulator's dtype.
};

/// Attention over `[batch, heads, length, size]`, where the last axis has stride 1. No size is zero. Query
/// head `h` uses key head `h / (heads / key_heads)`. A hidden score, even a NaN, never reaches the output,
/// and a row with every score hidden is 0. Strides count elements, and may be zero or negative.
///
/// A query's position is its index plus the keys of its sequence less the queries.
struct AttentionGeometry {
  DType dtype = float32;  ///< Of queries, keys and values.
  std::int64_t batch = 0;
  std::int64_t heads = 0;
  std::int64_t key_heads = 0;
  std::int64_t queries = 0;
  std::int64_t keys = 0;  ///< With a sequence table, the most that a sequence can have.
  std::int64_t key_size = 0;
  std::int64_t value_size = 0;
  std::array<std::int64_t, 3> q_strides = {};  ///< Batch, head, position.
  std::array<std::int64_t, 3> k_strides = {};  ///< Batch or page, head, position.
  std::array<std::int64_t, 3> v_strides = {};
  std::array<std::int64_t, 4> mask_strides = {};  ///< Batch, head, query, key.
  MaskKind mask = MaskKind::none;
  DType mask_dtype = float32;
  /// How far from a query's position its keys can be. Neither exceeds `queries + keys`.
  std::optional<std::int64_t> before = {};
  std::optional<std::int64_t> after = {};
  double scale = 1;
  AttentionOperands operands = {};

  /// The sequences lie end to end, and `queries` counts them all. The table has one more, with no keys, for
  /// the queries that are left over. The result is `[queries, heads, size]`.
  bool is_ragged = false;
  bool has_ragged_keys = false;  ///< The same for `keys`.
  std::int64_t page_size = 0;    ///< If not 0, the keys are in pages.
  std::int64_t pages = 0;
  std::int64_t sequence_stride = 0;

  // With lists.
  std::int64_t block_queries = 0;
  std::int64_t block_keys = 0;
  std::int64_t most_listed_keys = 0;
  std::int64_t list_heads = 1;                    ///< 1, `key_heads` or `heads`.
  std::array<std::int64_t, 3> list_strides = {};  ///< Batch, one of `list_heads`, block of queries.

  bool is_sparse() const { return operands.lists >= 0; }
  /// The heads that see the same keys, and so go through them together.
  std::int64_t joined_heads() const { return list_heads > key_heads ? 1 : heads / key_heads; }
  /// A segment is the queries of a sequence that see the same list. This is its size on average.
  std::int64_t segment_queries() const {
    return is_ragged ? ceil_div(queries, batch) : is_sparse() ? std::min(block_queries, queries) : queries;
  }
  std::int64_t result_rows() const { return (is_ragged ? 1 : batch) * heads * queries; }

  /// The keys that a query sees on average, at most.
  std::int64_t typical_keys() const {
    if (is_sparse()) return most_listed_keys;
    const std::int64_t own = has_ragged_keys ? ceil_div(keys, batch) : keys;
    return before ? std::min(own, *before + segment_queries() + after.value_or(0)) : own;
  }

  // A segment's rows are its queries for each of the joined heads. They are cut into tiles of `rows`.

  /// Not for ragged queries.
  std::int64_t segment_tiles(std::int64_t rows) const {
    return ceil_div(segment_queries() * joined_heads(), rows);
  }
  /// For one set of joined heads, and one sequence unless they are ragged. Ragged sequence `s` has the tiles
  /// from `first_query * joined_heads / rows + s` on, which leaves room for its last one, and some empty.
  std::int64_t tiles(std::int64_t rows) const {
    if (is_ragged) return queries * joined_heads() / rows + batch + 1;
    return ceil_div(queries, segment_queries()) * segment_tiles(rows);
  }
  std::int64_t all_tiles(std::int64_t rows) const {
    return (is_ragged ? 1 : batch) * (heads / joined_heads()) * tiles(rows);
  }
};

}  // namespace raddle::kernels
