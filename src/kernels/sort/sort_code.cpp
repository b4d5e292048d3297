#include "kernels/sort/sort_code.h"

#include <algorithm>
#include <bit>

#include "core/arithmetic.h"
#include "lang/gpu.h"
#include "lang/scan.h"

namespace raddle::kernels {
namespace {

constexpr int digit_bits = 4;
/// A thread counts the 16 digits in the halves of 8 words.
constexpr int counter_words = 8;
/// A gap after each run of this many keeps threads that read runs of their own on different banks.
constexpr int banks = 32;

int slots_of(const SortTile& tile) { return tile.threads() * tile.items * (banks + 1) / banks; }

}  // namespace

void write_stage_key(const SortStage& stage, KeyWriter& key) {
  const Ordering& ordering = stage.ordering;
  key.fields(ordering.dtype, ordering.descending, ordering.tracks_positions, ordering.bits);
  key.fields(stage.is_first, stage.is_last);
}

SortCode::SortCode(const char* name, const Problem& problem, const SortStage& stage, const SortTile& shape,
                   int subgroup_width)
    : ordering(stage.ordering),
      tile(shape),
      subgroup_size(subgroup_width),
      builder(name, shape.threads()),
      code(builder, problem),
      rank(builder.thread_id() % shape.size),
      team(shape.teams == 1 ? builder.constant(0, int32) : builder.thread_id() / shape.size),
      length(code.next_argument()),
      kept(code.next_argument()),
      tiles(code.next_argument()),
      is_first_(stage.is_first),
      is_last_(stage.is_last) {
  const Value tasks = code.next_argument();
  const Value own_task = builder.group_id(problem.index_dtype) * tile.teams + widened(team);
  const Value task = minimum(own_task, tasks - 1);
  is_active = own_task < tasks;
  // Teams share a workgroup only where a tile holds a whole row.
  row = tile.teams > 1 ? task : task / tiles;
  tile_number = tile.teams > 1 ? code.index(0) : task - row * tiles;
  filled = cast(minimum(length - tile_number * tile.capacity(), tile.capacity()), int32);
}

std::int64_t SortCode::prepare_launch(const SortStage& stage, const SortTile& tile, Launcher& launcher) {
  const std::int64_t tiles = ceil_div(stage.length, tile.capacity());
  launcher.add({stage.length, stage.kept, tiles, stage.rows * tiles});
  return ceil_div(stage.rows * tiles, tile.teams);
}

Value SortCode::column_of(Value place) const {
  return tile_number * tile.capacity() + widened(minimum(place, filled - 1));
}

Value SortCode::key_at(Value place) const {
  const Value index = row * length + column_of(place);
  const Value key = is_first_ ? key_of(ordering, code.builder().global(0, ordering.bits_dtype()).load(index))
                              : operand_array(code, 0).load(index);
  return select(place < filled, key, ordering.last_key());
}

Value SortCode::position_at(Value place) const {
  return is_first_ ? cast(column_of(place), uint32)
                   : operand_array(code, 1).load(row * length + column_of(place));
}

Array SortCode::extra_operand() const {
  return operand_array(code, !is_first_ && ordering.tracks_positions ? 2 : 1);
}

void SortCode::put(Value index, Value key, Value position) const {
  const Problem& problem = code.problem();
  if (is_last_ && ordering.tracks_positions) return result_array(code).store(index, cast(position, int64));
  if (is_last_) {
    return code.builder()
        .global(result_binding(problem), ordering.bits_dtype())
        .store(index, bits_of(ordering, key));
  }
  result_array(code).store(index, key);
  if (ordering.tracks_positions)
    operand_array(code, static_cast<int>(problem.operand_dtypes.size()) - 1).store(index, position);
}

SharedTile::SharedTile(SortCode& sort, bool has_positions)
    : sort_(sort),
      has_positions_(has_positions),
      keys_(sort.builder.shared(sort.ordering.key_dtype(), slots_of(sort.tile))),
      positions_(has_positions ? sort.builder.shared(uint32, slots_of(sort.tile)) : Array()) {
  // Every load starts before the first is needed.
  std::vector<Value> keys(sort.tile.items);
  std::vector<Value> positions(sort.tile.items);
  for (int item = 0; item < sort.tile.items; ++item) {
    keys[item] = sort.key_at(sort.striped(item));
    if (has_positions) positions[item] = sort.position_at(sort.striped(item));
  }
  for (int item = 0; item < sort.tile.items; ++item) {
    keys_.store(slot(sort.striped(item)), keys[item]);
    if (has_positions) positions_.store(slot(sort.striped(item)), positions[item]);
  }
  lang::barrier(sort.builder);
}

Value SharedTile::slot(Value place) const {
  const Value at = sort_.team * sort_.tile.capacity() + place;
  return at + (at >> std::countr_zero(unsigned{banks}));
}

std::vector<Value> SharedTile::own_run(Array array) const {
  const Value first = slot(sort_.rank * sort_.tile.items);
  std::vector<Value> run(sort_.tile.items);
  for (int item = 0; item < sort_.tile.items; ++item) run[item] = array.load(first + item);
  return run;
}

std::vector<Value> SharedTile::rank_by_digit(const std::vector<Value>& keys, Value shift,
                                             Array counters) const {
  Builder& builder = sort_.builder;
  const int size = sort_.tile.size;
  // A team's counters lie word by word, and in each word thread by thread: the order of the sorted keys.
  const Value own = sort_.team * (size * counter_words) + sort_.rank;
  for (int word = 0; word < counter_words; ++word)
    counters.store(own + word * size, builder.constant(0, uint32));
  std::vector<Value> counter(keys.size());
  std::vector<Value> half(keys.size());
  std::vector<Value> earlier(keys.size());
  for (std::size_t item = 0; item < keys.size(); ++item) {
    const Value digit = cast(keys[item] >> cast(shift, keys[item].dtype()), uint32);
    counter[item] = own + cast(digit & (counter_words - 1), int32) * size;
    half[item] = (digit & counter_words) << 1;
    earlier[item] = counters.load(counter[item]);
    counters.store(counter[item], earlier[item] + (1 << half[item]));
  }
  lang::barrier(builder);

  const Value run = builder.thread_id() * counter_words;
  const Value sums = scan_lanes(lang::counting(), counters.load(run, counter_words));
  const lang::Prefix prefix = scan_team(lang::counting(), lang::last_lane(sums), size, sort_.subgroup_size);
  // The digits in the upper halves follow all of those in the lower.
  counters.store(run, shift_lanes(sums, 1, 0) + (prefix.before + (prefix.total << 16)));
  lang::barrier(builder);

  std::vector<Value> places(keys.size());
  for (std::size_t item = 0; item < keys.size(); ++item)
    places[item] = cast(((earlier[item] + counters.load(counter[item])) >> half[item]) & 0xffff, int32);
  return places;
}

void SharedTile::sort(Value first, Value stop) {
  const Array counters = sort_.builder.shared(uint32, std::int64_t{sort_.tile.threads()} * counter_words);
  sort_.builder.loop(first, stop, digit_bits, [&](Value shift) {
    const std::vector<Value> keys = own_keys();
    const std::vector<Value> positions = has_positions_ ? own_run(positions_) : std::vector<Value>();
    const std::vector<Value> places = rank_by_digit(keys, shift, counters);
    for (std::size_t item = 0; item < keys.size(); ++item) {
      keys_.store(slot(places[item]), keys[item]);
      if (has_positions_) positions_.store(slot(places[item]), positions[item]);
    }
    lang::barrier(sort_.builder);
  });
}

std::int64_t SharedTile::bytes(const Ordering& ordering, const SortTile& tile, bool sorts) {
  constexpr int word = 4;
  const int entry = size_of(ordering.key_dtype()) + (sorts && ordering.tracks_positions ? word : 0);
  // Besides the tile: the counters, two scans with no shuffles, and a table of digits.
  const int words = tile.threads() * ((sorts ? counter_words : 0) + 3) + radix + 64;
  return slots_of(tile) * entry + words * word;
}

SortTile fitting_tile(SortTile limit, const Ordering& ordering, bool sorts,
                      const runtime::Capabilities& capabilities) {
  // A CPU that imitates a GPU compiles each access once for every thread of a subgroup, which takes long.
  if (capabilities.software) limit.items = std::min(limit.items, 2);
  while (limit.size > capabilities.max_threads) limit.size /= 2;
  while (SharedTile::bytes(ordering, limit, sorts) > capabilities.shared_bytes)
    (limit.items > 8 || limit.size <= 128 ? limit.items : limit.size) /= 2;
  return limit;
}

}  // namespace raddle::kernels
