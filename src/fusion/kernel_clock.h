#pragma once

#include <deque>
#include <mutex>

#include "core/observers.h"
#include "core/trace_file.h"
#include "fusion/kernel_work.h"
#include "kernels/variant.h"

namespace raddle::fusion {

/// Hears of each kernel's time, from any thread, one at a time.
class KernelListener {
 public:
  virtual ~KernelListener() = default;
  virtual void hear(const KernelWork& work, const std::string& variant, Device device, double seconds) = 0;
};

void add_listener(KernelListener& listener);
/// It may have been removed already.
void remove_listener(KernelListener& listener);

/// Times one stream's kernels on their device, for the trace and the listeners. It reads the times later, so
/// that the device does not idle.
class KernelClock {
 public:
  explicit KernelClock(runtime::Backend& backend) : backend_(backend) {}
  KernelClock(const KernelClock&) = delete;
  KernelClock& operator=(const KernelClock&) = delete;
  ~KernelClock() { collect(); }

  static bool is_on() { return (observers.load(std::memory_order_relaxed) & (tracing | profiling)) != 0; }

  /// In place of `variant.launch`, while `is_observed()`.
  void launch(const KernelWork& work, const kernels::Variant& variant, const kernels::Problem& problem,
              kernels::Launcher& launcher);
  /// Waits for the kernels that are being timed, and reports them.
  void collect() noexcept;
  /// The same for every stream.
  static void collect_all();

 private:
  struct Timing {
    KernelWork work;
    std::string variant;
    std::unique_ptr<runtime::Marker> start;
    std::unique_ptr<runtime::Marker> stop;
  };

  // These need the lock.
  void set_against_host(runtime::CommandStream& stream);
  void report_oldest();

  runtime::Backend& backend_;
  std::mutex mutex_;
  std::deque<Timing> timings_;
  trace::Track track_;
  /// A point on the device, and when that was for the trace.
  std::unique_ptr<runtime::Marker> known_point_;
  double known_time_ = 0;
  double set_at_ = 0;
};

}  // namespace raddle::fusion
