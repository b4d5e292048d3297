#pragma once

#include <atomic>

// Who is watching the library's work. Nobody usually is, and then one load tells.

namespace raddle {

enum Observer : unsigned {
  unread_variables = 1,  ///< The environment may still ask for the next two.
  tracing = 2,
  annotating = 4,  ///< With NVTX.
  profiling = 8,
  one_callback = 16,  ///< The higher bits count the host's callbacks that are running.
};

inline constinit std::atomic<unsigned> observers = unread_variables;

inline bool is_observed() { return observers.load(std::memory_order_relaxed) != 0; }

/// Starts what the environment asks for, once. Throws FileError if the trace cannot be written.
void read_observer_variables();

/// Marks a call into the host, which may come while locks are held.
class CallbackScope {
 public:
  CallbackScope();
  CallbackScope(const CallbackScope&) = delete;
  CallbackScope& operator=(const CallbackScope&) = delete;
  ~CallbackScope();

  /// Throws ValueError inside one, where `operation` would wait for its own thread.
  static void refuse(const char* operation);
};

}  // namespace raddle
