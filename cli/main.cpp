#include <raddle/raddle.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <optional>
#include <string>

namespace {

namespace rd = raddle;

void append(std::string& list, std::string_view item) { list.append(list.empty() ? "" : ", ").append(item); }

double mebibytes(std::int64_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

void describe(rd::Device device, bool is_default) {
  const rd::DeviceInfo info = device.info();
  std::string features;
  for (const std::string& feature : info.features) append(features, feature);
  std::string dtypes;
  for (const rd::DType dtype : info.dtypes) append(dtypes, rd::name_of(dtype));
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
  if (const std::string reason = rd::why_passed_over(device); !reason.empty()) {
    std::printf("  note      never picked as the best: %s\n", reason.c_str());
  } else if (info.unverified) {
    std::printf(
        "  note      its runtime is unverified on hardware, and passed the known-answer test here.\n");
  }
}

void list_devices() {
  // Someone whose RADDLE_DEVICE names no device needs the list most.
  std::optional<rd::Device> chosen;
  std::string bad_choice;
  try {
    chosen = rd::default_device();
  } catch (const rd::Error& error) {
    bad_choice = error.what();
  }
  for (const rd::Device device : rd::devices()) {
    try {
      describe(device, device == chosen);
    } catch (const rd::DeviceError& error) {
      std::printf("%s: unavailable: %s\n", device.name().c_str(), error.what());
    }
  }
  for (const rd::RuntimeStatus& runtime : rd::runtimes()) {
    if (!runtime.available)
      std::printf("%s: unavailable: %s\n", runtime.name.c_str(), runtime.reason.c_str());
  }
  if (!chosen) throw rd::ValueError("RADDLE_DEVICE: " + bad_choice);
}

int run(int argc, char** argv) {
  constexpr int usage_error = 2;
  CLI::App app("Raddle: fused, tuned tensor computation.", "raddle");
  app.set_version_flag("--version", rd::version());
  app.add_subcommand("devices", "List the devices, and why a runtime is unavailable")->callback(list_devices);
  app.require_subcommand(1);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : usage_error;
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "raddle: %s\n", error.what());
    return 1;
  }
}
