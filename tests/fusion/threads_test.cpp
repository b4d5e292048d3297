#include <gmock/gmock.h>

#include <functional>
#include <latch>
#include <thread>

#include "fusion/engine_testing.h"

namespace raddle {
namespace {

using testing::Each;

constexpr int thread_count = 4;
constexpr int rounds = 30;

/// The parameter says whether each thread has a stream of its own.
class Threads : public EngineTest, public testing::WithParamInterface<bool> {
 protected:
  static void run_together(Device device, const std::function<void(int)>& work) {
    std::latch start(thread_count);
    std::vector<std::thread> threads;
    threads.reserve(thread_count);
    for (int thread = 0; thread < thread_count; ++thread) {
      threads.emplace_back([&, thread] {
        const StreamScope scope(GetParam() ? Stream(device) : Stream::current(device));
        start.arrive_and_wait();
        EXPECT_NO_THROW(work(thread));
      });
    }
    for (std::thread& thread : threads) thread.join();
  }
};

TEST_P(Threads, ShareAPendingTensor) {
  for (const Device device : test_devices()) {
    for (int round = 0; round < rounds; ++round) {
      const Tensor shared = ones({8, 8}, float32, device) * round;
      run_together(device, [&](int thread) {
        EXPECT_THAT(matmul(shared + thread, ones_like(shared)).to_vector<int>(), Each(8 * (round + thread)));
        EXPECT_THAT(shared.to_vector<int>(), Each(round));
        if (thread == 0) synchronize();
        if (thread == 1) trim();
      });
    }
  }
}

TEST_P(Threads, AWriteNeverShowsThroughAnotherHandle) {
  for (const Device device : test_devices()) {
    for (int round = 0; round < rounds; ++round) {
      std::vector<Tensor> handles(thread_count, full({64}, 7, int32, device));
      if (round % 2 == 0) eval(handles);
      // Whichever thread is left with the last handle writes in place, under the others' queued reads.
      run_together(device, [&](int thread) {
        Tensor own = std::move(handles[thread]);
        const Tensor before = own + 1;
        write_slice(own, {Slice{}}, thread);
        own *= 2;
        EXPECT_THAT(own.to_vector<int>(), Each(2 * thread));
        EXPECT_THAT(before.to_vector<int>(), Each(8));
      });
    }
  }
}

TEST_P(Threads, LongChainsOutliveTheirThreadsAndStreams) {
  for (const Device device : test_devices()) {
    const std::int64_t bytes_before = stats().bytes_in_use;
    std::vector<Tensor> results(thread_count);
    run_together(device, [&](int thread) {
      Tensor x = full({4}, thread, int32, device);
      const Tensor order = asarray({3, 2, 1, 0}, device);
      for (int i = 0; i < 300; ++i) x = take(x + 1, order);
      results[thread] = x;
    });
    for (int thread = 0; thread < thread_count; ++thread) {
      EXPECT_THAT((results[thread] - thread).to_vector<int>(), Each(300));
    }
    results.clear();
    synchronize();
    EXPECT_EQ(stats().bytes_in_use, bytes_before);
  }
}

INSTANTIATE_TEST_SUITE_P(Streams, Threads, testing::Bool(),
                         [](const auto& test) { return test.param ? "own" : "shared"; });

}  // namespace
}  // namespace raddle
