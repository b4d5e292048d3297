#pragma once

#include <vector>

#include "kernels/sort/sort.h"

// What the GPU's sorting kernels share.

namespace raddle::kernels {

void write_stage_key(const SortStage& stage, KeyWriter& key);

/// A stage's arrays, and the place of this thread's team in them.
class SortCode {
 public:
  /// A team takes `tile.capacity()` entries of a row.
  SortCode(const char* name, const Problem& problem, const SortStage& stage, const SortTile& tile,
           int subgroup_size);
  /// Adds the arguments that the constructor reads, and returns the number of workgroups.
  static std::int64_t prepare_launch(const SortStage& stage, const SortTile& tile, Launcher& launcher);

  /// Entry `place` of the team's tile, an int32. Past the row's end, the key is the last there is.
  Value key_at(Value place) const;
  Value position_at(Value place) const;
  /// Writes entry `index` of the stage's whole output.
  void put(Value index, Value key, Value position) const;

  /// The place of the thread's `item`, with neighbouring threads at neighbouring places.
  Value striped(int item) const { return rank + item * tile.size; }
  Value widened(Value place) const { return cast(place, code.problem().index_dtype); }
  /// The operand that follows the keys and positions.
  Array extra_operand() const;

  Ordering ordering;
  SortTile tile;
  int subgroup_size;
  Builder builder;
  FusedCode code;
  Value rank;  ///< Of the thread in its team.
  Value team;  ///< In the workgroup.
  Value length;
  Value kept;
  Value tiles;  ///< In a row.
  Value row;
  Value tile_number;
  Value is_active;  ///< Spare teams repeat the last one's work, and must not write.
  Value filled;     ///< How many of the tile's places lie inside the row, as int32.

 private:
  Value column_of(Value place) const;

  bool is_first_;
  bool is_last_;
};

/// The teams' tiles in shared memory.
class SharedTile {
 public:
  /// Loads the keys and, with `has_positions`, the positions.
  SharedTile(SortCode& sort, bool has_positions);

  Value key(Value place) const { return keys_.load(slot(place)); }
  /// Empty without positions.
  Value position(Value place) const { return has_positions_ ? positions_.load(slot(place)) : Value(); }
  /// The keys of the thread's run of consecutive places.
  std::vector<Value> own_keys() const { return own_run(keys_); }

  /// Sorts by the bits from `first` up to `stop`, which are int32.
  void sort(Value first, Value stop);

  /// The most shared memory that a kernel takes for a tile, and if it `sorts`, for that.
  static std::int64_t bytes(const Ordering& ordering, const SortTile& tile, bool sorts);

 private:
  Value slot(Value place) const;
  std::vector<Value> own_run(Array array) const;
  /// Where each of the thread's keys goes when they are ordered by the four bits at `shift`.
  std::vector<Value> rank_by_digit(const std::vector<Value>& keys, Value shift, Array counters) const;

  SortCode& sort_;
  bool has_positions_;
  Array keys_;
  Array positions_;
};

/// The largest tile of one team within `limit` that the device has room for.
SortTile fitting_tile(SortTile limit, const Ordering& ordering, bool sorts,
                      const runtime::Capabilities& capabilities);

}  // namespace raddle::kernels
