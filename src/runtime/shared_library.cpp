#include "runtime/shared_library.h"

#include <dlfcn.h>

#include <filesystem>

#include "core/fail.h"
#include "core/settings.h"

namespace raddle::runtime {

std::optional<SharedLibrary> SharedLibrary::open(const std::vector<std::string>& candidates,
                                                 Resolution resolution) {
  const int mode = RTLD_LOCAL | (resolution == resolves_now ? RTLD_NOW : RTLD_LAZY);
  for (const std::string& name : candidates) {
    if (void* handle = dlopen(name.c_str(), mode)) return SharedLibrary(handle, name);
  }
  return std::nullopt;
}

std::optional<SharedLibrary> SharedLibrary::find_loaded(const std::vector<std::string>& candidates) {
  for (const std::string& name : candidates) {
    if (void* handle = dlopen(name.c_str(), RTLD_NOLOAD | RTLD_LAZY)) return SharedLibrary(handle, name);
  }
  return std::nullopt;
}

SharedLibrary SharedLibrary::program() { return {dlopen(nullptr, RTLD_LAZY), "the program"}; }

SharedLibrary SharedLibrary::open_file(const std::string& path) {
  if (path.find('\0') != std::string::npos) throw FileError("a path cannot hold a null character");
  // The loader would search for a bare name.
  std::error_code error;
  const std::string file = std::filesystem::canonical(path, error);
  if (error) throw FileError(error.message());
  if (!std::filesystem::is_regular_file(file, error)) throw FileError("it is not a file");
  if (void* handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) return {handle, file};
  std::string_view cause = dlerror();
  if (cause.starts_with(file + ": ")) cause.remove_prefix(file.size() + 2);
  throw FileError(std::string(cause));
}

void SharedLibrary::close() { dlclose(handle_); }

void* SharedLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

void* SharedLibrary::require(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) fail<DeviceError>("{} has no symbol {}. Install a newer version.", name_, symbol);
  return address;
}

std::vector<std::string> cuda_toolkit_folders() {
  std::vector<std::string> folders = {""};
  for (const std::string& root : {environment_variable("CUDA_HOME"), environment_variable("CUDA_PATH"),
                                  std::string("/usr/local/cuda"), environment_variable("CONDA_PREFIX")}) {
    if (root.empty()) continue;
    folders.push_back(root + "/lib64/");
    folders.push_back(root + "/lib/");
  }
  // Where pip puts NVIDIA's packages, if this is the Python module or the command beside it.
  const std::filesystem::path own = library_file_at(reinterpret_cast<const void*>(&cuda_toolkit_folders));
  if (own.is_absolute() && own.parent_path().filename() == "raddle") {
    for (const char* package : {"nvidia/cu13/lib/", "nvidia/cuda_nvrtc/lib/", "nvidia/nccl/lib/"})
      folders.push_back(own.parent_path().parent_path() / package);
  }
  return folders;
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
