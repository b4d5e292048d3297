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

std::string library_file_at(const void* address) {
  Dl_info place = {};
  return dladdr(address, &place) != 0 ? place.dli_fname : "";
}

std::string rival_llvm_of(const SharedLibrary& library) {
  const std::string own = library_file_at(library.find("LLVMContextCreate"));
  const std::string owner_of_table =
      library_file_at(library.find("_ZZN4llvm10FoldingSetINS_13AttributeImplEE17getFoldingSetInfoEvE4Info"));
  return own.empty() || owner_of_table == own ? "" : owner_of_table;
}

}  // namespace raddle::runtime
