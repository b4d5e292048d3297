// The CPU's sort. Short rows count each key's rank, and longer ones take a radix sort. Where few entries are
// kept, a falling threshold first discards nearly all the others. Threads share out rows, or the chunks of
// one.

#include <algorithm>
#include <array>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "core/counters.h"
#include "kernels/sort/host_keys.h"
#include "kernels/sort/sort.h"
#include "raddle/settings.h"
#include "runtime/cpu/thread_pool.h"

namespace raddle::kernels {
namespace {

/// The most keys whose ranks are worth counting.
constexpr int most_counted = 128;
/// What a thread should have to do, so that waking it pays.
constexpr std::int64_t least_share = 16 << 10;
constexpr int longest_block = 1024;

/// Calls `body` on each of `chunks` even shares of `count`.
void for_each_chunk(std::int64_t count, std::int64_t chunks,
                    FunctionRef<void(std::int64_t chunk, std::int64_t first, std::int64_t stop)> body) {
  if (chunks == 1) return body(0, 0, count);
  runtime::parallel_for(chunks, [&](std::int64_t first, std::int64_t stop) {
    for (std::int64_t chunk = first; chunk < stop; ++chunk)
      body(chunk, count * chunk / chunks, count * (chunk + 1) / chunks);
  });
}

template <typename Key>
class RowSorter {
 public:
  RowSorter(const SortStage& stage, std::int64_t chunks, runtime::Allocator& allocator)
      : stage_(stage),
        rules_(stage.ordering),
        tracks_(stage.ordering.tracks_positions),
        chunks_(chunks),
        selects_(tracks_ && stage.length > most_counted && 8 * stage.kept * chunks <= stage.length),
        room_(selects_ ? 2 * stage.kept + longest_block + key_padding : 0),
        counts_(chunks) {
    const std::int64_t capacity = round_up(selects_ ? room_ * chunks : stage.length, 16) + key_padding;
    memory_ = allocator.allocate(2 * capacity * (std::int64_t{sizeof(Key)} + (tracks_ ? 4 : 0)));
    auto* keys = reinterpret_cast<Key*>(memory_.binding().address());
    auto* positions = reinterpret_cast<std::uint32_t*>(keys + 2 * capacity);
    entries_ = {keys, positions};
    spare_ = {keys + capacity, tracks_ ? positions + capacity : positions};
  }

  void sort(const std::byte* row, std::byte* result) {
    const std::int64_t count = selects_ ? select(row) : load(row);
    const std::int64_t chunks = selects_ ? 1 : chunks_;
    if (count <= most_counted) {
      sort_by_counting(static_cast<int>(count));
    } else {
      for (int shift = 0; shift < stage_.ordering.bits; shift += radix_bits)
        sort_by_digit(count, chunks, shift);
    }
    for_each_chunk(stage_.kept, chunks, [&](std::int64_t, std::int64_t first, std::int64_t stop) {
      if (!tracks_)
        return decode_keys(rules_, entries_.keys + first, stop - first, result + first * rules_.size);
      std::copy(entries_.positions + first, entries_.positions + stop,
                reinterpret_cast<std::int64_t*>(result) + first);
    });
  }

 private:
  struct Entries {
    Key* keys = nullptr;
    std::uint32_t* positions = nullptr;

    Entries from(std::int64_t first) const { return {keys + first, positions + first}; }
  };
  using Counts = std::array<std::uint32_t, radix>;

  std::int64_t load(const std::byte* row) {
    for_each_chunk(stage_.length, chunks_, [&](std::int64_t, std::int64_t first, std::int64_t stop) {
      encode_keys(rules_, row + first * rules_.size, stop - first, entries_.keys + first);
      if (tracks_)
        std::iota(entries_.positions + first, entries_.positions + stop, static_cast<std::uint32_t>(first));
    });
    return stage_.length;
  }

