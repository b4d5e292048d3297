// The stages for rows that take several workgroups: a radix sort's passes, and the selection of the least
// keys.

#include <algorithm>
#include <vector>

#include "core/arithmetic.h"
#include "kernels/sort/sort_code.h"
#include "lang/gpu.h"
#include "lang/scan.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

Value digit_of(Value key, Value shift) { return cast(key >> cast(shift, key.dtype()), int32) & (radix - 1); }

/// Shares out the digits, of which a tile has no fewer than threads.
void for_each_digit(SortCode& sort, FunctionRef<void(Value digit)> body) {
  for (int first = 0; first < radix; first += sort.tile.size) body(sort.rank + first);
}

Array zeroed_counts(SortCode& sort) {
  const Array counts = sort.builder.shared(uint32, radix);
  for_each_digit(sort, [&](Value digit) { counts.store(digit, sort.builder.constant(0, uint32)); });
  return counts;
}

void count_if(Value condition, Array counts, Value digit) {
  Builder& builder = counts.builder();
  builder.when(condition, [&] { lang::atomic(Op::add, counts, digit, builder.constant(1, uint32)); });
}

Value count_index(const SortCode& sort, Value digit) {
  return (sort.row * radix + sort.widened(digit)) * sort.tiles + sort.tile_number;
}

void trace_counting(SortCode& sort, Value shift) {
  std::vector<Value> keys(sort.tile.items);
  for (int item = 0; item < sort.tile.items; ++item) keys[item] = sort.key_at(sort.striped(item));
  const Array counts = zeroed_counts(sort);
  lang::barrier(sort.builder);
  for (int item = 0; item < sort.tile.items; ++item)
    count_if(sort.striped(item) < sort.filled, counts, digit_of(keys[item], shift));
  lang::barrier(sort.builder);
  for_each_digit(sort, [&](Value digit) {
    result_array(sort.code).store(count_index(sort, digit), counts.load(digit));
  });
}

/// Sorts the tile first, so that the entries of each digit go out as one run.
void trace_moving(SortCode& sort, Value shift) {
  Builder& builder = sort.builder;
  // First where each digit's run ends in the row, and then how far that is from its end in the tile.
  const Array distances = builder.shared(uint32, radix);
  for_each_digit(sort, [&](Value digit) {
    distances.store(digit, sort.extra_operand().load(count_index(sort, digit)));
  });
  SharedTile tile(sort, sort.ordering.tracks_positions);
  tile.sort(shift, minimum(shift + radix_bits, sort.ordering.bits));

  std::vector<Value> keys(sort.tile.items);
  for (int item = 0; item < sort.tile.items; ++item) {
    const Value next = sort.striped(item) + 1;
    keys[item] = tile.key(sort.striped(item));
    const Value digit = digit_of(keys[item], shift);
    const Value differs = digit_of(tile.key(minimum(next, sort.filled - 1)), shift) != digit;
    builder.when((next == sort.filled) | ((next < sort.filled) & differs),
                 [&] { distances.store(digit, distances.load(digit) - cast(next, uint32)); });
  }
  lang::barrier(builder);
  for (int item = 0; item < sort.tile.items; ++item) {
    const Value place = sort.striped(item);
    builder.when(place < sort.filled, [&] {
      const Value column = distances.load(digit_of(keys[item], shift)) + cast(place, uint32);
      sort.put(sort.row * sort.length + sort.widened(column), keys[item], tile.position(place));
    });
  }
}

struct Threshold {
  Value key;   ///< The greatest that is kept.
  Value ties;  ///< How many of the entries with that key are.
};

/// Settles one digit a round, from the counts of the keys that share the digits above it.
Threshold find_threshold(SortCode& sort, const std::vector<Value>& keys, Array counts) {
  Builder& builder = sort.builder;
  const DType dtype = sort.ordering.key_dtype();
  const int own_digits = radix / sort.tile.size;
  const Array choice = builder.shared(uint32, 2);
  const Variable threshold(builder.constant(0, dtype));
  const Variable wanted(cast(sort.kept, uint32));
  builder.loop(builder.constant(0, int32), sort.ordering.bits, radix_bits, [&](Value done) {
    const Value shift = cast(sort.ordering.bits - radix_bits - done, dtype);
    for (const Value key : keys) {
      const Value rest = (key ^ threshold.get()) >> shift;
      count_if(rest < radix, counts, cast(rest, int32));
    }
    lang::barrier(builder);
    const Value first = sort.rank * own_digits;
    const Value own = counts.load(first, own_digits);
    counts.store(first, builder.constant(0, own.type()));
    const Value sums = scan_lanes(lang::counting(), own);
    const Value through =
        sums + scan_team(lang::counting(), lang::last_lane(sums), sort.tile.size, sort.subgroup_size).before;
    for (int lane = 0; lane < own_digits; ++lane) {
      const Value before = extract(through - own, lane);
      builder.when((before < wanted.get()) & (wanted.get() <= extract(through, lane)), [&] {
        choice.store(0, cast(first + lane, uint32));
        choice.store(1, before);
      });
    }
    lang::barrier(builder);
    threshold.set(threshold.get() | (cast(choice.load(0), dtype) << shift));
    wanted.set(wanted.get() - choice.load(1));
  });
  const Value key = threshold.get();
  return {key, wanted.get()};
}

