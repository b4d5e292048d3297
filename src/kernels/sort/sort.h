#pragma once

#include <cstdint>
#include <memory>

#include "kernels/routine.h"
#include "kernels/sort/keys.h"

// The routines that sorts are made of. All of them are stable, and work on the rows of a row-major array.

namespace raddle::kernels {

/// One step on the way from elements to their order.
///
/// The first reads elements. Later ones read keys, and as a second operand any positions, which are uint32.
/// The last gives elements or int64 positions. Earlier ones give keys, and write positions to their last
/// operand.
struct SortStage {
  Ordering ordering;
  std::int64_t rows = 1;
  std::int64_t length = 1;
  std::int64_t kept = 1;  ///< How many of the first entries are wanted.
  bool is_first = true;
  bool is_last = true;
};

/// Threads that share `size * items` entries of a row, which they hold in shared memory.
struct SortTile {
  int size = 1;
  int teams = 1;
  int items = 1;

  int threads() const { return size * teams; }
  int capacity() const { return size * items; }
};

inline constexpr int radix_bits = 8;
inline constexpr int radix = 1 << radix_bits;

/// The whole sort, on a CPU.
std::shared_ptr<const Routine> host_sort(const SortStage& stage);

/// The longest rows that `short_sort` takes on a GPU.
std::int64_t longest_short_row(const Ordering& ordering, const runtime::Capabilities& capabilities);
/// A last stage that sorts each row within one workgroup.
std::shared_ptr<const Routine> short_sort(const SortStage& stage);

/// What longer rows are cut into, for a pass over one digit.
SortTile radix_tile(const SortStage& stage, const runtime::Capabilities& capabilities);
/// Gives uint32 `[rows, radix, tiles]`: how many keys of each tile have each digit at bit `shift`.
std::shared_ptr<const Routine> count_digits(const SortStage& stage, const SortTile& tile, int shift);
/// Orders the rows by that digit. The operand after its inputs is each row's running sum of the counts.
std::shared_ptr<const Routine> move_by_digit(const SortStage& stage, const SortTile& tile, int shift);

SortTile selection_tile(const SortStage& stage, const runtime::Capabilities& capabilities);
/// Gives `[rows, tiles, kept]`: the least keys of each tile, in the order that they had. The last tile is
/// padded with entries that sort last.
std::shared_ptr<const Routine> select_in_tiles(const SortStage& stage, const SortTile& tile);

/// The operands are sorted `[rows, length]` and values `[rows, count]`. Gives each value's int64 place.
std::shared_ptr<const Routine> search_sorted(DType dtype, std::int64_t rows, std::int64_t length,
                                             std::int64_t count, bool right);

}  // namespace raddle::kernels
