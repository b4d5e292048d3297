#pragma once

#include <chrono>
#include <cstdint>

#include "raddle/tuning.h"

namespace raddle::tune {

/// Counts the budgets that have been granted, from 1.
std::uint64_t budget_epoch();

/// Charges one problem's trials to the budget, and reports their progress.
class TrialClock {
 public:
  TrialClock(std::string operation, std::string device, int steps);
  TrialClock(const TrialClock&) = delete;
  TrialClock& operator=(const TrialClock&) = delete;
  /// Reports the last step.
  ~TrialClock();

  /// Ends a step. Returns whether there is time for another.
  bool advance();
  /// The same within a step.
  bool has_time();

 private:
  using Clock = std::chrono::steady_clock;

  void report();

  TuningProgress progress_;
  Clock::time_point charged_ = Clock::now();
};

}  // namespace raddle::tune
