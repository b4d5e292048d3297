// These hold for any number of ranks: `./run test` runs them alone, and then under mpiexec.

#include "raddle/distributed.h"

#include <gmock/gmock.h>

#include <thread>
#include <vector>

#include "every_device.h"

namespace raddle::distributed {
namespace {

using testing::Each;

class Ranks : public DeviceTest {
 protected:
  /// Row `r` belongs to rank `r`.
  Tensor every_ranks() const {
    return reshape(arange(0, ranks_ * length_, 1, int32, device_), {ranks_, length_});
  }
  Tensor own() const { return slice(every_ranks(), {rank_}); }

  static void expect_same(const Tensor& actual, const Tensor& expected) {
    EXPECT_EQ(actual.shape(), expected.shape());
    EXPECT_EQ(actual.to_vector<double>(), expected.to_vector<double>());
  }

  const Group world_ = Group::world();
  const int rank_ = world_.rank();
  const int ranks_ = world_.size();
  const int length_ = 5 * ranks_;
};

TEST_P(Ranks, ReduceAsOneProcessWould) {
  for (const DType dtype : {int8, uint32, float16, float32}) {
    const Tensor every = astype(every_ranks(), dtype);
    const Tensor x = astype(own(), dtype);
    expect_same(all_reduce(x), sum(every, 0));
    expect_same(all_reduce(x, Reduction::max), max(every, 0));
    expect_same(reduce_scatter(x, Reduction::min), slice(reshape(min(every, 0), {ranks_, -1}), {rank_}));
  }
}

TEST_P(Ranks, MoveTensors) {
  expect_same(all_gather(own()), reshape(every_ranks(), {-1}));
  expect_same(all_to_all(own()),
              reshape(slice(reshape(every_ranks(), {ranks_, ranks_, -1}), {Slice{}, rank_}), {-1}));
  expect_same(broadcast(own(), ranks_ - 1), slice(every_ranks(), {-1}));
  if (rank_ > 0)
    expect_same(receive({length_}, int32, rank_ - 1, device_), slice(every_ranks(), {rank_ - 1}));
  if (rank_ + 1 < ranks_) send(own(), rank_ + 1);
}

TEST_P(Ranks, ReplayARecordedCollective) {
  const auto total = capture([](const Tensor& x) { return all_reduce(x * 2) + 1; });
  for (int round = 0; round < 5; ++round)
    EXPECT_THAT(total(full({3}, round, int32, device_)).to_vector<int>(), Each(2 * round * ranks_ + 1));
}

TEST_P(Ranks, UseAGroupOnEachThread) {
  std::vector<std::thread> threads;
  for (const Group& group : {world_.split(0), world_.split(rank_ % 2)}) {
    threads.emplace_back([this, group] {
      const StreamScope scope{Stream(device_)};
      for (int round = 0; round < 20; ++round) {
        const Tensor total = all_reduce(full({7}, round, int32, device_), Reduction::sum, group);
        EXPECT_THAT(total.to_vector<int>(), Each(round * group.size()));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// One device for each way that a tensor takes to MPI: in place, and through a copy on the host.
INSTANTIATE_TEST_SUITE_P(Distributed, Ranks, testing::Values("cpu", "baseline"), DeviceTest::name);

}  // namespace
}  // namespace raddle::distributed
