#include "tune/fork_delay.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace raddle::tune {
namespace {

using namespace std::chrono_literals;

constinit std::atomic<int> delays = 0;
constinit std::atomic<int> forks = 0;
/// A compiler may fork too, and must not wait for itself.
constinit thread_local int own_delays = 0;

void before_fork() {
  ++forks;
  if (own_delays > 0) return;
  // The wait is bounded, since a log callback may need a lock that the forking thread holds.
  const auto deadline = std::chrono::steady_clock::now() + 10s;
  while (delays > 0 && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(1ms);
}

void in_child() {
  forks = 0;
  delays = own_delays;
}

}  // namespace

void ForkDelay::watch() {
  [[maybe_unused]] static const int watches = pthread_atfork(
      before_fork, [] { --forks; }, in_child);
}

ForkDelay::ForkDelay() {
  for (++delays; forks > 0; ++delays) {
    --delays;
    std::this_thread::sleep_for(1ms);
  }
  ++own_delays;
}

ForkDelay::~ForkDelay() {
  --own_delays;
  --delays;
}

}  // namespace raddle::tune