  void sort_by_counting(int count) {
    std::array<Key, most_counted + key_padding> ranks;
    std::array<std::uint8_t, most_counted> ties = {};
    count_lesser(entries_.keys, count, ranks.data());
    const Entries from = entries_;
    const Entries to = spare_;
    const bool tracks = tracks_;
    for (int i = 0; i < count; ++i) {
      const Key place = ranks[i] + ties[ranks[i]]++;
      if (tracks) {
        to.positions[place] = from.positions[i];
      } else {
        to.keys[place] = from.keys[i];
      }
    }
    std::swap(entries_, spare_);
  }

  void sort_by_digit(std::int64_t count, std::int64_t chunks, int shift) {
    for_each_chunk(count, chunks, [&](std::int64_t chunk, std::int64_t first, std::int64_t stop) {
      counts_[chunk] = histogram(entries_.keys + first, stop - first, shift);
    });
    std::uint32_t total = 0;
    for (int digit = 0; digit < radix; ++digit) {
      const std::uint32_t before = total;
      for (std::int64_t chunk = 0; chunk < chunks; ++chunk)
        total += std::exchange(counts_[chunk][digit], total);
      if (total - before == count) return;
    }
    for_each_chunk(count, chunks, [&](std::int64_t chunk, std::int64_t first, std::int64_t stop) {
      (tracks_ ? move<true> : move<false>)(entries_, spare_, first, stop, shift, counts_[chunk]);
    });
    std::swap(entries_, spare_);
  }

  static Counts histogram(const Key* keys, std::int64_t count, int shift) {
    // Two tables halve the wait for a counter that neighbouring keys share.
    Counts even = {};
    Counts odd = {};
    for (std::int64_t i = 0; i + 1 < count; i += 2) {
      ++even[(keys[i] >> shift) % radix];
      ++odd[(keys[i + 1] >> shift) % radix];
    }
    if (count % 2 == 1) ++even[(keys[count - 1] >> shift) % radix];
    for (int digit = 0; digit < radix; ++digit) even[digit] += odd[digit];
    return even;
  }

  template <bool tracks>
  static void move(Entries from, Entries to, std::int64_t first, std::int64_t stop, int shift,
                   Counts& places) {
    for (std::int64_t i = first; i < stop; ++i) {
      const Key key = from.keys[i];
      const std::uint32_t place = places[(key >> shift) % radix]++;
      to.keys[place] = key;
      if (tracks) to.positions[place] = from.positions[i];
    }
  }

  /// Leaves the least keys of each chunk, in the order that they had.
  std::int64_t select(const std::byte* row) {
    for_each_chunk(stage_.length, chunks_, [&](std::int64_t chunk, std::int64_t first, std::int64_t stop) {
      select_among(row, first, stop, entries_.from(chunk * room_), spare_.keys + chunk * room_);
    });
    for (std::int64_t chunk = 1; chunk < chunks_; ++chunk) {
      std::copy_n(entries_.keys + chunk * room_, stage_.kept, entries_.keys + chunk * stage_.kept);
      std::copy_n(entries_.positions + chunk * room_, stage_.kept, entries_.positions + chunk * stage_.kept);
    }
    return chunks_ * stage_.kept;
  }

  void select_among(const std::byte* row, std::int64_t first, std::int64_t stop, Entries best,
                    Key* scratch) const {
    std::int64_t count = std::min(std::max<std::int64_t>(2 * stage_.kept, 32), stop - first);
    encode_keys(rules_, row + first * rules_.size, count, best.keys);
    std::iota(best.positions, best.positions + count, static_cast<std::uint32_t>(first));
    std::array<Key, longest_block + key_padding> keys;
    std::array<int, longest_block> places;
    Key limit = 0;
    for (std::int64_t at = first + count; at < stop;) {
      if (count >= 2 * stage_.kept) limit = keep_least(best, std::exchange(count, stage_.kept), scratch);
      // A block as long as all that came before should bring about as many entries as are kept.
      const auto block = static_cast<int>(std::min<std::int64_t>({at - first, stop - at, longest_block}));
      encode_keys(rules_, row + at * rules_.size, block, keys.data());
      const int found = find_below(keys.data(), block, limit, places.data());
      for (int i = 0; i < found; ++i, ++count) {
        best.keys[count] = keys[places[i]];
        best.positions[count] = static_cast<std::uint32_t>(at + places[i]);
      }
      at += block;
    }
    keep_least(best, count, scratch);
  }

