#include "kernels/contraction/host_relief.h"

#include <algorithm>
#include <memory>

#include "kernels/contraction/host_work.h"

namespace raddle::kernels {
namespace {

struct Split {
  Stint kept;
  Stint taken;
  std::int64_t work = 0;  ///< Of `taken`: its strips times its blocks.
};

/// Takes either the last strips, from this block on, or the first ones, from the next block on.
Split split(Stint stint, std::int64_t blocks) {
  const std::int64_t first = stint.first;
  const std::int64_t next = stint.next;
  const std::int64_t stop = stint.stop;
  const std::int64_t later = blocks - 1 - stint.block;
  const std::int64_t left = stop - next + (stop - first) * later;
  const auto half = [left](std::int64_t layers) { return (left + layers - 1) / (2 * layers); };
  const std::int64_t back = std::min(half(later + 1), stop - next);
  const std::int64_t front = later > 0 ? std::min(half(later), next - 1 - first) : 0;
  Split result = {stint, stint, std::max(back * (later + 1), front * later)};
  if (result.work == back * (later + 1)) {
    result.kept.stop = result.taken.first = stop - back;
  } else {
    result.kept.first = result.taken.stop = first + front;
    ++result.taken.block;
  }
  result.taken.next = result.taken.first;
  return result;
}

}  // namespace

ReliefBoard::ReliefBoard(std::int64_t tiles, std::int64_t blocks)
    : tiles_(tiles),
      blocks_(blocks),
      places_(reinterpret_cast<Place*>(scratch(Scratch::progress, tiles * std::int64_t{sizeof(Place) / 4}))) {
  std::uninitialized_value_construct_n(places_, tiles);
}

void ReliefBoard::open(std::int64_t tile, std::int64_t strips, HostRows sums) {
  places_[tile].sums = sums;
  places_[tile].stint.store({0, static_cast<std::uint64_t>(tile), 0, 0, static_cast<std::uint64_t>(strips)},
                            std::memory_order_release);
  opened_.fetch_add(1, std::memory_order_release);
}

std::optional<Stint> ReliefBoard::claim(std::int64_t place) {
  std::atomic<Stint>& shown = places_[place].stint;
  Stint before = shown.load(std::memory_order_relaxed);
  while (true) {
    Stint after = before;
    if (after.next == after.stop) {
      if (after.block + 1 == blocks_ || after.first == after.stop) return {};
      ++after.block;
      after.next = after.first;
    }
    ++after.next;
    if (shown.compare_exchange_weak(before, after, std::memory_order_release, std::memory_order_relaxed))
      return after;
  }
}

bool ReliefBoard::take_over(std::int64_t place) {
  // A thread that goes on to another tile would overwrite the sums of the strips that were taken from it.
  if (opened_.load(std::memory_order_acquire) < tiles_) return false;
  while (true) {
    Split best = {};
    Stint seen = {};
    Place* slowest = nullptr;
    for (std::int64_t step = 1; step < tiles_; ++step) {
      Place& other = places_[(place + step) % tiles_];
      const Stint stint = other.stint.load(std::memory_order_relaxed);
      if (const Split offer = split(stint, blocks_); offer.work > best.work) {
        best = offer;
        seen = stint;
        slowest = &other;
      }
    }
    if (slowest == nullptr) return false;
    if (slowest->stint.compare_exchange_strong(seen, best.kept, std::memory_order_acquire)) {
      places_[place].stint.store(best.taken, std::memory_order_release);
      return true;
    }
  }
}

}  // namespace raddle::kernels
