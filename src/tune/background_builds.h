#pragma once

#include <unistd.h>

#include <atomic>
#include <deque>
#include <future>
#include <mutex>

#include "kernels/variant.h"

namespace raddle::tune {

/// Builds variants in order on threads of its own. What it builds does not count as used, for a bundle, until
/// it is built again as the choice.
class BackgroundBuilds {
 public:
  explicit BackgroundBuilds(runtime::Backend& backend) : backend_(backend) {}
  BackgroundBuilds(const BackgroundBuilds&) = delete;
  BackgroundBuilds& operator=(const BackgroundBuilds&) = delete;
  ~BackgroundBuilds() { stop(); }

  /// Before `start`. Both must outlive this.
  void add(const kernels::Problem& problem, kernels::Variant& variant);
  void start(int threads);
  /// Drops the builds that have not begun, and waits for the others.
  void stop() noexcept;

  int size() const { return static_cast<int>(builds_.size()); }
  int finished() const { return finished_; }
  /// Works on the builds until this one is over. False if the device refuses the variant.
  bool wait_for(int index);
  /// The same for all, whatever comes of them.
  void finish();

 private:
  struct Build {
    Build(const kernels::Problem& of_problem, kernels::Variant& of_variant)
        : problem(of_problem), variant(of_variant) {}

    const kernels::Problem& problem;
    kernels::Variant& variant;
    std::mutex mutex;
    std::atomic<bool> is_over = false;
    std::exception_ptr failure;
  };

  void attempt(Build& build) noexcept;
  /// False if every build has been taken.
  bool take_one();

  runtime::Backend& backend_;
  std::deque<Build> builds_;
  std::atomic<int> next_ = 0;
  std::atomic<int> finished_ = 0;
  pid_t process_ = getpid();
  std::mutex workers_mutex_;
  std::vector<std::future<void>> workers_;
};

}  // namespace raddle::tune
