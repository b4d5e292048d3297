#include "tune/background_builds.h"

#include "raddle/error.h"
#include "runtime/stored_entries.h"
#include "tune/fork_delay.h"

namespace raddle::tune {

void BackgroundBuilds::add(const kernels::Problem& problem, kernels::Variant& variant) {
  builds_.emplace_back(problem, variant);
}

void BackgroundBuilds::start(int threads) {
  const std::lock_guard lock(workers_mutex_);
  ForkDelay::watch();
  try {
    while (std::ssize(workers_) < std::min(threads, size())) {
      workers_.push_back(std::async(std::launch::async, [this] {
        for (bool has_more = true; has_more;) {
          const ForkDelay delay;
          has_more = take_one();
        }
      }));
    }
  } catch (const std::system_error&) {
    // Whoever waits does the work.
  }
}

void BackgroundBuilds::stop() noexcept {
  next_ = size();
  const std::lock_guard lock(workers_mutex_);
  // A forked child has none of the threads, and their handles may name others by now.
  for (std::future<void>& worker : workers_) {
    if (getpid() != process_) static_cast<void>(new (std::nothrow) std::future<void>(std::move(worker)));
  }
  workers_.clear();
}

void BackgroundBuilds::attempt(Build& build) noexcept {
  const std::lock_guard lock(build.mutex);
  if (build.is_over) return;
  try {
    const runtime::EntryCollector not_used_yet;
    build.variant.build(build.problem, backend_);
  } catch (...) {
    build.failure = std::current_exception();
  }
  build.is_over = true;
  ++finished_;
}

bool BackgroundBuilds::take_one() {
  const int index = next_++;
  if (index < size()) attempt(builds_[index]);
  return index < size();
}

bool BackgroundBuilds::wait_for(int index) {
  Build& build = builds_[index];
  while (!build.is_over && take_one()) {
  }
  attempt(build);
  try {
    if (build.failure) std::rethrow_exception(build.failure);
  } catch (const DeviceError&) {
    // A device may refuse one tiling and take the next.
    return false;
  }
  return true;
}

void BackgroundBuilds::finish() {
  while (take_one()) {
  }
  for (Build& build : builds_) attempt(build);
}

}  // namespace raddle::tune
