#include "kernels/contraction/host_relief.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace raddle::kernels {
namespace {

/// Threads of very different speeds, which take turns on this one.
class Crew {
 public:
  Crew(int threads, int strips, int blocks)
      : board_(threads, blocks),
        blocks_done_(threads, std::vector<int>(strips)),
        running_(threads),
        strips_run_(threads) {
    for (int tile = 0; tile < threads; ++tile) board_.open(tile, strips, {});
  }

  /// Finishes the thread's strip, and claims another.
  void advance(int thread) {
    std::optional<Stint>& stint = running_[thread];
    if (stint) ++blocks_done_[stint->tile][stint->next - 1];
    stint = board_.claim(thread);
    if (!stint && board_.take_over(thread)) stint = board_.claim(thread);
    if (!stint) return;
    ++strips_run_[thread];
    EXPECT_EQ(blocks_done_[stint->tile][stint->next - 1], static_cast<int>(stint->block));
  }

  bool is_busy() const {
    return std::ranges::any_of(running_, [](const auto& stint) { return stint.has_value(); });
  }
  const std::vector<std::vector<int>>& blocks_done() const { return blocks_done_; }
  int strips_run(int thread) const { return strips_run_[thread]; }

 private:
  ReliefBoard board_;
  std::vector<std::vector<int>> blocks_done_;
  std::vector<std::optional<Stint>> running_;
  std::vector<int> strips_run_;
};

TEST(ReliefBoard, EveryStripRunsItsBlocksOnceAndInOrder) {
  std::mt19937 random(1);
  const auto up_to = [&](int most) { return std::uniform_int_distribution(1, most)(random); };
  for (int trial = 0; trial < 500 && !HasFailure(); ++trial) {
    const int threads = up_to(6);
    const int strips = up_to(12);
    const int blocks = up_to(5);
    Crew crew(threads, strips, blocks);
    for (int thread = 0; thread < threads; ++thread) crew.advance(thread);
    while (crew.is_busy()) crew.advance(up_to(up_to(threads)) - 1);
    EXPECT_EQ(crew.blocks_done(), std::vector(threads, std::vector(strips, blocks)));
  }
}

TEST(ReliefBoard, AThreadThreeTimesAsFastDoesThreeQuartersOfTheWork) {
  Crew crew(2, 20, 4);
  int turn = 0;
  do {
    crew.advance(turn++ % 4 == 1 ? 1 : 0);
  } while (crew.is_busy());
  EXPECT_NEAR(crew.strips_run(0), 120, 4);
}

}  // namespace
}  // namespace raddle::kernels
