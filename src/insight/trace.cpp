#include "raddle/trace.h"

#include "fusion/kernel_clock.h"

namespace raddle {

void start_trace(const std::string& path) {
  stop_trace();
  trace::open_file("start_trace", path);
}

void stop_trace() {
  CallbackScope::refuse("stop_trace");
  read_observer_variables();
  fusion::KernelClock::collect_all();
  trace::close_file();
}

}  // namespace raddle
