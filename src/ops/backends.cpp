#include "raddle/backends.h"

#include "core/fail.h"
#include "kernels/backends/tensor_library.h"
#include "raddle/settings.h"

namespace raddle::backends {
namespace {

using kernels::vendor::Make;
using kernels::vendor::TensorLibrary;

Backend describe(const TensorLibrary& library) {
  return {std::string(library.make.prefix), library.version, library.path};
}

std::optional<Backend> loaded(const Make& make) {
  const auto* library = dynamic_cast<const TensorLibrary*>(kernels::enlisted_for(make.runtime));
  return library != nullptr ? std::optional(describe(*library)) : std::nullopt;
}

Backend load(const Make& make, const std::string& path) {
  std::unique_ptr<TensorLibrary> library;
  try {
    library = std::make_unique<TensorLibrary>(make, path);
  } catch (const FileError& error) {
    fail<FileError>("load_{}: {}: {}.", make.prefix, path.c_str(), error.what());
  }
  Backend backend = describe(*library);
  // Variants refer to it for as long as their streams live.
  if (const std::optional<Backend> before = loaded(make); !before || before->path != backend.path)
    kernels::enlist(*library.release());
  return backend;
}

}  // namespace

Backend cpu() { return {"raddle", version(), ""}; }
std::optional<Backend> cuda() { return loaded(kernels::vendor::cutensor); }
std::optional<Backend> rocm() { return loaded(kernels::vendor::hiptensor); }

Backend load_cutensor(const std::string& path) { return load(kernels::vendor::cutensor, path); }
Backend load_hiptensor(const std::string& path) { return load(kernels::vendor::hiptensor, path); }

}  // namespace raddle::backends
