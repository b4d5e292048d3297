#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "kernels/contraction/host_loops.h"

// Cores differ in speed: they share a core with another program's thread, or are of two kinds. A thread that
// has run out of tiles therefore takes over strips of a slower one's. Every sum still grows in the same
// order.

namespace raddle::kernels {

/// The strips `[first, stop)` of a tile, which are done up to `block`, and in it claimed up to `next`.
struct alignas(8) Stint {
  static constexpr std::int64_t limit = 1 << 12;

  std::uint64_t block : 16;
  std::uint64_t tile : 12;
  std::uint64_t first : 12;
  std::uint64_t next : 12;
  std::uint64_t stop : 12;
};

/// Where the threads of one product show how far they are. It has a place for each tile.
class ReliefBoard {
 public:
  /// Uses the calling thread's `Scratch::progress`. `blocks` are those along k.
  ReliefBoard(std::int64_t tiles, std::int64_t blocks);

  /// Starts a tile in its own place. `sums` is where it keeps them between blocks.
  void open(std::int64_t tile, std::int64_t strips, HostRows sums);

  /// Claims the next strip in `place`, which is `next - 1` of the answer. The one before must be finished.
  std::optional<Stint> claim(std::int64_t place);

  /// Moves about half of the most work that any thread has left into `place`, whose own is finished.
  bool take_over(std::int64_t place);

  HostRows sums_of(std::int64_t tile) const { return places_[tile].sums; }

 private:
  struct alignas(64) Place {
    std::atomic<Stint> stint;
    HostRows sums;
  };

  std::int64_t tiles_;
  std::int64_t blocks_;
  Place* places_;
  alignas(64) std::atomic<std::int64_t> opened_ = 0;
};

}  // namespace raddle::kernels
