#include "raddle/gguf.h"

#include <filesystem>
#include <fstream>
#include <memory>
#include <utility>

#include "core/files.h"
#include "fusion/operation_scope.h"
#include "io/gguf_header.h"

namespace raddle {

bool is_gguf(const std::string& path) {
  std::error_code reported_on_opening;
  if (!std::filesystem::is_regular_file(path, reported_on_opening)) return false;
  std::string start(io::gguf_magic.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == io::gguf_magic || extension_of(path) == ".gguf";
}

GgufFile load_gguf(const std::string& path, Device device) {
  io::require_file_name(path);
  const fusion::OperationScope scope("load");
  const auto file = std::make_shared<const io::MappedFile>(path);
  io::GgufHeader header = io::read_gguf(*file, true);
  GgufFile loaded{.metadata = std::move(header.metadata), .tensors = {}};
  for (const io::GgufTensor& entry : header.tensors) {
    Tensor tensor = io::tensor_of(file, entry.stored, device);
    if (entry.format) {
      loaded.tensors.emplace(entry.stored.name, quant::from_packed(tensor, *entry.format));
    } else {
      loaded.tensors.emplace(entry.stored.name, std::move(tensor));
    }
  }
  return loaded;
}

GgufMetadata load_gguf_metadata(const std::string& path) {
  io::require_file_name(path);
  return io::read_gguf(io::MappedFile(path), false).metadata;
}

}  // namespace raddle
