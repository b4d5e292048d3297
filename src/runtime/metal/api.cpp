#include "runtime/metal/api.h"

#include <mutex>

#include "core/fail.h"
#include "core/settings.h"
#include "runtime/shared_library.h"

namespace raddle::runtime::metal {
namespace {

constinit Api loaded;

/// A framework's handle also finds the symbols of what it links to: libobjc and IOKit.
SharedLibrary open_framework() {
  const std::string chosen = environment_variable("RADDLE_METAL_LIBRARY");
#ifndef __APPLE__
  if (chosen.empty()) fail<DeviceError>("Metal exists only on macOS. Use vulkan or webgpu on this system.");
#endif
  const std::string path = chosen.empty() ? "/System/Library/Frameworks/Metal.framework/Metal" : chosen;
  const std::optional<SharedLibrary> library = SharedLibrary::open({path});
  if (!library) {
    fail<DeviceError>("{} could not be opened. {}", path,
                      chosen.empty() ? "Update macOS." : "Correct or unset RADDLE_METAL_LIBRARY.");
  }
  return *library;
}

int read_gpu_cores(const SharedLibrary& library) {
  using Port = std::uint32_t;
  Id (*matching)(const char*) = nullptr;
  Port (*find_service)(Port, Id) = nullptr;
  Id (*copy_property)(Port, Id, const void*, std::uint32_t) = nullptr;
  int (*release_service)(Port) = nullptr;
  try {
    library.bind(matching, "IOServiceMatching");
    library.bind(find_service, "IOServiceGetMatchingService");
    library.bind(copy_property, "IORegistryEntryCreateCFProperty");
    library.bind(release_service, "IOObjectRelease");
  } catch (const DeviceError&) {
    return 0;
  }
  const Pool pool;
  // The search takes over the dictionary. Core Foundation's strings and numbers are Foundation's too.
  const Port service = find_service(0, matching("AGXAccelerator"));
  if (service == 0) return 0;
  const Owned cores(copy_property(service, make_string("gpu-core-count"), nullptr, 0));
  release_service(service);
  return cores && loaded.responds_to(cores.get(), loaded.int_value.selector) ? loaded.int_value(cores.get())
                                                                             : 0;
}

void bind_all(const SharedLibrary& library) {
  void (*send)() = nullptr;
  Selector (*register_selector)(const char*) = nullptr;
  library.bind(send, "objc_msgSend");
  library.bind(register_selector, "sel_registerName");
  library.bind(loaded.find_class, "objc_getClass");
  library.bind(loaded.retain, "objc_retain");
  library.bind(loaded.release, "objc_release");
  library.bind(loaded.push_pool, "objc_autoreleasePoolPush");
  library.bind(loaded.pop_pool, "objc_autoreleasePoolPop");
  library.bind(loaded.copy_all_devices, "MTLCopyAllDevices");
#define RADDLE_METAL_BIND(name, selector, ...) loaded.name = {send, register_selector(selector)};
  RADDLE_METAL_MESSAGES(RADDLE_METAL_BIND)
#undef RADDLE_METAL_BIND
  loaded.gpu_cores = read_gpu_cores(library);
}

}  // namespace

void load_api() {
  static constinit std::mutex mutex;
  static constinit bool is_bound = false;
  const SharedLibrary library = open_framework();
  const std::lock_guard lock(mutex);
  if (!is_bound) bind_all(library);
  is_bound = true;
}

const Api& api() { return loaded; }

Id make_string(const char* utf8) { return loaded.string_with(loaded.find_class("NSString"), utf8); }

std::string string_of(Id string) {
  const char* utf8 = loaded.utf8(string);
  return utf8 != nullptr ? utf8 : "";
}

std::string describe_error(Id error) {
  return error != nullptr ? string_of(loaded.description(error)) : "Metal gave no reason";
}

}  // namespace raddle::runtime::metal
