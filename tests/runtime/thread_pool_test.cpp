#include "runtime/cpu/thread_pool.h"

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <limits>
#include <mutex>
#include <set>
#include <stdexcept>
#include <thread>
#include <vector>

#include "raddle/settings.h"

namespace raddle::runtime {
namespace {

using namespace std::chrono_literals;

class ThreadPool : public testing::Test {
  void SetUp() override { set_threads(4); }
  void TearDown() override { set_threads(threads_); }

  int threads_ = threads();
};

bool covers_once(std::int64_t count) {
  std::vector<int> visits(count);
  parallel_for(count, [&](std::int64_t first, std::int64_t stop) {
    for (std::int64_t index = first; index < stop; ++index) ++visits[index];
  });
  return std::count(visits.begin(), visits.end(), 1) == count;
}

/// Returns only if `count` threads are in the pool at once.
void meet(
    int count, const std::function<void()>& visit = [] {}) {
  std::atomic<int> arrived = 0;
  parallel_for(count, [&](std::int64_t, std::int64_t) {
    visit();
    ++arrived;
    while (arrived < count) std::this_thread::sleep_for(50us);
  });
}

TEST_F(ThreadPool, CoversEveryItemOnceWhileTheTeamChanges) {
  for (int round = 0; round < 2000; ++round) {
    set_threads(round % 7 + 1);
    ASSERT_TRUE(covers_once(round % 331)) << round;
  }
}

TEST_F(ThreadPool, CutsTheLargestCount) {
  std::atomic<std::int64_t> total = 0;
  parallel_for(std::numeric_limits<std::int64_t>::max(), [&](std::int64_t first, std::int64_t stop) {
    EXPECT_LT(first, stop);
    total += stop - first;
  });
  EXPECT_EQ(total, std::numeric_limits<std::int64_t>::max());
}

TEST_F(ThreadPool, FollowsTheSetting) {
  for (const int count : {5, 2, 1, 3}) {
    set_threads(count);
    meet(count);
    std::mutex mutex;
    std::set<std::thread::id> seen;
    parallel_for(64, [&](std::int64_t, std::int64_t) {
      std::this_thread::sleep_for(100us);
      const std::lock_guard lock(mutex);
      seen.insert(std::this_thread::get_id());
    });
    EXPECT_LE(static_cast<int>(seen.size()), count);
  }
}

TEST_F(ThreadPool, OthersTakeOverFromAStalledThread) {
  constexpr int count = 32;
  std::atomic<int> started = 0;
  parallel_for(count, [&](std::int64_t first, std::int64_t stop) {
    started += static_cast<int>(stop - first);
    while (first == count / 2 && started < count) std::this_thread::sleep_for(50us);
  });
  EXPECT_EQ(started, count);
}

TEST_F(ThreadPool, ThrowsAgainAndGoesOn) {
  EXPECT_THROW(meet(1, [] { throw std::range_error("alone"); }), std::range_error);
  EXPECT_THROW(parallel_for(100, [](std::int64_t, std::int64_t) { throw std::range_error("all"); }),
               std::range_error);
  EXPECT_TRUE(covers_once(100));
}

TEST_F(ThreadPool, NestedCallsStayOnTheirThread) {
  meet(4, [] {
    const auto outer = std::this_thread::get_id();
    parallel_for(100, [&](std::int64_t, std::int64_t) { EXPECT_EQ(std::this_thread::get_id(), outer); });
  });
}

TEST_F(ThreadPool, ServesSeveralCallers) {
  std::vector<std::thread> callers(3);
  for (std::thread& caller : callers) {
    caller = std::thread([] {
      for (int round = 0; round < 500; ++round) EXPECT_TRUE(covers_once(97));
    });
  }
  for (std::thread& caller : callers) caller.join();
}

TEST_F(ThreadPool, SleepingWorkersWakeAndOnlyTheyBlockSignals) {
  meet(4);
  std::this_thread::sleep_for(20ms);
  meet(4, [caller = std::this_thread::get_id()] {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    EXPECT_EQ(sigismember(&blocked, SIGINT) == 1, std::this_thread::get_id() != caller);
  });
}

TEST_F(ThreadPool, AForkedChildWorksAndExits) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer cannot start threads after a fork";
#endif
  meet(4);
  // If an earlier test has opened Mesa, its exit handler would join threads that the child lacks.
  const bool has_driver = dlopen("libvulkan.so.1", RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  const auto child = [has_driver] {
    meet(4);
    (has_driver ? std::_Exit : std::exit)(covers_once(1000) ? 0 : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace raddle::runtime
