#include "runtime/hip/driver.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <utility>

#include "core/fail.h"
#include "core/settings.h"
#include "runtime/hip/rocm_library.h"

namespace raddle::runtime::hip {
namespace {

constexpr const char* library_variable = "RADDLE_HIP_LIBRARY";

constinit std::atomic<bool> shut_down = false;

Driver start_driver() {
  // HIP brings a whole LLVM with it, which is too much to load just to hear that there is no card. WSL
  // reaches the card through /dev/dxg.
  if (environment_variable(library_variable).empty() && access("/dev/kfd", F_OK) != 0 &&
      access("/dev/dxg", F_OK) != 0) {
    fail<DeviceError>("/dev/kfd was not found. Load the amdgpu driver, or give the container that device.");
  }
  Driver driver = open_driver(open_rocm_library("libamdhip64", library_variable));
  const Result started = driver.initialize(0);
  if (started == Result::no_device) {
    fail<DeviceError>("HIP found no GPU. Check rocminfo, HIP_VISIBLE_DEVICES and your access to /dev/kfd.");
  }
  if (!driver.succeeded(started)) fail<DeviceError>("HIP did not start: {}.", driver.describe(started));
  // Handlers run in reverse, so this one runs before HIP's own.
  std::atexit([] { shut_down = true; });
  return driver;
}

}  // namespace

Driver open_driver(const SharedLibrary& library) {
  // The version comes first, because an old release lacks some of the other functions.
  Result (*get_version)(int*) = nullptr;
  library.bind(get_version, "hipRuntimeGetVersion");
  int version = 0;
  if (get_version(&version) != Result::success) {
    fail<DeviceError>("{} did not start. Check rocminfo and your access to /dev/kfd.", library.name());
  }
  const std::pair release(version / 10'000'000, version / 100'000 % 100);
  if (release < std::pair(oldest_major, oldest_minor)) {
    fail<DeviceError>("HIP {}.{} is too old. Install ROCm {}.{} or later.", release.first, release.second,
                      oldest_major, oldest_minor);
  }

  Driver driver;
  driver.runtime = "hip";
  driver.file = library_file_at(reinterpret_cast<void*>(get_version));
  library.bind(driver.take_last_error, "hipGetLastError");
#define RADDLE_HIP_BIND(member, symbol, signature) library.bind(driver.member, #symbol);
#define RADDLE_DRIVER_BIND(member, cuda, hip, signature) library.bind(driver.member, #hip);
  RADDLE_DRIVER_FUNCTIONS(RADDLE_DRIVER_BIND)
  RADDLE_HIP_FUNCTIONS(RADDLE_HIP_BIND)
#undef RADDLE_DRIVER_BIND
#undef RADDLE_HIP_BIND
  return driver;
}

const Driver& load_driver() {
  // Never destroyed: tensors may outlive the statics.
  static const auto* driver = new Driver(start_driver());
  return *driver;
}

bool has_shut_down() { return shut_down.load(std::memory_order_relaxed); }

}  // namespace raddle::runtime::hip
