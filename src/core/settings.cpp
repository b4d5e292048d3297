#include "core/settings.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <thread>

#include "core/arithmetic.h"
#include "core/fail.h"

namespace raddle {
namespace {

constexpr int max_threads = 1024;

/// The processors that the container's CPU quota pays for, under either version of cgroups.
std::int64_t container_quota() {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? ceil_div(quota, period) : max_threads;
}

int available_threads() {
  std::int64_t count = std::thread::hardware_concurrency();
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::clamp<std::int64_t>(std::min(count, container_quota()), 1, max_threads));
}

int threads_variable() {
  const std::string value = environment_variable("RADDLE_THREADS");
  int count = 0;
  const char* end = value.data() + value.size();
  const auto parsed = std::from_chars(value.data(), end, count);
  if (!value.empty() && (parsed.ec != std::errc() || parsed.ptr != end || count < 0 || count > max_threads)) {
    fail<ValueError>("RADDLE_THREADS: '{}' is not a count from 0 to {}.", value, max_threads);
  }
  return count == 0 ? available_threads() : count;
}

std::string default_cache_dir() {
  if (std::string chosen = environment_variable("RADDLE_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const std::string base = environment_variable("XDG_CACHE_HOME"); !base.empty()) return base + "/raddle";
  const std::string home = environment_variable("HOME");
#ifdef __APPLE__
  return home.empty() ? "" : home + "/Library/Caches/raddle";
#else
  return home.empty() ? "" : home + "/.cache/raddle";
#endif
}

struct Settings {
  std::atomic<bool> fusion = RADDLE_WITH_FUSION && switch_variable("RADDLE_FUSION");
  std::atomic<bool> autotune = RADDLE_WITH_AUTOTUNE && switch_variable("RADDLE_AUTOTUNE");
  std::atomic<int> threads = threads_variable();
  std::mutex mutex;
  bool cpu_jit = RADDLE_WITH_CPU_JIT && switch_variable("RADDLE_CPU_JIT");
  bool cpu_jit_committed = false;
  std::string cache_dir = default_cache_dir();
};

Settings& settings() {
  // Never destroyed: tensors may outlive the statics.
  static auto* instance = new Settings;
  return *instance;
}

/// Apart from the others, since Python sets it on import, and they are read only at first use.
struct LapackSetting {
  std::mutex mutex;
  std::string path = environment_variable("RADDLE_LAPACK_LIBRARY");
};

LapackSetting& lapack_setting() {
  static auto* instance = new LapackSetting;
  return *instance;
}

void require_built(bool wanted, bool built, const char* setter, const char* option) {
  if (wanted && !built) fail<ValueError>("{}: this build was configured with {}=OFF.", setter, option);
}

}  // namespace

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool switch_variable(const char* name, bool if_unset) {
  const std::string value = environment_variable(name);
  if (value.empty()) return if_unset;
  if (value == "1" || value == "on" || value == "true") return true;
  if (value == "0" || value == "off" || value == "false") return false;
  fail<ValueError>("{}: '{}' is not a switch. Set it to 0 or 1.", name, value);
}

void set_fusion(bool enabled) {
  require_built(enabled, RADDLE_WITH_FUSION, "set_fusion", "RADDLE_WITH_FUSION");
  settings().fusion = enabled;
}
bool fusion_enabled() { return settings().fusion; }

void set_autotune(bool enabled) {
  require_built(enabled, RADDLE_WITH_AUTOTUNE, "set_autotune", "RADDLE_WITH_AUTOTUNE");
  settings().autotune = enabled;
}
bool autotune_enabled() { return settings().autotune; }

void set_cpu_jit(bool enabled) {
  require_built(enabled, RADDLE_WITH_CPU_JIT, "set_cpu_jit", "RADDLE_WITH_CPU_JIT");
  const std::lock_guard lock(settings().mutex);
  if (settings().cpu_jit_committed && settings().cpu_jit != enabled) {
    fail<ValueError>(
        "set_cpu_jit: the CPU device has started. Call this before the first use of any device.");
  }
  settings().cpu_jit = enabled;
}

bool cpu_jit_enabled() {
  const std::lock_guard lock(settings().mutex);
  return settings().cpu_jit;
}

bool commit_cpu_jit() {
  const std::lock_guard lock(settings().mutex);
  settings().cpu_jit_committed = true;
  return settings().cpu_jit;
}

void set_threads(int count) {
  if (count < 0 || count > max_threads) {
    fail<ValueError>("set_threads: {} is not a count from 0 to {}.", count, max_threads);
  }
  settings().threads = count == 0 ? available_threads() : count;
}
int threads() { return settings().threads; }

void set_cache_dir(const std::string& path) {
  const std::lock_guard lock(settings().mutex);
  settings().cache_dir = path;
}

std::string cache_dir() {
  const std::lock_guard lock(settings().mutex);
  return settings().cache_dir;
}

void set_lapack_library(const std::string& path) {
  const std::lock_guard lock(lapack_setting().mutex);
  lapack_setting().path = path;
}

std::string lapack_library() {
  const std::lock_guard lock(lapack_setting().mutex);
  return lapack_setting().path;
}

const char* version() { return RADDLE_VERSION; }

}  // namespace raddle
