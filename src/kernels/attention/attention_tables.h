#pragma once

#include <memory>

#include "kernels/attention/attention_geometry.h"
#include "kernels/routine.h"

// The small kernels that check a caller's offsets, lengths and indices, and turn them into the tables that
// attention reads. Attention itself can then trust its tables, and needs few bindings for them.

namespace raddle::kernels {

/// What the sequence table is made of. The operands are row-major, and each is -1 if it is not given.
struct SequenceSources {
  int query_offsets = -1;
  int key_offsets = -1;
  int key_lengths = -1;
  int page_table = -1;
  std::int64_t batch = 0;
  std::int64_t queries = 0;  ///< As in the geometry.
  std::int64_t keys = 0;
  std::int64_t page_size = 0;
  std::int64_t pages = 0;  ///< In the cache.

  std::int64_t rows() const { return batch + (query_offsets >= 0 ? 1 : 0); }
  std::int64_t columns() const { return first_page_column + (page_table >= 0 ? keys / page_size : 0); }
};
std::shared_ptr<const Routine> sequence_table(const SequenceSources& sources);

/// Lists from a row-major bool operand, `[rows, key blocks]`, whose rows go through the blocks of queries
/// again and again. Blocks that lie outside the window are left out, unless a sequence table moves the
/// windows.
std::shared_ptr<const Routine> block_lists(const AttentionGeometry& geometry, std::int64_t rows);

/// Lists from a row-major integer operand, `[rows, count]`, in which a negative entry stands for no key.
std::shared_ptr<const Routine> key_lists(std::int64_t rows, std::int64_t count, std::int64_t keys);

/// The last of the sequences up to `last` that `has_started`, which must hold for all before it too. `rounds`
/// is `search_rounds(last)`.
Value search_sequences(Value last, Value rounds, FunctionRef<Value(Value sequence)> has_started);
std::int64_t search_rounds(std::int64_t last);

}  // namespace raddle::kernels
