#include "fusion/pacer.h"

#include <cmath>

#include "fusion/forecast.h"

namespace raddle::fusion {

bool Pacer::has_room(const Group& group) {
  constexpr std::size_t most_kernels = 256;
  if (group.root->kind == Kind::storage) return true;
  GroupForecast next = forecast_of(group, backend_.capabilities());
  upcoming_ = {
      .key = kernels::classify(next.problem, backend_.capabilities(), key_words_),
      .work = 1 + static_cast<double>(next.work.bytes_read + next.work.bytes_written) + next.work.flops};
  const bool fits = limit == 0 || slice_seconds_ + upcoming_seconds() <= limit;
  return slice_.empty() || (fits && slice_.size() < most_kernels);
}

double Pacer::upcoming_seconds() const {
  const auto known = seconds_per_work_.find(upcoming_.key);
  return known != seconds_per_work_.end() ? known->second * upcoming_.work : INFINITY;
}

void Pacer::start() { upcoming_.start = stream_.record(true); }

void Pacer::stop() {
  upcoming_.stop = stream_.record(true);
  slice_seconds_ += upcoming_seconds();
  slice_.push_back(std::move(upcoming_));
}

bool Pacer::drain(bool waits) {
  if (slice_.empty()) return true;
  stream_.submit();
  if (!waits && !slice_.back().stop->done()) return false;
  const std::vector<Kernel> finished = std::exchange(slice_, {});
  slice_seconds_ = 0;
  finished.back().stop->synchronize();
  for (const Kernel& kernel : finished)
    seconds_per_work_[kernel.key] = kernel.stop->seconds_since(*kernel.start) / kernel.work;
  return true;
}

}  // namespace raddle::fusion
