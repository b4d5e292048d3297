#include "kernels/backends/tensor_library.h"

#include <algorithm>

#include "core/fail.h"

namespace raddle::kernels::vendor {

TensorLibrary::TensorLibrary(const Make& given, const std::string& file) : make(given) {
  runtime::SharedLibrary library = runtime::SharedLibrary::open_file(file);
  path = library.name();
  try {
    bind(library);
  } catch (const FileError&) {
    library.close();
    throw;
  }
}

void TensorLibrary::bind(const runtime::SharedLibrary& library) {
  constexpr std::size_t known_major = 2;
  const auto require = [&](const std::string& symbol) {
    void* address = library.find(symbol.c_str());
    if (address == nullptr) {
      fail<FileError>("it has no symbol {}, so it is not {} {} with its C interface", symbol, make.title,
                      known_major);
    }
    return address;
  };
  const std::size_t base = make.version_base;
  const std::size_t number =
      reinterpret_cast<std::size_t (*)()>(require(text("{}GetVersion", make.prefix)))();
  version = text("{}.{}.{}", number / base / base, number / base % base, number % base);
  if (number / base / base != known_major)
    fail<FileError>("it is {} {}, and Raddle needs version {}", make.title, version, known_major);
// NOLINTBEGIN(bugprone-macro-parentheses): `signature` is a type.
#define RADDLE_TENSOR_BIND(name, signature) \
  api.name = reinterpret_cast<PointerTo<signature>>(require(text("{}" #name, make.prefix)));
  RADDLE_TENSOR_FUNCTIONS(RADDLE_TENSOR_BIND)
#undef RADDLE_TENSOR_BIND
  // NOLINTEND(bugprone-macro-parentheses)
  if (!make.exports_computes) return;
  exported_computes_ = {*static_cast<const Compute*>(require("CUTENSOR_COMPUTE_DESC_32F")),
                        *static_cast<const Compute*>(require("CUTENSOR_COMPUTE_DESC_64F"))};
}

std::optional<Task> TensorLibrary::accept(const Problem& problem) const {
  constexpr std::size_t most_limited_modes = 6;
  std::optional<Task> task = task_of(problem);
  if (!task || !make.is_limited) return task;
  const std::size_t modes =
      std::max({task->a.labels.size(), task->b.labels.size(), task->result.labels.size()});
  const bool is_alone_and_complex = task->kind != Task::Kind::contraction && is_complex(task->dtype);
  if (task->has_batch || modes > most_limited_modes || is_alone_and_complex) return {};
  return task;
}

std::unique_ptr<Variant> TensorLibrary::offer(const Problem& problem) const {
  return accept(problem) ? library_variant(*this) : nullptr;
}

Object TensorLibrary::handle_for(const runtime::Backend& backend) const {
  const std::lock_guard lock(mutex_);
  Object& handle = handles_[backend.id()];
  if (handle == nullptr && api.Create(&handle) != 0) handle = nullptr;
  return handle;
}

Compute TensorLibrary::compute_for(DType dtype) const {
  const bool is_double = real_dtype_of(dtype) == float64;
  if (make.exports_computes) return exported_computes_[is_double ? 1 : 0];
  return is_complex(dtype) ? (is_double ? hip_c64f : hip_c32f) : (is_double ? hip_64f : hip_32f);
}

}  // namespace raddle::kernels::vendor
