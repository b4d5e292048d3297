#include "runtime/outside/outside_registry.h"

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <sstream>

#include "core/fail.h"
#include "core/files.h"
#include "core/settings.h"
#include "runtime/registry.h"
#include "runtime/stored_entries.h"

namespace raddle {
namespace {

using runtime::outside::LoadedRuntime;

struct Registry {
  const LoadedRuntime& load(std::string_view operation, const std::string& path) {
    require_path(operation, path);
    runtime::read_bundle_variables();
    for (const LoadedRuntime* known : runtimes) {
      if (std::error_code ignored; std::filesystem::equivalent(known->file, path, ignored)) return *known;
    }
    const auto is_taken = [&](std::string_view name) {
      return runtime::is_built_in(name) ||
             std::any_of(runtimes.begin(), runtimes.end(),
                         [&](const auto* known) { return known->name == name; });
    };
    try {
      return *runtimes.emplace_back(new LoadedRuntime(runtime::outside::open_runtime(path, is_taken)));
    } catch (const FileError& error) {
      fail<FileError>("{}: cannot load {}: {}.", operation, path, error.what());
    }
  }

  std::mutex mutex;
  std::vector<const LoadedRuntime*> runtimes;
  bool has_read_variable = false;
};

Registry& registry() {
  // Never destroyed: tensors may outlive the statics.
  static auto* instance = new Registry;
  return *instance;
}

}  // namespace

std::vector<const LoadedRuntime*> runtime::outside::loaded_runtimes() {
  const std::lock_guard lock(registry().mutex);
  if (!registry().has_read_variable) {
    std::istringstream paths(environment_variable("RADDLE_RUNTIMES"));
    for (std::string path; std::getline(paths, path, ':');) {
      if (!path.empty()) registry().load("RADDLE_RUNTIMES", path);
    }
    registry().has_read_variable = true;
  }
  return registry().runtimes;
}

std::vector<Device> load_runtime(const std::string& path) {
  const std::lock_guard lock(registry().mutex);
  std::vector<Device> found;
  for (const auto& backend : registry().load("load_runtime", path).backends)
    found.push_back(backend->device());
  return found;
}

}  // namespace raddle
