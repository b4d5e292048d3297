#include "runtime/hip/hiprtc_library.h"

#include <charconv>
#include <filesystem>
#include <utility>

#include "core/fail.h"
#include "runtime/hip/rocm_library.h"

namespace raddle::runtime::hip {
namespace {

/// The comgr of the oldest release.
constexpr std::pair<std::size_t, std::size_t> oldest_comgr = {2, 8};

[[noreturn]] void refuse_as_old(const std::string& what) {
  fail<DeviceError>("{} is too old. Install ROCm {}.{} or later.", what, oldest_major, oldest_minor);
}

/// `hiprtcVersion` says 9.0 in every release, so the version is read from a name like libhiprtc.so.6.3.42134.
/// Empty if the file has none, as in a Python wheel.
std::string checked_release(const std::string& file) {
  std::error_code ignored;
  const std::string name = std::filesystem::canonical(file, ignored).filename();
  const std::size_t suffix = name.find(".so.");
  if (suffix == std::string::npos) return {};
  std::string release = name.substr(suffix + 4);
  const char* end = release.data() + release.size();
  std::pair version(0, oldest_minor);
  const char* dot = std::from_chars(release.data(), end, version.first).ptr;
  if (dot != end) std::from_chars(dot + 1, end, version.second);
  if (version < std::pair(oldest_major, oldest_minor)) refuse_as_old("hiprtc " + release);
  return release;
}

/// hiprtc opens comgr by its bare name, which finds this copy, and aborts if there is none.
SharedLibrary open_comgr(const std::string& hiprtc_file) {
  const std::string folder = folder_of(hiprtc_file);
  const std::optional<SharedLibrary> library =
      SharedLibrary::open({folder + "libamd_comgr.so.3", folder + "libamd_comgr.so.2",
                           folder + "libamd_comgr.so", "libamd_comgr.so.3", "libamd_comgr.so.2"});
  if (!library) fail<DeviceError>("libamd_comgr was not found beside {}. Install ROCm's comgr.", hiprtc_file);
  if (const std::string rival = rival_llvm_of(*library); !rival.empty()) {
    fail<DeviceError>(
        "{} cannot work in one process with {}. Use AMD's own build of ROCm, or open HIP first.",
        library->name(), rival);
  }
  return *library;
}

void ask_comgr(const SharedLibrary& library, Hiprtc& hiprtc) {
#define RADDLE_COMGR_BIND(member, symbol, signature) \
  std::add_pointer_t<signature> member = nullptr;    \
  library.bind(member, #symbol);
  RADDLE_COMGR_FUNCTIONS(RADDLE_COMGR_BIND)
#undef RADDLE_COMGR_BIND

  std::pair<std::size_t, std::size_t> version;
  get_version(&version.first, &version.second);
  const std::string name = text("comgr {}.{}", version.first, version.second);
  if (version < oldest_comgr) refuse_as_old("hiprtc's " + name);
  hiprtc.name += text(" ({})", name);
  hiprtc.comgr_file = library.name();

  std::size_t count = 0;
  if (get_target_count(&count) != ComgrStatus::success) fail<DeviceError>("{} lists no targets.", name);
  constexpr std::string_view triple = "amdgcn-amd-amdhsa--";
  for (std::size_t i = 0; i < count; ++i) {
    const char* target = nullptr;
    if (get_target_name(i, &target) == ComgrStatus::success && std::string_view(target).starts_with(triple)) {
      hiprtc.targets.emplace_back(target + triple.size());
    }
  }
}

}  // namespace

Hiprtc load_hiprtc(const std::string& first_folder) {
  const SharedLibrary library = open_rocm_library("libhiprtc", "RADDLE_HIPRTC_LIBRARY", first_folder);
  Hiprtc hiprtc;
#define RADDLE_RTC_BIND(member, cuda, hip, signature) library.bind(hiprtc.member, #hip);
  RADDLE_RTC_FUNCTIONS(RADDLE_RTC_BIND)
#undef RADDLE_RTC_BIND
  const std::string file = library_file_at(reinterpret_cast<void*>(hiprtc.compile_program));
  const std::string release = checked_release(file);
  hiprtc.runtime = "hip";
  hiprtc.name = release.empty() ? "hiprtc" : "hiprtc " + release;
  ask_comgr(open_comgr(file), hiprtc);
  return hiprtc;
}

}  // namespace raddle::runtime::hip
