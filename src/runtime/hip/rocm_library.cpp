#include "runtime/hip/rocm_library.h"

#include <vector>

#include "core/fail.h"
#include "core/settings.h"

namespace raddle::runtime::hip {

SharedLibrary open_rocm_library(std::string_view stem, const char* variable,
                                const std::string& first_folder) {
  if (const std::string chosen = environment_variable(variable); !chosen.empty()) {
    const std::optional<SharedLibrary> library = SharedLibrary::open({chosen});
    if (!library) fail<DeviceError>("{} names {}, which could not be loaded.", variable, chosen);
    return *library;
  }
  // Bare names also find a copy that the process has loaded already, such as PyTorch's.
  std::vector<std::string> folders = {first_folder};
  if (!first_folder.empty()) folders.emplace_back();
  for (const std::string& root :
       {environment_variable("ROCM_PATH"), std::string("/opt/rocm"), environment_variable("CONDA_PREFIX")}) {
    if (!root.empty()) folders.push_back(root + "/lib/");
  }
  constexpr int newest_major = 7;
  std::vector<std::string> paths;
  for (const std::string& folder : folders) {
    for (int major = newest_major; major >= oldest_major; --major) {
      paths.push_back(text("{}{}.so.{}", folder, stem, major));
    }
  }
  const std::optional<SharedLibrary> library = SharedLibrary::open(paths);
  if (!library) {
    fail<DeviceError>("{}.so.{} was not found. Install ROCm {}.{} or later, or set {} to its path.", stem,
                      oldest_major, oldest_major, oldest_minor, variable);
  }
  return *library;
}

}  // namespace raddle::runtime::hip
