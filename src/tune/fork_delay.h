#pragma once

namespace raddle::tune {

/// Holds `fork` back while it lives. A program cannot know what Raddle's own threads are doing, and its child
/// would inherit their locks, and a compiler's, for ever.
class ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();

  /// Comes before the first thread that uses one is started.
  static void watch();
};

}  // namespace raddle::tune
