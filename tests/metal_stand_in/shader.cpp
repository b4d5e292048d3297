#include "metal_stand_in/shader.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "metal_stand_in/objects.h"

namespace metal_stand_in {
namespace {

namespace fs = std::filesystem;

constexpr const char* language_flags =
    "-x clcpp -cl-std=clc++ -cl-no-stdinc -Xclang -cl-ext=-all,+cl_khr_fp16 -nostdinc -Werror "
    "-Wpre-c++17-compat -Wlong-long -Wno-unknown-attributes -Wno-tautological-compare -ferror-limit=3";
// Inlining would take longer than the kernels run.
constexpr const char* code_flags = "-O0 -Dalways_inline=nothrow -mf16c -fPIC -shared -nostdlib";

std::string read_file(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path).rdbuf();
  return bytes.str();
}

/// The text after `opening`, up to `closing`.
std::string between(const std::string& text, const std::string& opening, const std::string& closing) {
  const std::size_t found = text.find(opening);
  if (found == std::string::npos) throw std::runtime_error("expected '" + opening + "'");
  const std::size_t start = found + opening.size();
  return text.substr(start, text.find(closing, start) - start);
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::istringstream stream(text);
  std::vector<std::string> parts;
  for (std::string part; std::getline(stream >> std::ws, part, separator);) parts.push_back(part);
  return parts;
}

/// What Metal would pass for a parameter, by its attribute.
std::string argument_for(const std::string& parameter) {
  const std::string attribute = between(parameter, "[[", "]]");
  const std::string type = parameter.substr(0, parameter.find_first_of("&*"));
  if (attribute == "buffer(0)") return "*(" + type + "*)buffer";
  if (attribute == "threadgroup(0)") return "(" + type + "*)memory";
  if (attribute == "threadgroup_position_in_grid") return "group";
  if (attribute == "thread_position_in_threadgroup") return "position";
  throw std::runtime_error("unknown attribute " + attribute);
}

std::vector<bool> find_pointers(const std::string& fields) {
  std::vector<bool> is_pointer;
  for (const std::string& field : split(fields, ';')) {
    require(field.starts_with("device ") || field.starts_with("u64 "), "only 64-bit fields are modelled",
            field);
    const int count = field.ends_with(']') ? std::stoi(between(field, "[", "]")) : 1;
    is_pointer.insert(is_pointer.end(), count, field.starts_with("device "));
  }
  return is_pointer;
}

bool run_clang(std::vector<std::string> words, const std::string& log) {
  words.insert(words.begin(), {RADDLE_CLANG, "-isystem", RADDLE_STAND_IN_SOURCES});
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t child = 0;
  int status = -1;
  if (posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ) == 0) {
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
  }
  posix_spawn_file_actions_destroy(&actions);
  return status == 0;
}

/// The result stays in the build folder, since Clang is far slower than anything else here.
fs::path compile(const std::string& source, const std::string& flags) {
  static const std::string library = read_file(fs::path(RADDLE_STAND_IN_SOURCES) / "metal_stdlib");
  fs::create_directories(RADDLE_STAND_IN_KERNELS);
  fs::path result = fs::path(RADDLE_STAND_IN_KERNELS) /
                    std::to_string(std::hash<std::string>()(RADDLE_CLANG + flags + library + source));
  if (fs::exists(result)) return result;
  const std::string draft = result.string() + "-" + std::to_string(getpid());
  std::ofstream(draft + ".metal") << source;
  std::ofstream(draft).close();
  std::vector<std::string> words = split(flags, ' ');
  words.insert(words.end(), {draft + ".metal", "-o", draft});
  const bool succeeded = run_clang(words, draft + ".log");
  const std::string log = read_file(draft + ".log");
  if (succeeded) fs::rename(draft, result);
  for (const char* ending : {"", ".metal", ".log"}) fs::remove(draft + ending);
  if (!succeeded) throw std::runtime_error(log);
  return result;
}

Entry* load(const fs::path& path) {
  // Kernels call back into this library, which was opened with local symbols.
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&load), &self);
  dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
  void* handle = dlopen(path.c_str(), RTLD_NOW);
  if (handle == nullptr) throw std::runtime_error(dlerror());
  return reinterpret_cast<Entry*>(dlsym(handle, "stand_in_entry"));
}

}  // namespace

Shader::Shader(const std::string& source)
    : name(between(source, "kernel void ", "(")),
      digest(std::to_string(std::hash<std::string>()(source))),
      max_threads(std::stoi(between(source, "[[max_total_threads_per_threadgroup(", ")"))) {
  const std::string parameters = between(source, "kernel void " + name + "(", ") {");
  has_threadgroup_memory = parameters.find("[[threadgroup(0)]]") != std::string::npos;
  is_pointer = find_pointers(between(source, "struct " + between(parameters, "constant ", "&") + " {", "}"));
  std::string arguments;
  for (const std::string& parameter : split(parameters, ','))
    arguments += (arguments.empty() ? "" : ", ") + argument_for(parameter);
  const std::string whole =
      source +
      "\nextern \"C\" void stand_in_entry(constant void* buffer, threadgroup void* memory, "
      "uint group, uint position) { " +
      name + "(" + arguments + "); }\n";
  const bool runs = !settings().only_checks;
  const fs::path compiled =
      compile(whole, language_flags + std::string(" ") + (runs ? code_flags : "-fsyntax-only"));
  if (runs) entry = load(compiled);
}

}  // namespace metal_stand_in
