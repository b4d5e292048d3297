#include "tune/parallel_build.h"

#include <atomic>
#include <future>

#include "raddle/error.h"
#include "raddle/settings.h"

namespace raddle::tune {

void build_all(std::span<Build> builds, runtime::Backend& backend) {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < builds.size(); i = next++) {
      try {
        builds[i].variant->build(*builds[i].problem, backend);
        builds[i].is_done = true;
      } catch (const DeviceError&) {
        // A device may refuse one tiling and take the next.
      }
    }
  };
  // A CPU's kernels take milliseconds, and its compiler takes one at a time.
  const int count =
      backend.capabilities().is_gpu() ? std::min(threads(), static_cast<int>(builds.size())) : 1;
  // Each waits as it is destroyed. With both policies, one that gets no thread runs in `get`.
  std::vector<std::future<void>> others;
  for (int i = 1; i < count; ++i)
    others.push_back(std::async(std::launch::async | std::launch::deferred, work));
  work();
  for (std::future<void>& other : others) other.get();
}

}  // namespace raddle::tune
