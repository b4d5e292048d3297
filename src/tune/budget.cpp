#include "tune/budget.h"

#include <cmath>
#include <locale>
#include <sstream>
#include <utility>

#include "core/callback.h"
#include "core/fail.h"
#include "core/settings.h"

namespace raddle {
namespace {

double budget_variable() {
  const std::string value = environment_variable("RADDLE_TUNING_BUDGET");
  if (value.empty()) return INFINITY;
  std::istringstream words(value);
  words.imbue(std::locale::classic());
  double seconds = -1;
  if (!(words >> seconds) || !words.eof() || seconds < 0)
    fail<ValueError>("RADDLE_TUNING_BUDGET: '{}' is not a number of seconds.", value);
  return seconds;
}

struct Budget {
  std::mutex mutex;
  double seconds = budget_variable();
};

Budget& budget() {
  // Never destroyed: another thread may still be working at exit.
  static auto* instance = new Budget;
  return *instance;
}

/// Apart from the budget, so that it can be cleared when the variable is bad.
Callback<const TuningProgress&>& listener() {
  static auto* instance = new Callback<const TuningProgress&>;
  return *instance;
}

constinit std::atomic<std::uint64_t> grants = 1;

}  // namespace

void set_tuning_budget(double seconds) {
  if (std::isnan(seconds) || seconds < 0)
    fail<ValueError>("set_tuning_budget: {} is not a number of seconds.", seconds);
  const std::lock_guard lock(budget().mutex);
  budget().seconds = seconds;
  if (seconds > 0) ++grants;
}

double tuning_budget() {
  const std::lock_guard lock(budget().mutex);
  return budget().seconds;
}

void set_tuning_callback(TuningCallback callback) { listener().set(std::move(callback)); }

namespace tune {

std::uint64_t budget_epoch() { return grants.load(std::memory_order_relaxed); }

TrialClock::TrialClock(std::string operation, std::string device, int steps)
    : progress_{.operation = std::move(operation), .device = std::move(device), .steps = steps} {
  report();
}

// NOLINTNEXTLINE(bugprone-exception-escape): only the first look at the budget throws, and that was earlier.
TrialClock::~TrialClock() {
  progress_.step = progress_.steps;
  has_time();
  report();
}

void TrialClock::report() {
  if (listener().is_set()) listener()(progress_);
}

bool TrialClock::advance() {
  ++progress_.step;
  has_time();
  report();
  return has_time();
}

bool TrialClock::has_time() {
  const Clock::time_point now = Clock::now();
  const double seconds = std::chrono::duration<double>(now - std::exchange(charged_, now)).count();
  progress_.seconds += seconds;
  const std::lock_guard lock(budget().mutex);
  budget().seconds = std::max(budget().seconds - seconds, 0.0);
  return budget().seconds > 0;
}

}  // namespace tune
}  // namespace raddle
