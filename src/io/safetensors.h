#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/mapped_file.h"
#include "io/stored_tensor.h"

namespace raddle::io {

/// Checks a safetensors file and lists its tensors in the order of their data.
std::vector<StoredTensor> read_safetensors(const MappedFile& file);

/// Checks a sharded checkpoint's index, and gives the names of the tensors in each shard. A shard's name is a
/// relative path that stays inside the index's folder.
std::map<std::string, std::vector<std::string>> read_shard_index(const MappedFile& file);

}  // namespace raddle::io
