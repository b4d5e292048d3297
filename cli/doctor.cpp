#include <raddle/kernel_source.h>
#include <raddle/raddle.h>

#include <filesystem>
#include <functional>

#include "output.h"

namespace raddle::cli {
namespace {

/// What is `missing` is optional. What is `broken` is there, or was asked for, and does not work.
struct Finding {
  std::string part;
  std::string status;
  std::string detail;
};

struct Trial {
  std::string part;
  const char* if_it_throws;
  std::function<std::string()> run;  ///< Gives the detail.
};

std::string try_device(Device device) {
  const Tensor x = reshape(arange(0, 6, 1, float32, device), {2, 3});
  if (sum(matmul(x, matrix_transpose(x)) + 1, 1).to_vector<float>() != std::vector<float>{21, 66})
    throw DeviceError("a small product gave a wrong result. Update its driver, and please report this.");
  const std::string reason = why_passed_over(device);
  return device.info().description + (reason.empty() ? "" : "; never the default, since " + reason);
}

std::string try_llvm() {
  std::string compiler = Device::cpu().info().compiler;
  if (compiler.starts_with("LLVM")) return compiler;
  throw DeviceError("the CPU runs on " + compiler +
                    ". For speed, install libLLVM 15 or later (Debian: libllvm19; conda-forge: libllvm21; "
                    "Homebrew: llvm), or set RADDLE_LLVM_LIBRARY to its path.");
}

std::string try_cache() {
  const CacheInfo info = cache_info();
  if (info.problem.empty()) return cache_dir();
  throw FileError("every run compiles anew, since " + info.problem +
                  " Set RADDLE_CACHE_DIR to a folder of your own.");
}

std::string try_glsl(Device device) {
  // A cached result would hide a compiler that has gone.
  const std::string folder = cache_dir();
  set_cache_dir("");
  const kernel::Source source("doctor", {.outputs = {"y"}, .glsl = {"y.at[0] = 1.0;"}});
  const Tensor result = source({}, {{{1}}}, {.device = device})[0];
  Stream::current(device).flush();
  set_cache_dir(folder);
  try {
    result.item<float>();
  } catch (const KernelError& error) {
    const std::string message = error.what();
    throw DeviceError(message.substr(message.find("vulkan: ") + std::string_view("vulkan: ").size()));
  }
  return "hand-written GLSL compiles";
}

#if RADDLE_HAS_ALL_FAMILIES
std::string try_lapack() {
  linalg::det(eye(2, 2, 0, float32, Device::cpu())).item<float>();
  return "decompositions run on the CPU";
}

std::string try_audio() {
  using namespace std::string_view_literals;
  constexpr std::string_view two_samples =
      "RIFF\x28\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0\x40\x1f\0\0\x80\x3e\0\0\2\0\x10\0data\4\0\0\0\0\0\0\0"sv;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
  if (!file || std::fwrite(two_samples.data(), two_samples.size(), 1, file.get()) != 1 ||
      std::fseek(file.get(), 0, SEEK_SET) != 0)
    throw FileError("there is no room for a temporary file to try them on.");
  const std::string path = "/dev/fd/" + std::to_string(fileno(file.get()));
  try {
    audio::load(path, {.rate = 16000, .device = Device::cpu()});
  } catch (const Error& error) {
    // The reader never made that file, so its name would only puzzle.
    const std::string message = error.what();
    const std::size_t name = message.find(path + ": ");
    throw FileError(name == std::string::npos ? message : message.substr(name + path.size() + 2));
  }
  return "libsndfile and soxr read audio files";
}
#endif

std::vector<Trial> list_trials() {
  std::vector<Trial> trials = {{"default device", "broken", [] { return default_device().name(); }}};
  std::optional<Device> vulkan;
  for (const Device device : devices()) {
    trials.push_back({device.name(), "broken", [device] { return try_device(device); }});
    if (device.runtime_name() == "vulkan" && !vulkan) vulkan = device;
  }
  for (const RuntimeStatus& runtime : runtimes()) {
    if (!runtime.available)
      trials.push_back({runtime.name, "missing",
                        [reason = runtime.reason]() -> std::string { throw DeviceError(reason); }});
  }
  trials.push_back({"LLVM", "missing", try_llvm});
  trials.push_back({"cache", "missing", try_cache});
  if (vulkan) trials.push_back({"shaderc", "missing", [device = *vulkan] { return try_glsl(device); }});
#if RADDLE_HAS_ALL_FAMILIES
  trials.push_back({"LAPACK", "missing", try_lapack});
  trials.push_back({"audio", "missing", try_audio});
#endif
  return trials;
}

std::vector<Finding> examine(Style style) {
  std::vector<Trial> trials;
  try {
    trials = list_trials();
  } catch (const Error& error) {
    return {{"settings", "broken", error.what()}};
  }
  const Progress progress(style);
  std::vector<Finding> findings;
  for (const Trial& trial : trials) {
    // It takes a moment, so a log has no use for these lines.
    if (isatty(STDERR_FILENO) != 0) progress.show(findings.size(), trials.size(), "trying " + trial.part);
    try {
      findings.push_back({trial.part, "ok", trial.run()});
    } catch (const Error& error) {
      findings.push_back({trial.part, trial.if_it_throws, error.what()});
    }
  }
  return findings;
}

}  // namespace

int doctor(Style style) {
  Json checks = Json::array();
  bool is_healthy = true;
  for (const auto& [part, status, detail] : examine(style)) {
    is_healthy &= status != "broken";
    checks.push_back({{"part", part}, {"status", status}, {"detail", detail}});
    if (!style.json) std::printf("%-8s %-15s %s\n", status.c_str(), part.c_str(), detail.c_str());
  }
  if (style.json) {
    print({{"version", version()}, {"healthy", is_healthy}, {"checks", checks}});
  } else {
    std::printf("\nRaddle %s %s\n", version(),
                is_healthy ? "works. What is missing is optional." : "has a broken part.");
  }
  return is_healthy ? 0 : 1;
}

}  // namespace raddle::cli
