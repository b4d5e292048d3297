#include "runtime/cpu/llvm_api.h"

#include <mutex>

#include "core/fail.h"
#include "core/settings.h"
#include "runtime/shared_library.h"

namespace raddle::runtime::llvm {
namespace {

constexpr int oldest_version = 15;
// Two conda builds of LLVM in one process share their GNU unique symbols and corrupt each other. Taking the
// newest gives the one that lavapipe loads.
constexpr int newest_version = 23;

#ifdef __x86_64__
constexpr std::string_view architecture = "X86";
#else
constexpr std::string_view architecture = "AArch64";
#endif

/// Empty for a library that is too old, or is not LLVM.
std::string version_of(const SharedLibrary& library) {
  using GetVersion = void(unsigned*, unsigned*, unsigned*);
  if (auto* get_version = reinterpret_cast<GetVersion*>(library.find("LLVMGetVersion"))) {
    unsigned major = 0;
    unsigned minor = 0;
    unsigned patch = 0;
    get_version(&major, &minor, &patch);
    return text("{}.{}.{}", major, minor, patch);
  }
  // LLVMGetVersion came with 16, and this function with 15.
  return library.find("LLVMContextSetOpaquePointers") != nullptr ? "15" : "";
}

SharedLibrary open_library(const std::vector<std::string>& candidates) {
  std::string refusal;
  for (const std::string& name : candidates) {
    const std::optional<SharedLibrary> library = SharedLibrary::open({name});
    if (!library) continue;
    if (const std::string rival = rival_llvm_of(*library); !rival.empty()) {
      refusal = text("{} cannot work in one process with {}", name, rival);
    } else if (version_of(*library).empty()) {
      refusal = text("{} is not LLVM {} or later", name, oldest_version);
    } else {
      return *library;
    }
  }
  if (!refusal.empty()) throw DeviceError(refusal);
  if (candidates.size() == 1) fail<DeviceError>("{} could not be opened", candidates.front());
  fail<DeviceError>("no libLLVM {} or later was found", oldest_version);
}

}  // namespace

Api::Api(const std::vector<std::string>& candidates) {
  const SharedLibrary opened = open_library(candidates);
  library = opened.name();
  version = version_of(opened);
#define RADDLE_LLVM_BIND(name, ...) opened.bind(name, "LLVM" #name);
  RADDLE_LLVM_FUNCTIONS(RADDLE_LLVM_BIND)
#undef RADDLE_LLVM_BIND

  static std::mutex registry_mutex;
  const std::lock_guard lock(registry_mutex);
  for (const std::string_view part : {"TargetInfo", "Target", "TargetMC", "AsmPrinter"}) {
    void (*initialize)() = nullptr;
    opened.bind(initialize, text("LLVMInitialize{}{}", architecture, part).c_str());
    initialize();
  }
}

std::string Api::take(char* message) const {
  std::string copy = message != nullptr ? message : "";
  DisposeMessage(message);
  return copy;
}

std::string Api::take(Failure* failure) const {
  if (failure == nullptr) return {};
  char* message = GetErrorMessage(failure);
  std::string copy = message;
  DisposeErrorMessage(message);
  return copy;
}

std::vector<std::string> library_candidates() {
  if (std::string chosen = environment_variable("RADDLE_LLVM_LIBRARY"); !chosen.empty()) return {chosen};
  // The loader does not search a conda environment on behalf of a program from elsewhere. It comes last: two
  // of its LLVMs in one process, such as ours and a GPU driver's, share their GNU unique symbols and both
  // break.
  std::vector<std::string> folders = {""};
  if (const std::string conda = environment_variable("CONDA_PREFIX"); !conda.empty()) {
    folders.push_back(conda + "/lib/");
  }
#ifdef __APPLE__
  const std::initializer_list<std::string_view> names = {"libLLVM.{}.1.dylib", "libLLVM-{}.dylib"};
#else
  const std::initializer_list<std::string_view> names = {"libLLVM.so.{}.1", "libLLVM-{}.so.1",
                                                         "libLLVM-{}.so"};
#endif
  std::vector<std::string> candidates;
  for (const std::string& folder : folders) {
    for (int version = newest_version; version >= oldest_version; --version) {
      for (const std::string_view name : names) candidates.push_back(folder + text(name, version));
    }
  }
#ifdef __APPLE__
  for (int version = newest_version; version >= oldest_version; --version) {
    for (const std::string_view homebrew : {"/opt/homebrew", "/usr/local"}) {
      candidates.push_back(text("{}/opt/llvm@{}/lib/libLLVM.dylib", homebrew, version));
    }
  }
#endif
  return candidates;
}

}  // namespace raddle::runtime::llvm