void trace_selection(SortCode& sort, Value /*shift*/) {
  const Array counts = zeroed_counts(sort);
  const std::vector<Value> keys = SharedTile(sort, false).own_keys();
  const Threshold threshold = find_threshold(sort, keys, counts);
  // Lesser keys count in a word's lower half, and ties in its upper.
  const auto tally = [&](Value key) {
    return cast(key < threshold.key, uint32) + (cast(key == threshold.key, uint32) << 16);
  };
  Value earlier = sort.builder.constant(0, uint32);
  for (const Value key : keys) earlier = earlier + tally(key);
  earlier = scan_team(lang::counting(), earlier, sort.tile.size, sort.subgroup_size).before;
  const Value first = (sort.row * sort.tiles + sort.tile_number) * sort.kept;
  for (int item = 0; item < sort.tile.items; ++item) {
    const Value key = keys[item];
    const Value ties = earlier >> 16;
    sort.builder.when((key < threshold.key) | ((key == threshold.key) & (ties < threshold.ties)), [&] {
      const Value place = (earlier & 0xffff) + minimum(ties, threshold.ties);
      sort.put(first + sort.widened(place), key, sort.position_at(sort.rank * sort.tile.items + item));
    });
    earlier = earlier + tally(key);
  }
}

class TiledStage final : public SingleKernelRoutine {
 public:
  using Tracer = void (*)(SortCode&, Value shift);

  TiledStage(const char* name, Tracer tracer, const SortStage& stage, const SortTile& tile, int shift)
      : SingleKernelRoutine({.name = name}),
        name_(name),
        tracer_(tracer),
        stage_(stage),
        tile_(tile),
        shift_(shift) {}

  void write_key(const Problem& /*problem*/, const Capabilities& /*capabilities*/,
                 KeyWriter& key) const override {
    write_stage_key(stage_, key);
    key.fields(tile_.size, tile_.items);
  }

  ir::Kernel trace(const Problem& problem, const Capabilities& capabilities) const override {
    SortCode sort(name_, problem, stage_, tile_, capabilities.subgroup_size);
    tracer_(sort, sort.code.next_argument(int32));
    return sort.builder.take();
  }

  std::int64_t prepare_launch(const Problem& /*problem*/, Launcher& launcher) const override {
    const std::int64_t groups = SortCode::prepare_launch(stage_, tile_, launcher);
    launcher.add({shift_});
    return groups;
  }

 private:
  const char* name_;
  Tracer tracer_;
  SortStage stage_;
  SortTile tile_;
  int shift_;
};

}  // namespace

SortTile radix_tile(const SortStage& stage, const Capabilities& capabilities) {
  const bool fills_device =
      stage.rows * stage.length >= std::int64_t{2} * radix * 16 * capabilities.compute_units;
  return fitting_tile({.size = radix, .items = fills_device ? 16 : 8}, stage.ordering, true, capabilities);
}

std::shared_ptr<const Routine> count_digits(const SortStage& stage, const SortTile& tile, int shift) {
  SortStage reading = stage;
  reading.is_last = false;
  return std::make_shared<TiledStage>("count_digits", trace_counting, reading, tile, shift);
}

std::shared_ptr<const Routine> move_by_digit(const SortStage& stage, const SortTile& tile, int shift) {
  return std::make_shared<TiledStage>("move_by_digit", trace_moving, stage, tile, shift);
}

SortTile selection_tile(const SortStage& stage, const Capabilities& capabilities) {
  const auto items = std::clamp<std::int64_t>(power_of_two_above(stage.length) / radix, 4, 16);
  return fitting_tile({.size = radix, .items = static_cast<int>(items)}, stage.ordering, false, capabilities);
}

std::shared_ptr<const Routine> select_in_tiles(const SortStage& stage, const SortTile& tile) {
  return std::make_shared<TiledStage>("select_in_tiles", trace_selection, stage, tile, 0);
}

}  // namespace raddle::kernels
