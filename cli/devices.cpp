#include <raddle/device.h>
#include <raddle/error.h>

#include <optional>

#include "output.h"

namespace raddle::cli {
namespace {

void append(std::string& list, std::string_view item) { list.append(list.empty() ? "" : ", ").append(item); }

void describe(Device device, bool is_default) {
  const DeviceInfo info = device.info();
  std::string features;
  for (const std::string& feature : info.features) append(features, feature);
  std::string dtypes;
  for (const DType dtype : info.dtypes) append(dtypes, name_of(dtype));
  std::printf("%s: %s%s\n", device.name().c_str(), info.description.c_str(), is_default ? " (default)" : "");
  std::printf("  memory    %.1f GiB, at most %.0f MiB in a tensor\n", mebibytes(info.memory_bytes) / 1024,
              mebibytes(info.max_buffer_bytes));
  std::printf("  units     %d\n", info.compute_units);
  std::printf("  compiler  %s\n", info.compiler.c_str());
  std::printf("  features  %s\n", features.c_str());
  std::printf("  dtypes    %s\n", dtypes.c_str());
  if (info.max_threads > 1) {
    const std::string subgroups =
        info.subgroup_size > 1 ? "subgroups of " + std::to_string(info.subgroup_size) : "no subgroups";
    std::printf("  workgroup %d threads, %s, %.0f KiB shared\n", info.max_threads, subgroups.c_str(),
                mebibytes(info.shared_bytes) * 1024);
    std::printf("  bindings  %d of %.0f MiB\n", info.max_bindings, mebibytes(info.max_binding_bytes));
  }
  if (const std::string reason = why_passed_over(device); !reason.empty()) {
    std::printf("  note      never picked as the best: %s\n", reason.c_str());
  } else if (info.unverified) {
    std::printf(
        "  note      its runtime is unverified on hardware, and passed the known-answer test here.\n");
  }
}

Json as_json(Device device, bool is_default) {
  const DeviceInfo info = device.info();
  std::vector<std::string> dtypes;
  dtypes.reserve(info.dtypes.size());
  for (const DType dtype : info.dtypes) dtypes.emplace_back(name_of(dtype));
  return {{"name", device.name()},
          {"description", info.description},
          {"default", is_default},
          {"compiler", info.compiler},
          {"memory_bytes", info.memory_bytes},
          {"max_buffer_bytes", info.max_buffer_bytes},
          {"compute_units", info.compute_units},
          {"features", info.features},
          {"dtypes", dtypes},
          {"max_threads", info.max_threads},
          {"subgroup_size", info.subgroup_size},
          {"shared_bytes", info.shared_bytes},
          {"max_bindings", info.max_bindings},
          {"max_binding_bytes", info.max_binding_bytes},
          {"unverified", info.unverified},
          {"passed_over_because", why_passed_over(device)}};
}

}  // namespace

int list_devices(Style style) {
  // Someone whose RADDLE_DEVICE names no device needs the list most.
  std::optional<Device> chosen;
  std::string bad_choice;
  try {
    chosen = default_device();
  } catch (const Error& error) {
    bad_choice = error.what();
  }
  Json all = {{"devices", Json::array()}, {"unavailable", Json::array()}};
  const auto add_unavailable = [&](const std::string& name, const char* reason) {
    all["unavailable"].push_back({{"name", name}, {"reason", reason}});
    if (!style.json) std::printf("%s: unavailable: %s\n", name.c_str(), reason);
  };
  for (const Device device : devices()) {
    try {
      style.json ? all["devices"].push_back(as_json(device, device == chosen))
                 : describe(device, device == chosen);
    } catch (const DeviceError& error) {
      add_unavailable(device.name(), error.what());
    }
  }
  for (const RuntimeStatus& runtime : runtimes()) {
    if (!runtime.available) add_unavailable(runtime.name, runtime.reason.c_str());
  }
  if (style.json) print(all);
  if (!chosen) throw ValueError("RADDLE_DEVICE: " + bad_choice);
  return 0;
}

}  // namespace raddle::cli
