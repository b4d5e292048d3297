#include "runtime/webgpu/api.h"

#include "core/fail.h"
#include "core/settings.h"
#include "runtime/shared_library.h"

namespace raddle::runtime::webgpu {
namespace {

/// webgpu.h has no stable ABI yet.
constexpr std::uint32_t known_major = 27;

#ifdef __APPLE__
constexpr const char* library_name = "libwgpu_native.dylib";
#else
constexpr const char* library_name = "libwgpu_native.so";
#endif

struct Loaded : Api {
#define RADDLE_WEBGPU_MEMBERS(object)   \
  void (*add_##object)(object##Handle); \
  void (*release_##object)(object##Handle);
  RADDLE_WEBGPU_OBJECTS(RADDLE_WEBGPU_MEMBERS)
#undef RADDLE_WEBGPU_MEMBERS
};

SharedLibrary open_library() {
  if (const std::string chosen = environment_variable("RADDLE_WEBGPU_LIBRARY"); !chosen.empty()) {
    if (std::optional<SharedLibrary> library = SharedLibrary::open({chosen})) return std::move(*library);
    fail<DeviceError>("RADDLE_WEBGPU_LIBRARY is {}, which could not be loaded.", chosen);
  }
  std::vector<std::string> candidates = {library_name};
  if (const std::string conda = environment_variable("CONDA_PREFIX"); !conda.empty())
    candidates.push_back(text("{}/lib/{}", conda, library_name));
  if (std::optional<SharedLibrary> library = SharedLibrary::open(candidates)) return std::move(*library);
  fail<DeviceError>(
      "{} was not found. Install wgpu-native {} from conda-forge, or set RADDLE_WEBGPU_LIBRARY.",
      library_name, known_major);
}

Loaded load() {
  const SharedLibrary& library = webgpu::library();
  std::uint32_t (*get_version)() = nullptr;
  if (library.find("wgpuGetVersion") != nullptr) library.bind(get_version, "wgpuGetVersion");
  if (get_version == nullptr) fail<DeviceError>("{} is not wgpu-native.", library.name());
  Loaded loaded = {};
  loaded.version = get_version();
  if (loaded.version >> 24 != known_major) {
    fail<DeviceError>("{} is wgpu-native {}, whose interface differs from that of {}. Install that version.",
                      library.name(), loaded.version >> 24, known_major);
  }
#define RADDLE_WEBGPU_BIND(member, symbol, signature) library.bind(loaded.member, #symbol);
  RADDLE_WEBGPU_FUNCTIONS(RADDLE_WEBGPU_BIND)
#undef RADDLE_WEBGPU_BIND
#define RADDLE_WEBGPU_BIND(object)                            \
  library.bind(loaded.add_##object, "wgpu" #object "AddRef"); \
  library.bind(loaded.release_##object, "wgpu" #object "Release");
  RADDLE_WEBGPU_OBJECTS(RADDLE_WEBGPU_BIND)
#undef RADDLE_WEBGPU_BIND
  return loaded;
}

const Loaded& loaded() {
  static const Loaded instance = load();
  return instance;
}

}  // namespace

const SharedLibrary& library() {
  static const auto* instance = new SharedLibrary(open_library());
  return *instance;
}

const Api& api() { return loaded(); }

#define RADDLE_WEBGPU_COUNTING(object)                                         \
  void add_reference(object##Handle handle) { loaded().add_##object(handle); } \
  void release(object##Handle handle) { loaded().release_##object(handle); }
RADDLE_WEBGPU_OBJECTS(RADDLE_WEBGPU_COUNTING)
#undef RADDLE_WEBGPU_COUNTING

}  // namespace raddle::runtime::webgpu
