#include "runtime/shared_library.h"

#include <dlfcn.h>

#include "core/fail.h"

namespace raddle::runtime {

std::optional<SharedLibrary> SharedLibrary::open(const std::vector<std::string>& candidates) {
  for (const std::string& name : candidates) {
    if (void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL)) return SharedLibrary(handle, name);
  }
  return std::nullopt;
}

void* SharedLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

void* SharedLibrary::require(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) fail<DeviceError>("{} has no symbol {}. Install a newer version.", name_, symbol);
  return address;
}

}  // namespace raddle::runtime
