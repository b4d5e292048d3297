#include "io/stored_tensor.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/arithmetic.h"
#include "fusion/node.h"
#include "raddle/creation.h"
#include "raddle/manipulation.h"
#include "raddle/memory.h"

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

/// Takes no memory until it is used, since the system backs pages only once they are written.
Tensor converted_at_first_use(const std::shared_ptr<void>& source, const StoredTensor& stored,
                              BorrowOptions options) {
  constexpr std::int64_t alignment = 64;
  const std::string_view bytes = stored.bytes;
  options.owner = {std::aligned_alloc(alignment, round_up(std::ssize(bytes), alignment)), std::free};
  auto* const memory = static_cast<char*>(options.owner.get());
  if (memory == nullptr) fail<MemoryError>("load: the host has no room for {} bytes.", bytes.size());
  Tensor x = borrow(memory, stored.shape, stored.dtype, Device::cpu(), options);
  auto fill = std::make_unique<fusion::LateFill>();
  const int swapped_size = stored.is_big_endian ? size_of(real_dtype_of(stored.dtype)) : 0;
  fill->run = [source, bytes, memory, swapped_size] {
    std::copy(bytes.begin(), bytes.end(), memory);
    for (std::size_t at = 0; swapped_size > 1 && at < bytes.size(); at += swapped_size)
      std::reverse(memory + at, memory + at + swapped_size);
  };
  fusion::TensorAccess::unfilled_node(x).late_fill = std::move(fill);
  return x;
}

/// With the axes reversed, which makes column-major elements row-major, and back.
Tensor reversed(const Tensor& x) {
  Shape axes;
  for (int axis = x.ndim() - 1; axis >= 0; --axis) axes.push_back(axis);
  return permute_dims(x, axes);
}

/// Straight from the file, since an upload takes bytes at any address.
Tensor uploaded(const StoredTensor& stored, Device device) {
  if (!stored.is_column_major) return asarray(stored.bytes.data(), stored.shape, stored.dtype, device);
  Shape shape = stored.shape;
  std::reverse(shape.begin(), shape.end());
  return reversed(asarray(stored.bytes.data(), shape, stored.dtype, device));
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
  if (device != Device::cpu() && !stored.is_big_endian) return uploaded(stored, device);
  BorrowOptions options = {.constant = true, .read_only = true, .owner = std::move(owner)};
  if (stored.is_column_major) {
    options.strides.emplace();
    std::int64_t stride = 1;
    for (const std::int64_t size : stored.shape)
      options.strides->push_back(std::exchange(stride, stride * size));
  }
  char* const data = const_cast<char*>(stored.bytes.data());
  const bool is_usable =
      !stored.is_big_endian && reinterpret_cast<std::uintptr_t>(data) % size_of(stored.dtype) == 0;
  Tensor on_host = is_usable ? borrow(data, stored.shape, stored.dtype, Device::cpu(), options)
                             : converted_at_first_use(options.owner, stored, options);
  if (device == Device::cpu()) return on_host;
  return stored.is_column_major ? reversed(reversed(on_host).to_device(device)) : on_host.to_device(device);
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
