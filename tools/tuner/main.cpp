// Times every variant of a sweep of problems on a CUDA device, and writes the device's tuned table.

#include <CLI/CLI.hpp>
#include <cctype>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "core/fail.h"
#include "precompile.h"
#include "raddle/settings.h"
#include "tune/choice.h"
#include "tune/table.h"
#include "tune/trials.h"

namespace raddle::tuner {
namespace {

using tune::Table;

constexpr std::string_view heading =
    R"(# Written by ./run tune. An entry has a problem's sizes, and then its variants from the fastest on.
# The sizes of a matmul: batch, m, n, k, and the effort of its fused steps, from 1 to 4.
# Of a map or a reduction: rows, their length, the arrays moved, and that effort.
# Of a routine: the result's batch, rows and columns, and the sizes in its key. The rest of that is "options".
)";

struct Measured {
  tune::Signature signature;
  std::vector<std::string> candidates;
};

class Survey {
 public:
  explicit Survey(Device device) : device_(device), table_(device.info()) {}

  /// Returns whether the case ran, and all of its variants were right.
  bool run(const Case& next) {
    failures_.clear();
    const tune::ChooserScope scope([this](const kernels::Problem& problem, kernels::Variants variants,
                                          bool is_tuned, kernels::Launcher& launcher) {
      if (is_tuned) measure(problem, variants, launcher);
      return tune::first_that_builds(problem, std::move(variants), launcher.backend());
    });
    try {
      next.run(device_);
    } catch (const Error& error) {
      failures_.emplace_back(error.what());
    }
    for (const std::string& failure : failures_) std::cerr << next.name << ": " << failure << '\n';
    return failures_.empty();
  }

  const Table& table() const { return table_; }

  /// Says how well the table would serve sizes that it lacks, by leaving each entry out in turn.
  std::string appraisal() const {
    double by_heuristic = 0;
    double by_neighbour = 0;
    int answered = 0;
    for (const auto& [signature, candidates] : measured_) {
      const Table::Entry* entry = table_.find(signature);
      const std::optional<std::size_t> choice = table_.choose(signature, candidates, entry);
      if (!choice) continue;
      const auto loss = [&, &names = candidates](std::size_t position) {
        return std::log1p(entry->timing_of(names[position])->percent_slower.value_or(100) / 100.0);
      };
      by_heuristic += loss(0);
      by_neighbour += loss(*choice);
      ++answered;
    }
    const auto percent = [&](double sum) { return 100 * std::expm1(sum / std::max(answered, 1)); };
    return text(
        "{} entries, of which {} have a neighbour. Its choice is {:.1f}% slower than the best in the "
        "geometric "
        "mean, and the heuristic's {:.1f}%.",
        measured_.size(), answered, percent(by_neighbour), percent(by_heuristic));
  }

 private:
  void measure(const kernels::Problem& problem, const kernels::Variants& variants,
               kernels::Launcher& launcher) {
    Measured next{tune::signature_of(problem, launcher.backend().capabilities()), tune::names_of(variants)};
    if (table_.find(next.signature) != nullptr) return;
    const std::vector<double> seconds = tune::time_from_memory(problem, variants, launcher);
    for (std::size_t i = 0; i < seconds.size(); ++i) {
      if (!std::isfinite(seconds[i]))
        failures_.push_back(text("'{}' is wrong, or does not build", next.candidates[i]));
    }
    table_.add(next.signature, next.candidates, seconds);
    measured_.push_back(std::move(next));
  }

  Device device_;
  Table table_;
  std::vector<Measured> measured_;
  std::vector<std::string> failures_;
};

std::string file_name_for(const DeviceInfo& info) {
  std::string name;
  for (const unsigned char letter : info.description)
    name += std::isalnum(letter) != 0 ? static_cast<char>(std::tolower(letter)) : '_';
  return name + ".txt";
}

int make_table(const std::filesystem::path& folder, const std::string& device_name, int jobs) {
  if (cache_dir().empty()) fail<ValueError>("the compiling processes need a cache. Set RADDLE_CACHE_DIR.");
  const auto start = std::chrono::steady_clock::now();
  const auto say = [&](const std::string& news) {
    const std::chrono::duration<double> passed = std::chrono::steady_clock::now() - start;
    std::cerr << text("{:5.1f} s  {}\n", passed.count(), news);
  };
  set_fusion(true);
  set_autotune(true);
  const std::vector<Case> cases = sweep();
  say(text("compiling {} cases in {} processes", cases.size(), jobs));
  precompile(cases, device_name, jobs);

  const Device device(device_name);
  Survey survey(device);
  int failures = 0;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    if (i % 100 == 0) say(text("timing case {}: {}", i + 1, cases[i].name));
    failures += survey.run(cases[i]) ? 0 : 1;
  }
  const std::filesystem::path path = folder / file_name_for(device.info());
  std::ofstream file(path);
  file << heading << survey.table().to_text();
  file.close();
  if (!file) fail<ValueError>("cannot write {}.", path.string());
  say(text("wrote {}: {}", path.string(), survey.appraisal()));
  if (failures > 0) say(text("{} cases had failures", failures));
  return failures > 0 ? 1 : 0;
}

}  // namespace
}  // namespace raddle::tuner

int main(int count, char** arguments) try {
  CLI::App app("Times every variant of a sweep of problems, and writes the device's tuned table.");
  std::string folder;
  std::string device = "cuda:0";
  int jobs = raddle::threads();
  const CLI::Validator is_cuda(
      [](const std::string& name) { return name.starts_with("cuda") ? "" : "tables are for CUDA devices"; },
      "");
  app.add_option("folder", folder, "Where the table goes")->required()->check(CLI::ExistingDirectory);
  app.add_option("--device", device, "The card, which must be idle")->capture_default_str()->check(is_cuda);
  app.add_option("--jobs", jobs, "Processes that compile")->capture_default_str()->check(CLI::Range(0, 1024));
  CLI11_PARSE(app, count, arguments);
  return raddle::tuner::make_table(folder, device, jobs);
} catch (const std::exception& error) {
  std::cerr << "tune: " << error.what() << '\n';
  return 2;
}
