#include "runtime/forks.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "core/fail.h"
#include "runtime/backend.h"

namespace raddle::runtime {
namespace {

enum class Owner : std::uint8_t { any_process, this_process, an_ancestor };

constinit std::array<std::atomic<Owner>, max_devices> owners = {};

void disown_all() {
  for (std::atomic<Owner>& owner : owners) {
    if (owner == Owner::this_process) owner = Owner::an_ancestor;
  }
}

}  // namespace

void watch_for_forks(const Backend& backend) {
  if (backend.runtime_name() == "cpu" || backend.runtime_name() == "interpreter") return;
  [[maybe_unused]] static const int watches = pthread_atfork(nullptr, nullptr, disown_all);
  owners[backend.id()] = Owner::this_process;
}

bool is_inherited(const Backend& backend) noexcept {
  return owners[backend.id()].load(std::memory_order_relaxed) == Owner::an_ancestor;
}

void refuse_inherited(const Backend& backend) {
  if (!is_inherited(backend)) return;
  fail<DeviceError>(
      "{}: it was opened before this process was forked, and a GPU does not survive that. Use the CPU, "
      "or start the process anew, as multiprocessing's 'spawn' does.",
      backend.name());
}

}  // namespace raddle::runtime
