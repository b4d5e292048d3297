#include "io/stored_tensor.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <utility>

#include "raddle/creation.h"
#include "raddle/memory.h"
#include "raddle/stream.h"

namespace raddle::io {
namespace {

using Json = nlohmann::json;

/// Keeps a file mapped for one tensor, and takes that tensor's pages out of memory when it goes. Converting a
/// checkpoint tensor by tensor then never holds two copies of it.
class Pages {
 public:
  Pages(std::shared_ptr<const MappedFile> file, std::string_view bytes)
      : file_(std::move(file)), bytes_(bytes) {}
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { file_->release(bytes_); }

 private:
  std::shared_ptr<const MappedFile> file_;
  std::string_view bytes_;
};

}  // namespace

Tensor tensor_of(const std::shared_ptr<const MappedFile>& file, const StoredTensor& stored, Device device) {
  if (stored.bytes.empty()) return empty(stored.shape, stored.dtype, device);
  const auto pages = std::make_shared<Pages>(file, stored.bytes);
  char* const data = const_cast<char*>(stored.bytes.data());
  if (reinterpret_cast<std::uintptr_t>(data) % size_of(stored.dtype) != 0) {
    return asarray(data, stored.shape, stored.dtype, device);
  }
  Tensor tensor = borrow(data, stored.shape, stored.dtype, Device::cpu(),
                         {.constant = true, .read_only = true, .owner = pages})
                      .to_device(device);
  eval(tensor);
  return tensor;
}

void require_file_name(const std::string& path) {
  if (path.empty() || path.find('\0') != std::string::npos)
    refuse(quoted_name(path), "that is not a file's name");
}

void refuse_other_formats(const MappedFile& file) {
  constexpr std::string_view pickle =
      "a PyTorch pickle or another archive, which is never run. Convert it to safetensors.";
  constexpr auto signatures = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"version https://git-lfs", "a Git LFS pointer, not the data. Run `git lfs pull`."},
      {"<", "an HTML or XML page, as a failed download leaves. Download it again."},
      {"PK\x03\x04", pickle},
      {"\x80\x02", pickle},
      {"\x80\x03", pickle},
      {"\x80\x04", pickle},
      {"\x80\x05", pickle},
      {"GGUF", "a GGUF file. Open it with load_gguf."},
  });
  std::string_view start = file.bytes().substr(0, 256);
  start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n\xEF\xBB\xBF"), start.size()));
  for (const auto& [signature, description] : signatures) {
    if (start.starts_with(signature)) refuse(file.path(), "it is {}", description);
  }
}

std::string quoted_name(std::string_view name) {
  constexpr std::size_t longest = 200;
  return Json(name.substr(0, longest)).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace raddle::io
