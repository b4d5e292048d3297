#include "fusion/interruption.h"

#include <atomic>
#include <chrono>
#include <thread>

#include "core/fail.h"
#include "fusion/operation_scope.h"
#include "raddle/stream.h"

namespace raddle {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constinit std::atomic<bool (*)() noexcept> interruption_check = nullptr;
constinit thread_local Clock::time_point next_check = {};

}  // namespace

void set_interruption_check(bool (*is_interrupted)() noexcept) { interruption_check = is_interrupted; }

namespace fusion {

bool has_interruption_check() { return interruption_check.load(std::memory_order_relaxed) != nullptr; }

bool is_interrupted() {
  const auto check = interruption_check.load(std::memory_order_acquire);
  if (check == nullptr) return false;
  const Clock::time_point now = Clock::now();
  if (now < next_check) return false;
  next_check = now + 100ms;
  return check();
}

void throw_interrupted() {
  fail<InterruptedError>("{}: interrupted. The next read or wait goes on with the work.",
                         OperationScope::name());
}

void poll_interruptibly(FunctionRef<bool()> is_done) {
  if (!has_interruption_check()) return;
  const Clock::time_point start = Clock::now();
  while (!is_done()) {
    if (is_interrupted()) throw_interrupted();
    // A sleep lasts some 60 us longer than it is asked to, which only a long wait can afford.
    Clock::now() - start < 10ms ? std::this_thread::yield() : std::this_thread::sleep_for(50us);
  }
}

}  // namespace fusion
}  // namespace raddle
