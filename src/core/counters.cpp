#include "core/counters.h"

#include "raddle/stats.h"

namespace raddle {

Stats stats() {
  return {counters.kernels_launched, counters.kernels_compiled, counters.tuning_trials, counters.bytes_in_use,
          counters.bytes_peak,       counters.bytes_cached,     counters.bytes_copied};
}

void reset_peak_memory() { counters.bytes_peak = counters.bytes_in_use.load(); }

}  // namespace raddle
