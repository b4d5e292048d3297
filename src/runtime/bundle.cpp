// Loading and merging bundles. `save_bundle` has to submit work, so it is with the queues.

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <mutex>

#include "core/log.h"
#include "core/settings.h"
#include "runtime/bundle_file.h"

namespace raddle {
namespace {

namespace fs = std::filesystem;
using runtime::SharedEntry;

BundleInfo load(std::string_view operation, const std::string& path) {
  std::vector<SharedEntry> entries = runtime::read_bundle(operation, path);
  BundleInfo info = runtime::describe(entries);
  std::erase_if(entries, [](const SharedEntry& entry) { return entry->release != version(); });
  runtime::add_bundled(entries);
  for (const BundlePart& part : info.parts) {
    if (part.release == version()) {
      note(LogLevel::info, "bundle: {} has {} binaries and {} tuning results for {}.", path, part.binaries,
           part.tuning_results, part.target);
    } else {
      note(LogLevel::warning, "bundle: what {} has for {} is passed over, since it is from release {}.", path,
           part.target, part.release);
    }
  }
  return info;
}

struct ExitBundle {
  fs::path path;
  pid_t process;
};
constinit const ExitBundle* exit_bundle = nullptr;

void add_to_exit_bundle() {
  constexpr std::string_view operation = "RADDLE_SAVE_BUNDLE";
  if (exit_bundle->process != getpid()) return;
  // The processes of one workload take turns. The file itself is replaced, so its folder has the lock.
  const int folder = open(exit_bundle->path.parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  if (folder >= 0) flock(folder, LOCK_EX);
  try {
    std::vector<SharedEntry> entries;
    if (fs::exists(exit_bundle->path)) entries = runtime::read_bundle(operation, exit_bundle->path);
    const std::vector<SharedEntry> used = runtime::used_entries();
    entries.insert(entries.end(), used.begin(), used.end());
    runtime::write_bundle(operation, exit_bundle->path, std::move(entries));
  } catch (const std::exception& error) {
    // Nothing is left to throw to, and whoever set the variable expects a file.
    std::fprintf(stderr, "raddle: %s\n", error.what());
  }
  if (folder >= 0) close(folder);
}

}  // namespace

void runtime::read_bundle_variables() {
  static std::mutex mutex;
  static bool is_done = false;
  const std::lock_guard lock(mutex);
  if (is_done) return;
  if (const std::string path = environment_variable("RADDLE_BUNDLE"); !path.empty())
    load("RADDLE_BUNDLE", path);
  if (const std::string path = environment_variable("RADDLE_SAVE_BUNDLE"); !path.empty()) {
    exit_bundle = new ExitBundle{fs::absolute(path), getpid()};
    std::atexit(add_to_exit_bundle);
  }
  is_done = true;
}

BundleInfo load_bundle(const std::string& path) { return load("load_bundle", path); }

BundleInfo inspect_bundle(const std::string& path) {
  return runtime::describe(runtime::read_bundle("inspect_bundle", path));
}

BundleInfo merge_bundles(std::span<const std::string> sources, const std::string& path) {
  std::vector<SharedEntry> entries;
  for (const std::string& source : sources) {
    const std::vector<SharedEntry> more = runtime::read_bundle("merge_bundles", source);
    entries.insert(entries.end(), more.begin(), more.end());
  }
  return runtime::write_bundle("merge_bundles", path, std::move(entries));
}

}  // namespace raddle
