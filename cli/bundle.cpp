#include <raddle/bundle.h>
#include <raddle/error.h>
#include <raddle/settings.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "output.h"

extern char** environ;  // macOS has it in no header.

namespace raddle::cli {
namespace {

namespace fs = std::filesystem;

int describe(Style style, const std::string& path, const BundleInfo& info) {
  Json parts = Json::array();
  if (!style.json)
    std::printf("%s: format %d%s\n", path.c_str(), info.format_version, info.parts.empty() ? ", empty" : "");
  for (const BundlePart& part : info.parts) {
    parts.push_back({{"release", part.release},
                     {"target", part.target},
                     {"binaries", part.binaries},
                     {"tuning_results", part.tuning_results},
                     {"bytes", part.bytes}});
    if (style.json) continue;
    // A file's words must not steer the terminal.
    const auto quoted = [](const std::string& words) {
      return Json(words).dump(-1, ' ', true, Json::error_handler_t::replace);
    };
    std::printf("  %s: %jd binaries, %jd tuning results, %.2f MiB\n", quoted(part.target).c_str(),
                std::intmax_t{part.binaries}, std::intmax_t{part.tuning_results}, mebibytes(part.bytes));
    if (part.release != version())
      std::printf("    from release %s, so this one passes it over\n", quoted(part.release).c_str());
  }
  if (style.json) print({{"path", path}, {"format_version", info.format_version}, {"parts", parts}});
  return 0;
}

/// Beside the bundle, so that a place that cannot be written is found out before the workload runs.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::string& beside) : path(fs::absolute(beside).string() + ".XXXXXX") {
    if (mkdtemp(path.data()) == nullptr)
      throw FileError("cannot write " + beside + ": " + std::strerror(errno) + ".");
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  std::string path;
};

/// Throws unless it succeeds. No shell sees the words.
void run_workload(std::vector<std::string> command, bool keeps_output_clean) {
  std::vector<char*> arguments(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (keeps_output_clean) posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Error("cannot run " + command[0] + ": " + std::strerror(error) + ".");
  // Ctrl-C reaches the workload too, and this process still has to clean up after it.
  std::signal(SIGINT, SIG_IGN);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  std::signal(SIGINT, SIG_DFL);
  if (status == 0) return;
  const std::string how = WIFEXITED(status) ? " exited with " + std::to_string(WEXITSTATUS(status))
                                            : " was ended by signal " + std::to_string(WTERMSIG(status));
  throw Error(command[0] + how + ", so no bundle was written.");
}

}  // namespace

int create_bundle(Style style, const std::string& path, const std::vector<std::string>& command,
                  bool appends) {
  std::vector<std::string> sources;
  // Whatever else is there was named by mistake, and is not to be replaced.
  if (fs::exists(path)) inspect_bundle(path);
  if (fs::exists(path) && appends) sources.push_back(path);
  const ScratchFolder scratch(path);
  const std::string recorded = sources.emplace_back(scratch.path + "/recorded");
  setenv("RADDLE_SAVE_BUNDLE", recorded.c_str(), 1);
  if (!style.quiet)
    std::fprintf(stderr, "raddle: running %s, and noting the kernels that it uses\n", command[0].c_str());
  run_workload(command, style.json);
  if (!fs::exists(recorded))
    throw Error(command[0] + " used no device of Raddle's, or did not end by a normal exit.");
  return describe(style, path, raddle::merge_bundles(sources, path));
}

int show_bundle(Style style, const std::string& path) { return describe(style, path, inspect_bundle(path)); }

int merge_bundles(Style style, const std::string& path, const std::vector<std::string>& sources) {
  if (fs::exists(path)) inspect_bundle(path);
  return describe(style, path, raddle::merge_bundles(sources, path));
}

}  // namespace raddle::cli
