#include "runtime/registry.h"

#include <algorithm>
#include <charconv>
#include <mutex>
#include <utility>

#include "core/fail.h"
#include "core/log.h"
#include "runtime/backend.h"
#include "runtime/forks.h"
#include "runtime/outside/outside_registry.h"
#include "runtime/stored_entries.h"

namespace raddle {
namespace {

using runtime::Backend;

struct RuntimeEntry {
  std::string_view name;
  runtime::Discover* discover;  ///< Null if the build leaves it out.
  std::string_view option;
  bool is_real;
};

// The build sets each option to 0 or 1, and a runtime that it leaves out has no `discover` to link.
#define RADDLE_DISCOVER_0(name) nullptr
#define RADDLE_DISCOVER_1(name) runtime::discover_##name
#define RADDLE_DISCOVER(enabled, name) RADDLE_DISCOVER_##enabled(name)
#define RADDLE_DISCOVER_IF(option, name) RADDLE_DISCOVER(option, name)
#define RADDLE_RUNTIME(name, option, is_real) \
  RuntimeEntry { #name, RADDLE_DISCOVER_IF(option, name), #option, is_real }

/// From the slowest to the fastest.
constexpr std::array runtime_table = {
    RADDLE_RUNTIME(interpreter, RADDLE_WITH_INTERPRETER, false),
    RuntimeEntry{"cpu", runtime::discover_cpu, "", true},
    RADDLE_RUNTIME(webgpu, RADDLE_WITH_WEBGPU, true),
    RADDLE_RUNTIME(vulkan, RADDLE_WITH_VULKAN, true),
    RADDLE_RUNTIME(metal, RADDLE_WITH_METAL, true),
    RADDLE_RUNTIME(hip, RADDLE_WITH_HIP, true),
    RADDLE_RUNTIME(cuda, RADDLE_WITH_CUDA, true),
};

struct Discovery {
  std::once_flag once;
  std::vector<std::unique_ptr<Backend>> backends;
  std::string reason;
};

/// A runtime is only opened when something asks for it.
const Discovery& discover(const RuntimeEntry& entry) {
  // Never destroyed: tensors may outlive the statics.
  static auto* discoveries = new std::array<Discovery, runtime_table.size()>;
  runtime::read_bundle_variables();
  Discovery& discovery = (*discoveries)[&entry - runtime_table.data()];
  std::call_once(discovery.once, [&] {
    if (entry.discover == nullptr) {
      discovery.reason = text("this build was configured with {}=OFF.", entry.option);
      return;
    }
    try {
      discovery.backends = entry.discover();
    } catch (const DeviceError& error) {
      discovery.reason = error.what();
      note(LogLevel::debug, "{}: unavailable: {}", entry.name, discovery.reason);
    }
  });
  return discovery;
}

const RuntimeEntry& entry_named(std::string_view name) {
  return *std::find_if(runtime_table.begin(), runtime_table.end(),
                       [&](const RuntimeEntry& entry) { return entry.name == name; });
}

/// WebGPU reaches its GPUs through Vulkan, so where that sees only software ones it need not be opened.
bool is_futile(const RuntimeEntry& entry) {
  if (entry.name != "webgpu") return false;
  const auto& beneath = discover(entry_named("vulkan")).backends;
  return !beneath.empty() && std::all_of(beneath.begin(), beneath.end(), [](const auto& backend) {
    return runtime::is_inherited(*backend) || backend->capabilities().software;
  });
}

struct Adopted {
  std::mutex mutex;
  std::vector<std::unique_ptr<Backend>> backends;
};

Adopted& adopted() {
  // Never destroyed: tensors may outlive the statics.
  static auto* instance = new Adopted;
  return *instance;
}

Backend* find_adopted(std::string_view name) {
  const std::lock_guard lock(adopted().mutex);
  for (const std::unique_ptr<Backend>& backend : adopted().backends) {
    if (backend->name() == name) return backend.get();
  }
  return nullptr;
}

Backend* find_backend(std::string_view name) {
  if (Backend* backend = find_adopted(name)) return backend;
  const std::size_t colon = name.find(':');
  std::size_t index = 0;
  bool well_formed = true;
  if (colon != std::string_view::npos) {
    const auto parsed = std::from_chars(name.data() + colon + 1, name.data() + name.size(), index);
    well_formed = parsed.ec == std::errc() && parsed.ptr == name.data() + name.size();
  }
  const auto among = [&](const std::vector<std::unique_ptr<Backend>>& backends) {
    // A driver's numbering has a gap where a card cannot be used.
    for (const std::unique_ptr<Backend>& backend : backends) {
      if (colon == std::string_view::npos || std::cmp_equal(backend->index(), index)) return backend.get();
    }
    const Backend& last = *backends.back();
    if (std::cmp_less(index, last.index()))
      fail<DeviceError>("{}: unavailable: the card cannot be used, though {} can.", name, last.name());
    fail<DeviceError>("{}: unavailable: the last such device is {}.", name, last.name());
  };
  std::string known;
  for (const RuntimeEntry& entry : runtime_table) {
    known += text("{}{}", known.empty() ? "" : ", ", entry.name);
    if (!well_formed || entry.name != name.substr(0, colon)) continue;
    const Discovery& discovery = discover(entry);
    if (discovery.backends.empty()) fail<DeviceError>("{}: unavailable: {}", entry.name, discovery.reason);
    return among(discovery.backends);
  }
  for (const auto* loaded : runtime::outside::loaded_runtimes()) {
    known += ", " + loaded->name;
    if (well_formed && loaded->name == name.substr(0, colon)) return among(loaded->backends);
  }
  fail<ValueError>("device: '{}' is unknown. Give one of {}, with an optional index, as in cuda:0.", name,
                   known);
}

}  // namespace

Device runtime::register_adopted(std::unique_ptr<Backend> backend) {
  const std::lock_guard lock(adopted().mutex);
  std::vector<std::unique_ptr<Backend>>& all = adopted().backends;
  const auto earlier = std::count_if(all.begin(), all.end(),
                                     [&](const auto& other) { return other->runtime_ == backend->runtime_; });
  backend->name_ = text("{}:adopted-{}", backend->runtime_, earlier);
  return all.emplace_back(std::move(backend))->device();
}

bool runtime::is_built_in(std::string_view name) {
  return std::any_of(runtime_table.begin(), runtime_table.end(),
                     [&](const RuntimeEntry& entry) { return entry.name == name; });
}

Device runtime::fastest_device(FunctionRef<bool(Device)> accepts) {
  for (auto entry = runtime_table.rbegin(); entry != runtime_table.rend(); ++entry) {
    if (!entry->is_real || is_futile(*entry)) continue;
    for (const std::unique_ptr<Backend>& backend : discover(*entry).backends) {
      if (accepts(backend->device())) return backend->device();
    }
  }
  return Device::cpu();
}

Device::Device() : Device(default_device()) {}
Device::Device(std::string_view name) : backend_(find_backend(name)) {}

Device Device::cpu() {
  static const Device device("cpu");
  return device;
}

const std::string& Device::name() const { return backend_->name(); }
std::string_view Device::runtime_name() const { return backend_->runtime_name(); }
int Device::index() const { return backend_->index(); }
bool Device::supports(DType dtype) const {
  return real_dtype_of(dtype) != float64 || backend_->capabilities().has_float64;
}

DeviceInfo Device::info() const {
  runtime::refuse_inherited(*backend_);
  DeviceInfo info = backend_->info();
  const runtime::Capabilities& has = backend_->capabilities();
  for (const DTypeInfo& entry : dtype_table) {
    if (supports(entry.dtype)) info.dtypes.push_back(entry.dtype);
  }
  info.max_buffer_bytes = has.max_buffer_bytes;
  info.max_binding_bytes = has.max_binding_bytes > 0 ? has.max_binding_bytes : has.max_buffer_bytes;
  info.max_bindings = has.max_bindings;
  info.max_threads = has.max_threads;
  info.subgroup_size = has.subgroup_size;
  info.shared_bytes = has.shared_bytes;
  info.has_addresses = has.has_addresses;
  info.software = has.software || has.simulated;
  info.unverified = has.unverified;
  return info;
}

std::vector<Device> devices() {
  std::vector<Device> found;
  for (const RuntimeEntry& entry : runtime_table) {
    if (!entry.is_real) continue;
    for (const std::unique_ptr<Backend>& backend : discover(entry).backends)
      found.push_back(backend->device());
  }
  for (const auto* loaded : runtime::outside::loaded_runtimes()) {
    for (const std::unique_ptr<Backend>& backend : loaded->backends) found.push_back(backend->device());
  }
  return found;
}

std::vector<RuntimeStatus> runtimes() {
  std::vector<RuntimeStatus> statuses;
  for (const RuntimeEntry& entry : runtime_table) {
    if (!entry.is_real) continue;
    statuses.push_back({std::string(entry.name), !discover(entry).backends.empty(), discover(entry).reason});
  }
  for (const auto* loaded : runtime::outside::loaded_runtimes()) statuses.push_back({loaded->name, true, ""});
  return statuses;
}

}  // namespace raddle