  /// Drops all but the least entries, and returns the greatest key that is left.
  Key keep_least(Entries entries, std::int64_t count, Key* scratch) const {
    const std::int64_t kept = stage_.kept;
    Key limit = 0;
    if (count <= most_counted) {
      count_lesser(entries.keys, static_cast<int>(count), scratch);
      for (std::int64_t i = 0; i < count; ++i)
        limit = std::max(limit, scratch[i] < static_cast<Key>(kept) ? entries.keys[i] : 0);
    } else {
      std::copy_n(entries.keys, count, scratch);
      std::nth_element(scratch, scratch + kept - 1, scratch + count);
      limit = scratch[kept - 1];
    }
    std::int64_t ties =
        kept - std::count_if(entries.keys, entries.keys + count, [&](Key key) { return key < limit; });
    for (std::int64_t i = 0, next = 0; i < count; ++i) {
      const Key key = entries.keys[i];
      entries.keys[next] = key;
      entries.positions[next] = entries.positions[i];
      next += key == limit ? ties-- > 0 : key < limit;
    }
    return limit;
  }

  const SortStage& stage_;
  KeyRules rules_;
  bool tracks_;
  std::int64_t chunks_;
  bool selects_;
  std::int64_t room_;  ///< For each chunk's selection.
  std::vector<Counts> counts_;
  runtime::Block memory_;
  Entries entries_;
  Entries spare_;
};

template <typename Key>
void sort_rows(const SortStage& stage, const std::byte* rows, std::byte* result,
               runtime::Allocator& allocator) {
  const int size = size_of(stage.ordering.dtype);
  const std::int64_t result_bytes = stage.kept * (stage.ordering.tracks_positions ? 8 : size);
  // Selecting is so quick that only very long rows are worth sharing.
  const std::int64_t share = stage.kept < stage.length ? 4 * least_share : least_share;
  std::int64_t chunks = std::clamp<std::int64_t>(stage.length / share, 1, threads());
  if (2 * stage.rows > chunks) chunks = 1;
  const std::int64_t workers = chunks > 1 ? 1
                                          : std::min({ceil_div(stage.rows * stage.length, least_share),
                                                      stage.rows, std::int64_t{4} * threads()});
  for_each_chunk(stage.rows, workers, [&](std::int64_t, std::int64_t first, std::int64_t stop) {
    RowSorter<Key> sorter(stage, chunks, allocator);
    for (std::int64_t row = first; row < stop; ++row)
      sorter.sort(rows + row * stage.length * size, result + row * result_bytes);
  });
}

class HostSort final : public Routine {
 public:
  explicit HostSort(const SortStage& sizes) : Routine({.name = "host_sort"}), stage(sizes) {}

  void write_key(const Problem&, const runtime::Capabilities&, KeyWriter&) const override {}
  Variants variants(const Problem& problem, const runtime::Capabilities& capabilities) const override;

  SortStage stage;
};

class HostSortVariant final : public Variant {
 public:
  std::string name() const override { return "host"; }
  void build(const Problem& /*problem*/, runtime::Backend& /*backend*/) override {}
  void launch(const Problem& problem, Launcher& launcher) const override {
    const SortStage& stage = routine_of<HostSort>(problem).stage;
    const auto sort =
        stage.ordering.key_dtype() == uint64 ? sort_rows<std::uint64_t> : sort_rows<std::uint32_t>;
    sort(stage, problem.bindings[0].address(), problem.bindings[result_binding(problem)].address(),
         launcher.allocator());
    counters.kernels_launched.fetch_add(1, std::memory_order_relaxed);
  }
};

Variants HostSort::variants(const Problem& /*problem*/, const runtime::Capabilities& /*capabilities*/) const {
  Variants variants;
  variants.push_back(std::make_unique<HostSortVariant>());
  return variants;
}

}  // namespace

std::shared_ptr<const Routine> host_sort(const SortStage& stage) { return std::make_shared<HostSort>(stage); }

}  // namespace raddle::kernels
