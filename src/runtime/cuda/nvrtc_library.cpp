#include "runtime/cuda/nvrtc_library.h"

#include <algorithm>
#include <string>
#include <vector>

#include "core/fail.h"
#include "core/settings.h"
#include "runtime/shared_library.h"

namespace raddle::runtime::cuda {
namespace {

constexpr int oldest_major = 12;
constexpr int newest_major = 13;

std::vector<std::string> usual_paths() {
  std::vector<std::string> paths;
  for (const std::string& folder : cuda_toolkit_folders()) {
    for (int major = newest_major; major >= oldest_major; --major) {
      paths.push_back(text("{}libnvrtc.so.{}", folder, major));
    }
  }
  return paths;
}

Nvrtc bind_functions(const SharedLibrary& library) {
  Nvrtc nvrtc;
  nvrtc.runtime = "cuda";
  nvrtc.name = "NVRTC";
#define RADDLE_NVRTC_BIND(member, symbol, signature) library.bind(nvrtc.member, #symbol);
#define RADDLE_RTC_BIND(member, cuda, hip, signature) library.bind(nvrtc.member, #cuda);
  RADDLE_RTC_FUNCTIONS(RADDLE_RTC_BIND)
  RADDLE_NVRTC_FUNCTIONS(RADDLE_NVRTC_BIND)
#undef RADDLE_RTC_BIND
#undef RADDLE_NVRTC_BIND
  nvrtc.check(nvrtc.get_version(&nvrtc.major, &nvrtc.minor));
  nvrtc.name += text(" {}.{}", nvrtc.major, nvrtc.minor);
  return nvrtc;
}

/// Why `nvrtc` will not do, or empty if it will.
std::string objection_to(const Nvrtc& nvrtc, int architecture, int driver_major) {
  if (nvrtc.major < oldest_major) {
    return text("NVRTC {}.{} is too old. Install NVRTC {} or later.", nvrtc.major, nvrtc.minor, oldest_major);
  }
  if (nvrtc.major > driver_major) {
    return text("the driver is for CUDA {0}, too old for NVRTC {1}.{2}. Update it, or install NVRTC {0}.",
                driver_major, nvrtc.major, nvrtc.minor);
  }
  int count = 0;
  nvrtc.check(nvrtc.get_architecture_count(&count));
  std::vector<int> architectures(count);
  nvrtc.check(nvrtc.get_architectures(architectures.data()));
  if (std::find(architectures.begin(), architectures.end(), architecture) != architectures.end()) return {};
  return text("NVRTC {}.{} cannot compile for sm_{}. Install a release that supports this card.", nvrtc.major,
              nvrtc.minor, architecture);
}

/// NVRTC opens its built-ins by bare name, and not every build of it looks in its own folder. Once they are
/// loaded, that name finds them.
void preload_builtins(const Nvrtc& nvrtc) {
  const std::string path = library_file_at(reinterpret_cast<void*>(nvrtc.get_version));
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  SharedLibrary::open({text("{}libnvrtc-builtins.so.{}.{}", folder, nvrtc.major, nvrtc.minor)});
}

}  // namespace

Nvrtc load_nvrtc(int architecture, int driver_major) {
  const std::string chosen = environment_variable("RADDLE_NVRTC_LIBRARY");
  std::string first_objection;
  for (const std::string& path : chosen.empty() ? usual_paths() : std::vector{chosen}) {
    const std::optional<SharedLibrary> library = SharedLibrary::open({path});
    if (!library) continue;
    Nvrtc nvrtc = bind_functions(*library);
    const std::string objection = objection_to(nvrtc, architecture, driver_major);
    if (objection.empty()) {
      preload_builtins(nvrtc);
      return nvrtc;
    }
    if (first_objection.empty()) first_objection = objection;
  }
  if (!first_objection.empty()) throw DeviceError(first_objection);
  if (!chosen.empty()) fail<DeviceError>("RADDLE_NVRTC_LIBRARY names {}, which could not be loaded.", chosen);
  fail<DeviceError>(
      "libnvrtc.so.{} was not found. Install the CUDA toolkit, or set RADDLE_NVRTC_LIBRARY to its path.",
      std::min(driver_major, newest_major));
}

}  // namespace raddle::runtime::cuda
