#include <raddle/settings.h>

#include <CLI/CLI.hpp>
#include <cstdio>

#include "commands.h"

namespace {

namespace cli = raddle::cli;

constexpr int failure = 1;
constexpr int usage_error = 2;

int run(int argc, char** argv) {
  CLI::App app("Raddle: fused, tuned tensor computation.", "raddle");
  app.set_version_flag("--version", raddle::version());
  app.footer("The exit code is 0 for success, 1 for a failure, and 2 for a wrong command line.");
  app.require_subcommand(1);

  cli::Style style;
  int status = 0;
  const auto add_style = [&](CLI::App* command) {
    command->add_flag("--json", style.json, "Print the result as JSON");
    command->add_flag("-q,--quiet", style.quiet, "Show no progress");
    return command;
  };
  const auto add = [&](CLI::App* parent, const char* name, const char* description, auto action) {
    return add_style(parent->add_subcommand(name, description))->callback([&status, action] {
      status = action();
    });
  };
  add_style(&app);

  add(&app, "devices", "List the devices, and why a runtime is unavailable",
      [&] { return cli::list_devices(style); });
  add(&app, "doctor", "Try each part of the installation, and say how to get what is missing",
      [&] { return cli::doctor(style); });

  std::string device;
  add(&app, "bench", "Time typical kernels, beside what the device achieves at best", [&] {
    return cli::bench(style, device);
  })->add_option("--device", device, "cpu, cuda:0, vulkan:0, ... (default: the fastest)");

  CLI::App* cache = add_style(app.add_subcommand("cache", "The binaries and tuning results on disk"))
                        ->require_subcommand(1);
  std::uint64_t max_bytes = 256 << 20;
  add(cache, "show", "Say where it is, and how large", [&] { return cli::show_cache(style); });
  add(cache, "prune", "Remove the entries that were used longest ago",
      [&] {
        return cli::prune_cache(style,
                                static_cast<std::int64_t>(std::min<std::uint64_t>(max_bytes, INT64_MAX)));
      })
      ->add_option("--max-size", max_bytes, "What may stay, as in 100MB or 1GiB (default: 256MiB)")
      ->transform(CLI::AsSizeValue(true))
      ->transform([](const std::string& size) {
        // The conversion to an unsigned number would wrap it around.
        if (size.find('-') != std::string::npos) throw CLI::ValidationError("a size cannot be negative");
        return size;
      });
  add(cache, "clear", "Remove every entry", [&] { return cli::prune_cache(style, 0); });

  CLI::App* bundle =
      add_style(
          app.add_subcommand("bundle", "Files with which a program starts with no compiler and no tuning"))
          ->require_subcommand(1);
  std::string path;
  std::vector<std::string> words;
  bool appends = false;
  CLI::App* create =
      add(bundle, "create", "Run a workload, and keep what it uses: create FILE -- PROGRAM [ARGUMENT...]",
          [&] { return cli::create_bundle(style, path, words, appends); });
  create->add_flag("--append", appends, "Keep what the file holds already");
  create->add_option("file", path, "The bundle to write")->required();
  create->add_option("command", words, "The workload")->required();
  add(bundle, "show", "Check a bundle, and list what it holds", [&] { return cli::show_bundle(style, path); })
      ->add_option("file", path)
      ->required();
  CLI::App* merge = add(bundle, "merge", "Join bundles, such as those for several devices",
                        [&] { return cli::merge_bundles(style, path, words); });
  merge->add_option("file", path, "The bundle to write")->required();
  merge->add_option("sources", words, "The bundles to read")->required();

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : usage_error;
  }
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const int status = run(argc, argv);
    if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output.");
    return status;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "raddle: %s\n", error.what());
    return failure;
  }
}
