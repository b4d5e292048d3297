#include <raddle/raddle.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <string>

namespace {

namespace rd = raddle;

void list_devices() {
  const rd::Device chosen = rd::default_device();
  for (const rd::Device device : rd::devices()) {
    const rd::DeviceInfo info = device.info();
    std::string features;
    for (const std::string& feature : info.features) features += (features.empty() ? "" : ", ") + feature;
    std::printf("%s: %s%s\n", device.name().c_str(), info.description.c_str(),
                device == chosen ? " (default)" : "");
    std::printf("  memory    %.1f GiB\n", static_cast<double>(info.memory_bytes) / (1 << 30));
    std::printf("  units     %d\n", info.compute_units);
    std::printf("  compiler  %s\n", info.compiler.c_str());
    std::printf("  features  %s\n", features.c_str());
  }
  for (const rd::RuntimeStatus& runtime : rd::runtimes()) {
    if (!runtime.available)
      std::printf("%s: unavailable: %s\n", runtime.name.c_str(), runtime.reason.c_str());
  }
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
