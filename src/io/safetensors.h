#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/mapped_file.h"
#include "raddle/dtype.h"
#include "raddle/shape.h"

namespace raddle::io {

/// A row-major tensor inside a file. `bytes` has exactly its size, and need not be aligned.
struct StoredTensor {
  std::string name;
  DType dtype = float32;
  Shape shape;
  std::string_view bytes;
};

/// Checks a safetensors file and lists its tensors in the order of their data.
std::vector<StoredTensor> read_safetensors(const MappedFile& file);

/// Checks a sharded checkpoint's index, and gives the names of the tensors in each shard. A shard's name is a
/// relative path that stays inside the index's folder.
std::map<std::string, std::vector<std::string>> read_shard_index(const MappedFile& file);

/// A name from a file, made fit for a one-line message.
std::string quoted_name(std::string_view name);

}  // namespace raddle::io
