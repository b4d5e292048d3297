#include "fusion/kernel_clock.h"

#include <cstdlib>

#include "core/format.h"
#include "core/json_text.h"
#include "core/trace_span.h"
#include "fusion/queue.h"

namespace raddle::fusion {
namespace {

struct Listeners {
  std::mutex mutex;
  std::vector<KernelListener*> all;
};

Listeners& listeners() {
  // Never destroyed: kernels are still reported at exit.
  static auto* instance = new Listeners;
  return *instance;
}

}  // namespace

void add_listener(KernelListener& listener) {
  const std::lock_guard lock(listeners().mutex);
  listeners().all.push_back(&listener);
  observers |= profiling;
}

void remove_listener(KernelListener& listener) {
  const std::lock_guard lock(listeners().mutex);
  std::erase(listeners().all, &listener);
  if (listeners().all.empty()) observers &= ~profiling;
}

void KernelClock::launch(const KernelWork& work, const kernels::Variant& variant,
                         const kernels::Problem& problem, kernels::Launcher& launcher) {
  constexpr std::size_t most_unread = 512;
  const TraceSpan span("launch", work.operations);
  if (!is_on()) return variant.launch(problem, launcher);
  Timing timing{work, variant.name()};
  const std::lock_guard lock(mutex_);
  if (timings_.empty() && (observers & tracing) != 0) set_against_host(launcher.stream());
  timing.start = launcher.stream().record(true);
  variant.launch(problem, launcher);
  timing.stop = launcher.stream().record(true);
  timings_.push_back(std::move(timing));
  // Asking whether the newest is done would make a runtime that works in batches submit each kernel alone.
  while (timings_.size() > (backend_.capabilities().host_memory ? 0 : most_unread)) report_oldest();
}

void KernelClock::set_against_host(runtime::CommandStream& stream) {
  constexpr double microseconds_until_drift_shows = 1e6;
  if (known_point_ && trace::now() - set_at_ < microseconds_until_drift_shows) return;
  if (track_.id == 0) {
    static std::array<std::atomic<int>, runtime::max_devices> streams;
    const int number = streams[backend_.id()]++;
    track_ = {trace::new_track_id(), text("{} stream {}", backend_.name(), number)};
    // After the device's driver has started, so that this runs before the driver's own handlers.
    if (number == 0) std::atexit(collect_all);
  }
  known_point_ = stream.record(true);
  known_point_->synchronize();
  known_time_ = set_at_ = trace::now();
}

void KernelClock::report_oldest() {
  Timing timing = std::move(timings_.front());
  timings_.pop_front();
  timing.stop->synchronize();
  const KernelWork& work = timing.work;
  const double seconds = timing.stop->seconds_since(*timing.start);
  if (known_point_) {
    // Devices give short spans more exactly than long ones.
    const double start = known_time_ + 1e6 * timing.start->seconds_since(*known_point_);
    known_point_ = std::move(timing.stop);
    known_time_ = start + 1e6 * seconds;
    trace::write_span(track_, "kernel", work.operations, start, 1e6 * seconds,
                      text(R"("variant": {}, "shape": "{}", "dtype": "{}", "bytes": {}, "flops": {})",
                           json_string(timing.variant), work.shape, work.dtype,
                           work.bytes_read + work.bytes_written, work.flops));
  }
  const std::lock_guard lock(listeners().mutex);
  for (KernelListener* listener : listeners().all)
    listener->hear(work, timing.variant, backend_.device(), seconds);
}

void KernelClock::collect() noexcept {
  const std::lock_guard lock(mutex_);
  try {
    while (!timings_.empty()) report_oldest();
  } catch (const std::exception&) {
    // A lost device has no times, and reports its loss elsewhere.
    timings_.clear();
  }
}

void KernelClock::collect_all() {
  for (const std::shared_ptr<Queue>& queue : Queue::all()) queue->clock().collect();
}

}  // namespace raddle::fusion
