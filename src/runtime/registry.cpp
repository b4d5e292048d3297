#include <atomic>
#include <charconv>
#include <mutex>

#include "core/fail.h"
#include "core/settings.h"
#include "runtime/backend.h"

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
    }
  });
  return discovery;
}

Backend* find_backend(std::string_view name) {
  const std::size_t colon = name.find(':');
  std::size_t index = 0;
  bool well_formed = true;
  if (colon != std::string_view::npos) {
    const auto parsed = std::from_chars(name.data() + colon + 1, name.data() + name.size(), index);
    well_formed = parsed.ec == std::errc() && parsed.ptr == name.data() + name.size();
  }
  std::string known;
  for (const RuntimeEntry& entry : runtime_table) {
    known += text("{}{}", known.empty() ? "" : ", ", entry.name);
    if (!well_formed || entry.name != name.substr(0, colon)) continue;
    const Discovery& discovery = discover(entry);
    if (discovery.backends.empty()) fail<DeviceError>("{}: unavailable: {}", entry.name, discovery.reason);
    if (index >= discovery.backends.size()) {
      fail<DeviceError>("{}: unavailable: the last such device is {}.", name,
                        discovery.backends.back()->name());
    }
    return discovery.backends[index].get();
  }
  fail<ValueError>("device: '{}' is unknown. Give one of {}, with an optional index, as in cuda:0.", name,
                   known);
}

constinit std::atomic<Backend*> default_backend = nullptr;

}  // namespace

Device runtime::register_adopted(std::unique_ptr<Backend> backend) {
  // Never destroyed: tensors may outlive the statics.
  static auto* adopted = new std::array<std::unique_ptr<Backend>, max_devices>;
  const int id = backend->id();
  return (adopted->at(id) = std::move(backend))->device();
}

Device::Device() : Device(default_device()) {}
Device::Device(std::string_view name) : backend_(find_backend(name)) {}

Device Device::cpu() {
  static const Device device("cpu");
  return device;
}

Device Device::best() {
  for (auto entry = runtime_table.rbegin(); entry != runtime_table.rend(); ++entry) {
    if (entry->is_real && !discover(*entry).backends.empty()) return discover(*entry).backends[0]->device();
  }
  return cpu();
}

const std::string& Device::name() const { return backend_->name(); }
std::string_view Device::runtime_name() const { return backend_->runtime_name(); }
int Device::index() const { return backend_->index(); }
DeviceInfo Device::info() const { return backend_->info(); }

std::vector<Device> devices() {
  std::vector<Device> found;
  for (const RuntimeEntry& entry : runtime_table) {
    if (!entry.is_real) continue;
    for (const std::unique_ptr<Backend>& backend : discover(entry).backends)
      found.push_back(backend->device());
  }
  return found;
}

std::vector<RuntimeStatus> runtimes() {
  std::vector<RuntimeStatus> statuses;
  for (const RuntimeEntry& entry : runtime_table) {
    if (!entry.is_real) continue;
    statuses.push_back({std::string(entry.name), !discover(entry).backends.empty(), discover(entry).reason});
  }
  return statuses;
}

void set_default_device(Device device) { default_backend = &Backend::of(device); }

Device default_device() {
  Backend* backend = default_backend;
  if (backend != nullptr) return backend->device();
  const std::string chosen = environment_variable("RADDLE_DEVICE");
  default_backend.compare_exchange_strong(backend,
                                          &Backend::of(chosen.empty() ? Device::best() : Device(chosen)));
  return default_backend.load()->device();
}

}  // namespace raddle
