// Rows that one workgroup can hold.

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "core/arithmetic.h"
#include "core/format.h"
#include "kernels/sort/sort_code.h"
#include "lang/gpu.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

enum class Method : std::uint8_t {
  counting,    ///< Each thread counts the entries that go before its own.
  digits,      ///< A radix sort in shared memory.
  extraction,  ///< A subgroup takes the least key from its registers, once for each that is kept.
};

void sort_by_counting(SortCode& sort) {
  constexpr int lanes = 4;
  Builder& builder = sort.builder;
  const Array keys = builder.shared(sort.ordering.key_dtype(), sort.tile.threads());
  const Value key = sort.key_at(sort.rank);
  keys.store(builder.thread_id(), key);
  lang::barrier(builder);
  const Variable earlier(builder.constant(0, ir::Type{int32, lanes}));
  builder.loop(0, cast(sort.length, int32), lanes, [&](Value at) {
    const Value others = keys.load(sort.team * sort.tile.size + at, lanes);
    const Value goes_before =
        select(builder.iota(int32, lanes) < sort.rank - at, others <= key, others < key);
    earlier.set(earlier.get() + cast(goes_before, int32));
  });
  const Value place = sort.widened(reduce_lanes(Op::add, earlier.get()));
  builder.when(sort.is_active & (sort.rank < sort.filled) & (place < sort.kept), [&] {
    sort.put(sort.row * sort.kept + place, key,
             sort.ordering.tracks_positions ? sort.position_at(sort.rank) : Value());
  });
}

void sort_by_digits(SortCode& sort) {
  SharedTile tile(sort, sort.ordering.tracks_positions);
  tile.sort(sort.builder.constant(0, int32), sort.builder.constant(sort.ordering.bits, int32));
  for (int item = 0; item < sort.tile.items; ++item) {
    const Value place = sort.striped(item);
    sort.builder.when(sort.is_active & (sort.widened(place) < sort.kept), [&] {
      sort.put(sort.row * sort.kept + sort.widened(place), tile.key(place), tile.position(place));
    });
  }
}

void sort_by_extraction(SortCode& sort) {
  Builder& builder = sort.builder;
  lang::Team team(builder, sort.subgroup_size, {.size = sort.tile.size, .teams = sort.tile.teams}, int32);
  const int gone = sort.tile.capacity();
  std::vector<Variable> keys(sort.tile.items);
  std::vector<Variable> places(sort.tile.items);
  for (int item = 0; item < sort.tile.items; ++item) {
    keys[item] = Variable(sort.key_at(sort.striped(item)));
    places[item] = Variable(sort.striped(item));
  }
  builder.loop(0, sort.kept, 1, [&](Value round) {
    Value least = keys[0].get();
    for (int item = 1; item < sort.tile.items; ++item) least = minimum(least, keys[item].get());
    least = team.reduce(Op::minimum, least);
    Value first = builder.constant(gone, int32);
    for (int item = 0; item < sort.tile.items; ++item)
      first = select(keys[item].get() == least, minimum(first, places[item].get()), first);
    first = team.reduce(Op::minimum, first);
    for (int item = 0; item < sort.tile.items; ++item) {
      const Value is_taken = places[item].get() == first;
      keys[item].set(select(is_taken, sort.ordering.last_key(), keys[item].get()));
      places[item].set(select(is_taken, gone, places[item].get()));
    }
    builder.when(sort.is_active & (sort.rank == 0), [&] {
      sort.put(sort.row * sort.kept + round, least,
               sort.ordering.tracks_positions ? sort.position_at(first) : Value());
    });
  });
}

SortTile largest_tile(const Ordering& ordering, const Capabilities& capabilities) {
  return fitting_tile({.size = 512, .items = 16}, ordering, true, capabilities);
}

class ShortSort final : public Routine {
 public:
  explicit ShortSort(const SortStage& sizes)
      // An entry costs about as much as moving several.
      : Routine({.name = "short_sort", .work = 8 * sizes.rows * sizes.length}), stage(sizes) {}

  void write_key(const Problem& /*problem*/, const Capabilities& /*capabilities*/,
                 KeyWriter& key) const override {
    write_stage_key(stage, key);
    for (const std::int64_t size : {stage.rows, stage.length, stage.kept}) key.word(power_of_two_above(size));
  }
  Variants variants(const Problem& problem, const Capabilities& capabilities) const override;

  SortStage stage;
};

class ShortSortVariant final : public Variant {
 public:
  ShortSortVariant(Method method, const SortTile& tile) : method_(method), tile_(tile) {}

  std::string name() const override {
    constexpr std::array names = {"counting", "digits", "extraction"};
    return text("{} {}x{} items {}", names[static_cast<int>(method_)], tile_.size, tile_.teams, tile_.items);
  }

  void build(const Problem& problem, runtime::Backend& backend) override {
    constexpr std::array tracers = {sort_by_counting, sort_by_digits, sort_by_extraction};
    SortCode sort("short_sort", problem, routine_of<ShortSort>(problem).stage, tile_,
                  backend.capabilities().subgroup_size);
    tracers[static_cast<int>(method_)](sort);
    kernel_ = &compile(backend, sort.builder.take());
  }

  void launch(const Problem& problem, Launcher& launcher) const override {
    launcher.begin(problem);
    launcher.launch(*kernel_,
                    SortCode::prepare_launch(routine_of<ShortSort>(problem).stage, tile_, launcher));
  }

 private:
  Method method_;
  SortTile tile_;
  const runtime::Executable* kernel_ = nullptr;
};

Variants ShortSort::variants(const Problem& /*problem*/, const Capabilities& capabilities) const {
  const int length = static_cast<int>(std::max<std::int64_t>(power_of_two_above(stage.length), 4));
  const std::int64_t kept = power_of_two_above(stage.kept);
  const bool fills_device =
      power_of_two_above(stage.rows) * length >= std::int64_t{1024} * capabilities.compute_units;
  const SortTile largest = largest_tile(stage.ordering, capabilities);
  Variants variants;
  const auto add = [&](Method method, int items) {
    const int size = length / items;
    const SortTile tile{
        .size = size, .teams = std::max(std::min(largest.size, 128) / size, 1), .items = items};
    if (tile.threads() <= capabilities.max_threads)
      variants.push_back(std::make_unique<ShortSortVariant>(method, tile));
  };
  // Counting has the shortest path, and does the most work.
  const bool counts_first = length <= (fills_device ? 32 : 256);
  if (counts_first) add(Method::counting, 1);
  for (const int items : {8, 16, 4}) {
    if (kept <= 16 && 2 * kept <= length && length >= items && length / items <= capabilities.subgroup_size)
      add(Method::extraction, items);
  }
  for (const int items : fills_device ? std::array{16, 8, 4, 2} : std::array{4, 8, 16, 2}) {
    const bool is_worthwhile = length >= 32 && (items > 2 || largest.items == 2);
    if (is_worthwhile && items <= largest.items && length / items <= largest.size) add(Method::digits, items);
  }
  if (!counts_first && length <= 128) add(Method::counting, 1);
  return variants;
}

}  // namespace

std::int64_t longest_short_row(const Ordering& ordering, const Capabilities& capabilities) {
  return largest_tile(ordering, capabilities).capacity();
}

std::shared_ptr<const Routine> short_sort(const SortStage& stage) {
  return std::make_shared<ShortSort>(stage);
}

}  // namespace raddle::kernels
