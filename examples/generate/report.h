#pragma once

#include <raddle/stats.h>

#include <chrono>
#include <cstdint>
#include <ostream>

#include "generation.h"

namespace examples::generate {

/// Measures a run from its construction on, before the model is loaded.
class Report {
 public:
  void model_loaded();
  void token_arrived();

  /// A line for people.
  void print_summary(std::ostream& stream, const LoadedModel& loaded, std::int64_t prompt_tokens) const;
  /// A line of JSON for programs.
  void print_stats(std::ostream& stream, const LoadedModel& loaded, std::int64_t prompt_tokens,
                   std::int64_t cache_bytes) const;

 private:
  using Clock = std::chrono::steady_clock;

  /// Over every token after the first, which reads the prompt. 0 if there are none.
  double decode_tokens_per_second() const;

  Clock::time_point start_ = Clock::now();
  Clock::time_point loaded_;
  Clock::time_point first_token_;
  Clock::time_point last_token_;
  std::int64_t tokens_ = 0;
  std::int64_t load_bytes_peak_ = 0;
  rd::Stats at_first_token_;
  rd::Stats at_last_token_;
};

}  // namespace examples::generate
