#include "io/stored_tensor.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <utility>

#include "raddle/creation.h"
#include "raddle/manipulation.h"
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

/// In the order of the bytes, whatever the order of the axes.
Tensor dense_over(std::shared_ptr<void> owner, const StoredTensor& stored, const Shape& shape,
                  Device device) {
  char* data = const_cast<char*>(stored.bytes.data());
  if (stored.is_big_endian) {
    const ExportedMemory swapped = export_memory(empty({std::ssize(stored.bytes)}, uint8, Device::cpu()));
    const int size = size_of(real_dtype_of(stored.dtype));
    for (std::int64_t at = 0; at < std::ssize(stored.bytes); at += size)
      std::reverse_copy(data + at, data + at + size, static_cast<char*>(swapped.data) + at);
    data = static_cast<char*>(swapped.data);
    owner = swapped.owner;
  }
  if (reinterpret_cast<std::uintptr_t>(data) % size_of(stored.dtype) != 0)
    return asarray(data, shape, stored.dtype, device);
  Tensor tensor =
      borrow(data, shape, stored.dtype, Device::cpu(), {.constant = true, .read_only = true, .owner = owner})
          .to_device(device);
  eval(tensor);
  return tensor;
}

}  // namespace

bool has_bad_bools(const StoredTensor& stored) {
  return stored.dtype == bool_ &&
         std::any_of(stored.bytes.begin(), stored.bytes.end(), [](unsigned char byte) { return byte > 1; });
}

void require_tensor_count(const MappedFile& file, std::uint64_t count) {
  if (count > max_tensors) refuse(file.path(), "it has {} tensors, and the limit is {}", count, max_tensors);
}

Tensor tensor_of(const std::shared_ptr<const MappedFile>& file, const StoredTensor& stored, Device device) {
  return tensor_over(stored.bytes.empty() ? nullptr : std::make_shared<Pages>(file, stored.bytes), stored,
                     device);
}

Tensor tensor_over(std::shared_ptr<void> owner, const StoredTensor& stored, Device device) {
  if (stored.bytes.empty()) return empty(stored.shape, stored.dtype, device);
  if (!stored.is_column_major) return dense_over(std::move(owner), stored, stored.shape, device);
  Shape reversed_shape;
  Shape reversed_axes;
  for (int axis = stored.shape.size() - 1; axis >= 0; --axis) {
    reversed_shape.push_back(stored.shape[axis]);
    reversed_axes.push_back(axis);
  }
  return permute_dims(dense_over(std::move(owner), stored, reversed_shape, device), reversed_axes);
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
      {"\x93NUMPY", "an npy file. Open it with load_npy."},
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
