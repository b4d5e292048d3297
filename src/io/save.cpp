#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/files.h"
#include "core/function_ref.h"
#include "fusion/operation_scope.h"
#include "io/npy.h"
#include "io/safetensors.h"
#include "io/zip.h"
#include "raddle/indexing.h"
#include "raddle/io.h"
#include "raddle/manipulation.h"
#include "raddle/stream.h"

namespace raddle {
namespace io {
namespace {

using Tensors = std::map<std::string, Tensor>;

/// Gives the row-major elements in pieces, so that the host never holds a copy of them all.
void for_each_piece(const Tensor& x, FunctionRef<void(std::string_view)> use) {
  constexpr std::int64_t piece_bytes = 16 << 20;
  const int size = size_of(x.dtype());
  const Tensor flat = reshape(x, {x.size()});
  // Otherwise each piece would fuse with the work before it.
  eval(flat);
  std::string piece;
  for (std::int64_t first = 0; first < x.size(); first += piece_bytes / size) {
    const Tensor part = slice(flat, {Slice{first, std::min(first + piece_bytes / size, x.size())}});
    piece.resize(part.size() * size);
    part.copy_to_host(piece.data(), x.dtype());
    use(piece);
  }
}

void require_utf8(const std::string& given) {
  try {
    nlohmann::json(given).dump();
  } catch (const nlohmann::json::type_error&) {
    fail<ValueError>("save: {} is not UTF-8.", quoted_name(given));
  }
}

void save_safetensors(const std::string& path, const Tensors& tensors, const SaveOptions& options) {
  std::vector<const NamedTensor*> ordered;
  for (const NamedTensor& named : tensors) ordered.push_back(&named);
  // The format has no gaps, so only this order aligns every tensor.
  std::stable_sort(ordered.begin(), ordered.end(), [](const NamedTensor* a, const NamedTensor* b) {
    return size_of(a->second.dtype()) > size_of(b->second.dtype());
  });
  const std::string header = safetensors_header(ordered, options.metadata);
  FileDraft file("save", path);
  file.append(header);
  for (const NamedTensor* named : ordered)
    for_each_piece(named->second, [&](std::string_view piece) { file.append(piece); });
  file.commit();
}

void save_npz(const std::string& path, const Tensors& tensors) {
  FileDraft file("save", path);
  ZipWriter archive(file);
  for (const auto& [name, x] : tensors) {
    const std::string member = name + ".npy";
    if (member.size() > ZipWriter::longest_name || name.find('\0') != std::string::npos ||
        name.starts_with("__MACOSX/"))
      fail<ValueError>("save: an npz file cannot have the name {}.", quoted_name(name));
    const std::string header = npy_header(x.shape(), x.dtype());
    archive.start_member(member, header.size() + x.size() * size_of(x.dtype()));
    archive.append(header);
    for_each_piece(x, [&](std::string_view piece) { archive.append(piece); });
    archive.end_member();
  }
  archive.finish();
  file.commit();
}

}  // namespace
}  // namespace io

void save(const std::string& path, const std::map<std::string, Tensor>& tensors, const SaveOptions& options) {
  const fusion::OperationScope scope("save");
  require_path("save", path);
  const std::string extension = extension_of(path);
  if (extension != ".safetensors" && extension != ".npz")
    fail<ValueError>("save: named tensors go in a .safetensors or .npz file, not {}.", path);
  if (extension == ".npz" && !options.metadata.empty())
    throw ValueError("save: an npz file has no metadata.");
  if (tensors.size() > io::max_tensors)
    fail<ValueError>("save: a file has at most {} tensors.", io::max_tensors);
  for (const auto& [key, value] : options.metadata) {
    io::require_utf8(key);
    io::require_utf8(value);
  }
  for (const auto& [name, x] : tensors) io::require_utf8(name);
  extension == ".npz" ? io::save_npz(path, tensors) : io::save_safetensors(path, tensors, options);
}

void save_npy(const std::string& path, const Tensor& x) {
  const fusion::OperationScope scope("save");
  require_path("save", path);
  if (extension_of(path) != ".npy")
    fail<ValueError>("save: a tensor with no name goes in an .npy file, not {}.", path);
  const std::string header = io::npy_header(x.shape(), x.dtype());
  FileDraft file("save", path);
  file.append(header);
  io::for_each_piece(x, [&](std::string_view piece) { file.append(piece); });
  file.commit();
}

}  // namespace raddle
