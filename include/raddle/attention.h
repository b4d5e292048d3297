#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "raddle/key_value_cache.h"
#include "raddle/tensor.h"

// A query's position is its index plus the keys of its sequence less its queries, so that the last query is
// aligned with the last key. Offsets, lengths and indices may have any integer dtype. One that is out of
// range throws IndexError when the result is read.

namespace raddle::nn {

// These are called once, on 0-d tensors that have no values, and what they compute becomes part of the
// kernel. They may use elementwise operations and numbers, and `take` single elements from other tensors. The
// indices are int32, and count from the start of the sequence.

/// Gives the score to use in place of a scaled one.
using ScoreFunction = std::function<Tensor(const Tensor& score, const Tensor& batch, const Tensor& head,
                                           const Tensor& query, const Tensor& key)>;
/// Gives a bool that is true to keep the score.
using MaskFunction =
    std::function<Tensor(const Tensor& batch, const Tensor& head, const Tensor& query, const Tensor& key)>;

/// How many keys a query sees on each side of the one at its position. By default, all.
struct Window {
  std::optional<std::int64_t> before = {};
  std::optional<std::int64_t> after = {};
};

/// The queries and the keys of a block.
struct BlockSize {
  std::int64_t queries = 128;
  std::int64_t keys = 128;
};

/// A score is scaled, capped, passed through `score_function`, and then has `bias` added. Every option that
/// hides scores applies.
struct AttentionOptions {
  /// Broadcasts to `[batch, heads, queries, keys]`. A true entry keeps; a float mask is added to the scores.
  Tensor mask = {};
  /// Hides the keys after a query's position.
  bool causal = false;
  /// By default `1 / sqrt(size)`.
  std::optional<double> scale = {};
  /// A float mask, which can go beside a bool one.
  Tensor bias = {};
  Window window = {};
  /// Keeps only the keys whose distance from the position is a multiple of this. The window counts those.
  std::int64_t dilation = 1;
  /// Makes each score `soft_cap * tanh(score / soft_cap)`.
  std::optional<double> soft_cap = {};
  /// `[heads]`: one more score in each row, which takes weight and has no value.
  Tensor sinks = {};
  ScoreFunction score_function = {};
  MaskFunction mask_function = {};

  /// `[batch]`: the keys that each sequence has. Later ones are never read.
  Tensor key_lengths = {};
  /// `[batch + 1]`, rising from 0: where each sequence starts in `q`. With it, `q` and the result are
  /// `[tokens, heads, size]`. Tokens after the last offset give 0.
  Tensor query_offsets = {};
  /// The same for `k` and `v`.
  Tensor key_offsets = {};
  /// `[batch, count]`: the pages of each sequence. With it, `k` and `v` are `[pages, heads, page_size,
  /// size]`. Needs `key_lengths`, past which its entries may be anything.
  Tensor page_table = {};

  /// bool `[batch, heads, query blocks, key blocks]`: the blocks of scores that are computed at all. It may
  /// have one batch, and one head or those of `k`.
  Tensor block_mask = {};
  BlockSize block_size = {};
  /// `[batch, heads, queries, count]`, with the same choices: the distinct keys that each query sees. A
  /// negative entry stands for none.
  Tensor key_indices = {};
};

/// `softmax(q @ k.T * scale) @ v` on `[batch, heads, length, size]`, without the score matrix in memory.
/// `k` and `v` may have fewer heads, each shared by a run of query heads. A row with every key masked is 0.
RADDLE_API Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v,
                            const AttentionOptions& options = {});

/// The same over the keys and values that `cache` holds.
RADDLE_API Tensor attention(const Tensor& q, const KeyValueCache& cache,
                            const AttentionOptions& options = {});

/// Attention over some of the keys.
struct PartialAttention {
  Tensor output;
  /// Of each row's scores, in float32 or float64. Minus infinity if all are hidden.
  Tensor log_sum_exp;
};
RADDLE_API PartialAttention partial_attention(const Tensor& q, const Tensor& k, const Tensor& v,
                                              const AttentionOptions& options = {});
/// Attention over the keys of all the parts.
RADDLE_API PartialAttention merge_attention(const std::vector<PartialAttention>& parts);

/// Self-attention on one projection, `[batch, length, (heads + 2 * key_heads) * size]`, which holds queries,
/// keys and values in that order. Gives `[batch, length, heads * size]`. With `query_offsets`, which then
/// serve the keys too, there is no batch axis.
RADDLE_API Tensor packed_attention(const Tensor& qkv, std::int64_t heads, std::int64_t key_heads,
                                   const AttentionOptions& options = {});

/// Multi-head latent attention with absorbed projections: `latent` serves as the keys, and its first
/// `value_size` columns as the values.
RADDLE_API Tensor latent_attention(const Tensor& q, const Tensor& latent, std::int64_t value_size,
                                   const AttentionOptions& options = {});

/// Writes `[batch, heads, length, size]` in place, as the last positions of each sequence. `key_lengths`
/// counts them already, and the other arguments are as for `attention`. Throws ValueError if `pages` would
/// need a copy.
RADDLE_API void write_pages(Tensor& pages, const Tensor& values, const Tensor& page_table,
                            const Tensor& key_lengths, const Tensor& query_offsets = {});

/// The `block_mask` of the blocks in which `function` keeps any score. `shape` is `[batch, heads, queries,
/// keys]`. Here the function gets whole tensors of indices.
RADDLE_API Tensor block_mask(const MaskFunction& function, const Shape& shape, BlockSize block_size = {},
                             Device device = {});

struct SelectBlocksOptions {
  BlockSize block_size = {};
  /// Picks no block of later keys, and always those at the queries' own positions.
  bool causal = false;
};
/// A `block_mask` with the heads of `k`, which keeps for each block of queries the `count` blocks of keys
/// whose mean has the largest product with its own.
RADDLE_API Tensor select_blocks(const Tensor& q, const Tensor& k, std::int64_t count,
                                const SelectBlocksOptions& options = {});

struct SelectKeysOptions {
  /// `[batch, heads, queries]`. With them, a head's score is `weight * max(q . k, 0)` instead of `q . k`.
  Tensor weights = {};
  bool causal = false;
};
/// `key_indices` with the heads of `k`: for each query, the `count` keys whose scores, summed over the heads
/// that share them, are largest. Where there are too few, the rest is -1.
RADDLE_API Tensor select_keys(const Tensor& q, const Tensor& k, std::int64_t count,
                              const SelectKeysOptions& options = {});

}  // namespace raddle::nn
