#include "runtime/cuda/driver.h"

#include "core/fail.h"
#include "runtime/shared_library.h"

namespace raddle::runtime::cuda {
namespace {

constexpr int oldest_major = 12;

Driver start_driver() {
  const std::optional<SharedLibrary> library = SharedLibrary::open({"libcuda.so.1"});
  if (!library) fail<DeviceError>("libcuda.so.1 was not found. Install the NVIDIA driver.");

  // The version comes first, because an old driver lacks some of the other functions.
  Result (*get_version)(int*) = nullptr;
  library->bind(get_version, "cuDriverGetVersion");
  int version = 0;
  if (get_version(&version) != Result::success) {
    fail<DeviceError>("libcuda.so.1 is not a working driver. Install the NVIDIA driver.");
  }
  Driver driver;
  driver.runtime = "cuda";
  driver.major = version / 1000;
  if (driver.major < oldest_major) {
    fail<DeviceError>("the NVIDIA driver is for CUDA {}.{}. Update it to one for CUDA {} or later.",
                      driver.major, version % 1000 / 10, oldest_major);
  }

#define RADDLE_CUDA_BIND(member, symbol, signature) library->bind(driver.member, #symbol);
#define RADDLE_DRIVER_BIND(member, cuda, hip, signature) library->bind(driver.member, #cuda);
  RADDLE_DRIVER_FUNCTIONS(RADDLE_DRIVER_BIND)
  RADDLE_CUDA_FUNCTIONS(RADDLE_CUDA_BIND)
#undef RADDLE_DRIVER_BIND
#undef RADDLE_CUDA_BIND

  const Result started = driver.initialize(0);
  if (started == Result::no_device) {
    fail<DeviceError>("the NVIDIA driver found no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES.");
  }
  if (started != Result::success) {
    fail<DeviceError>("the NVIDIA driver did not start: {}.", driver.describe(started));
  }
  return driver;
}

}  // namespace

const Driver& load_driver() {
  static const Driver driver = start_driver();
  return driver;
}

}  // namespace raddle::runtime::cuda
