#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "core/observers.h"

namespace raddle {

/// A function of the host's that any thread may replace or call. It is never destroyed, since another thread
/// may still call it at exit.
template <typename... Arguments>
class Callback {
 public:
  using Function = std::function<void(Arguments...)>;

  bool is_set() const { return is_set_.load(std::memory_order_relaxed); }

  void set(Function function) {
    auto kept = function ? std::make_shared<const Function>(std::move(function)) : nullptr;
    const std::lock_guard lock(mutex_);
    is_set_ = kept != nullptr;
    function_.swap(kept);
  }

  void operator()(Arguments... arguments) const {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<const Function> function = function_;
    lock.unlock();
    const CallbackScope scope;
    try {
      if (function) (*function)(arguments...);
    } catch (const std::exception&) {
      // The work that it reports on must go on.
    }
  }

 private:
  mutable std::mutex mutex_;
  std::atomic<bool> is_set_ = false;
  std::shared_ptr<const Function> function_;
};

}  // namespace raddle
