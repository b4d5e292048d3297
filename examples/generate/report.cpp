#include "report.h"

#include <algorithm>
#include <iomanip>
#include <utility>

namespace examples::generate {
namespace {

double seconds(std::chrono::duration<double> duration) { return duration.count(); }

}  // namespace

void Report::model_loaded() {
  loaded_ = Clock::now();
  load_bytes_peak_ = rd::stats().bytes_peak;
  rd::reset_peak_memory();
}

void Report::token_arrived() {
  last_token_ = Clock::now();
  at_last_token_ = rd::stats();
  if (++tokens_ > 1) return;
  first_token_ = last_token_;
  at_first_token_ = at_last_token_;
  rd::reset_peak_memory();
}

double Report::decode_tokens_per_second() const {
  return tokens_ > 1 ? (tokens_ - 1) / seconds(last_token_ - first_token_) : 0;
}

void Report::print_summary(std::ostream& stream, const LoadedModel& loaded,
                           std::int64_t prompt_tokens) const {
  std::ostringstream line;
  line << std::fixed << std::setprecision(2) << loaded.device.name() << " ("
       << loaded.device.info().description << "), " << rd::name_of(loaded.dtype) << ": " << prompt_tokens
       << " prompt tokens in " << seconds(first_token_ - loaded_) << " s, " << tokens_ << " new";
  if (tokens_ > 1) line << " at " << std::setprecision(1) << decode_tokens_per_second() << " tokens/s";
  stream << line.str() << '\n';
}

void Report::print_stats(std::ostream& stream, const LoadedModel& loaded, std::int64_t prompt_tokens,
                         std::int64_t cache_bytes) const {
  const char* separator = "{";
  const auto field = [&](const char* name, const auto& value) {
    stream << std::exchange(separator, ", ") << std::quoted(name) << ": " << value;
  };
  field("device", std::quoted(loaded.device.name()));
  field("dtype", std::quoted(rd::name_of(loaded.dtype)));
  field("prompt_tokens", prompt_tokens);
  field("new_tokens", tokens_);
  field("load_seconds", seconds(loaded_ - start_));
  field("seconds_to_first_token", seconds(first_token_ - loaded_));
  field("decode_tokens_per_second", decode_tokens_per_second());
  field("weight_bytes", loaded.weight_bytes);
  field("cache_bytes", cache_bytes);
  field("load_bytes_peak", load_bytes_peak_);
  field("prompt_bytes_peak", at_first_token_.bytes_peak);
  field("decode_bytes_peak", at_last_token_.bytes_peak);
  field("bytes_peak", std::max({load_bytes_peak_, at_first_token_.bytes_peak, at_last_token_.bytes_peak}));
  field("bytes_in_use_at_first_token", at_first_token_.bytes_in_use);
  field("bytes_in_use", at_last_token_.bytes_in_use);
  field("bytes_cached", at_last_token_.bytes_cached);
  field("kernels_launched", at_last_token_.kernels_launched);
  field("decode_kernels_launched", at_last_token_.kernels_launched - at_first_token_.kernels_launched);
  field("kernels_compiled", at_last_token_.kernels_compiled);
  field("tuning_trials", at_last_token_.tuning_trials);
  stream << "}\n";
}

}  // namespace examples::generate
