#include "runtime/cpu/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "raddle/settings.h"
#include "runtime/blocked_signals.h"

// A job is cut into chunks, and each thread is dealt a run of them. A thread takes its own first, so that a
// repeated job finds its data in the same core's cache, and then those that others have not started. The
// caller waits for chunks, never for threads: a worker that is asleep or descheduled delays nobody.

namespace raddle::runtime {
namespace {

using namespace std::chrono_literals;
using Body = FunctionRef<void(std::int64_t, std::int64_t)>;

constexpr int max_team = 256;
constexpr int chunks_per_thread = 16;
constexpr std::size_t line_pair = 128;  // Prefetchers fetch cache lines in pairs.

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

/// Spins, then yields to other threads, until `ready()`. False if `patience` ran out first.
template <typename Ready>
bool poll(const Ready& ready, std::chrono::microseconds patience) {
  if (ready()) return true;
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    for (int spin = 0; spin < 64; ++spin) {
      if (ready()) return true;
      relax();
    }
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > patience) return false;
    if (waited > 50us) std::this_thread::yield();
  }
}

/// One thread's share of a job. It changes as one word, so a late worker cannot mix up two jobs.
struct alignas(8) Share {
  std::uint32_t job = 0;
  std::uint16_t team = 0;
  std::uint16_t unclaimed = 0;
};

struct alignas(line_pair) Seat {
  std::atomic<Share> share;
  std::atomic<bool> asleep = false;
  std::mutex mutex;
  std::condition_variable alarm;
};

class Pool {
 public:
  /// False if another job is running, or if no worker could be started.
  bool try_run(std::int64_t count, int wanted, const Body& body) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    const int team = hire(wanted);
    if (team > 1) {
      deal(count, team, body);
      take_part(0, team);
      const auto finished = [this] { return unfinished_.load(std::memory_order_acquire) == 0; };
      if (!poll(finished, 10ms)) {
        while (!finished()) std::this_thread::sleep_for(100us);
      }
    }
    const std::exception_ptr error = std::exchange(error_, nullptr);
    busy_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return team > 1;
  }

 private:
  /// The size of the team, counting the caller.
  int hire(int wanted) {
    if (hired_ < wanted && wanted != refused_) {
      const BlockedSignals blocked;
      try {
        for (; hired_ < wanted; ++hired_) std::thread([this, seat = hired_] { serve(seat); }).detach();
      } catch (const std::exception&) {
        refused_ = wanted;
      }
    }
    return std::min(hired_, wanted);
  }

  int first_chunk(int seat, int team) const { return seat * chunks_ / team; }
  std::int64_t first_item(int chunk) const {
    return count_ / chunks_ * chunk + count_ % chunks_ * chunk / chunks_;
  }

  void deal(std::int64_t count, int team, const Body& body) {
    body_ = &body;
    count_ = count;
    chunks_ = static_cast<int>(std::min<std::int64_t>(count, team * chunks_per_thread));
    failed_.store(false, std::memory_order_relaxed);
    unfinished_.store(chunks_, std::memory_order_relaxed);
    ++jobs_;
    // Downwards, so that a thread's share is there before the thread that wakes it looks.
    for (int seat = team - 1; seat >= 0; --seat) {
      const Share share = {jobs_, static_cast<std::uint16_t>(team),
                           static_cast<std::uint16_t>(first_chunk(seat + 1, team) - first_chunk(seat, team))};
      if (seat > 0) {
        seats_[seat].share.store(share, std::memory_order_release);
      } else {
        seats_[seat].share.store(share, std::memory_order_seq_cst);
      }
    }
  }

  void take_part(int seat, int team) {
    // Waking a thread takes microseconds, so it spreads as a tree.
    for (int child = 2 * seat + 1; child < std::min(2 * seat + 3, team); ++child) wake(seats_[child]);
    for (int step = 0; step < team; ++step) {
      drain((seat + step) % team, seat);
      if (unfinished_.load(std::memory_order_relaxed) == 0) break;
    }
  }

  /// Runs the unclaimed chunks of `owner`. The job's description is only read under a claim, which keeps the
  /// caller from returning.
  void drain(int owner, int seat) {
    std::atomic<Share>& word = seats_[owner].share;
    int done = 0;
    Share share = word.load(std::memory_order_relaxed);
    while (share.unclaimed > 0 && seat < share.team) {
      Share rest = share;
      --rest.unclaimed;
      if (!word.compare_exchange_weak(share, rest, std::memory_order_acquire, std::memory_order_relaxed)) {
        continue;
      }
      run_chunk(first_chunk(owner + 1, share.team) - share.unclaimed);
      ++done;
      share = rest;
    }
    if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
  }

  void run_chunk(int chunk) {
    if (failed_.load(std::memory_order_relaxed)) return;
    try {
      (*body_)(first_item(chunk), first_item(chunk + 1));
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  static void wake(Seat& seat) {
    if (!seat.asleep.load()) return;
    { const std::lock_guard lock(seat.mutex); }
    seat.alarm.notify_one();
  }

  [[noreturn]] void serve(int index) {
#ifdef __linux__
    pthread_setname_np(pthread_self(), "raddle-worker");
#endif
    Seat& seat = seats_[index];
    Share share;
    while (true) {
      const auto dealt = [&, last = share.job] {
        share = seat.share.load();
        return share.job != last;
      };
      if (!poll(dealt, 500us)) {
        std::unique_lock lock(seat.mutex);
        seat.asleep = true;
        seat.alarm.wait(lock, dealt);
        seat.asleep = false;
      }
      take_part(index, share.team);
    }
  }

  // Only the thread that holds `busy_` touches these.
  alignas(line_pair) std::atomic<bool> busy_ = false;
  int hired_ = 1;
  int refused_ = 0;
  std::uint32_t jobs_ = 0;

  alignas(line_pair) const Body* body_ = nullptr;
  std::int64_t count_ = 0;
  int chunks_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;

  alignas(line_pair) std::atomic<int> unfinished_ = 0;
  std::array<Seat, max_team> seats_;
};

// Never destroyed, so exit waits for no worker. A forked child has no workers, and starts a pool of its own.
constinit std::atomic<Pool*> shared_pool = nullptr;

Pool& pool() {
  Pool* current = shared_pool.load(std::memory_order_acquire);
  if (current != nullptr) return *current;
  auto fresh = std::make_unique<Pool>();
  // Registering twice is harmless, whereas a fork could catch a guard against it while it is held.
  pthread_atfork(nullptr, nullptr, [] { shared_pool = nullptr; });
  return shared_pool.compare_exchange_strong(current, fresh.get()) ? *fresh.release() : *current;
}

}  // namespace

void parallel_for(std::int64_t count, Body body) {
  if (count <= 0) return;
  const int wanted = static_cast<int>(std::min<std::int64_t>({count, threads(), max_team}));
  if (wanted == 1 || !pool().try_run(count, wanted, body)) body(0, count);
}

}  // namespace raddle::runtime
