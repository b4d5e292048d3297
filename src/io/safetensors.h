#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "io/mapped_file.h"
#include "io/stored_tensor.h"

namespace raddle::io {

/// Checks a safetensors file and lists its tensors in the order of their data.
std::vector<StoredTensor> read_safetensors(const MappedFile& file);

using NamedTensor = std::pair<const std::string, Tensor>;

/// What comes before the elements of these tensors, in this order. All text is UTF-8.
std::string safetensors_header(std::span<const NamedTensor* const> tensors,
                               const std::map<std::string, std::string>& metadata);

/// Checks a sharded checkpoint's index, and gives the names of the tensors in each shard. A shard's name is a
/// relative path that stays inside the index's folder.
std::map<std::string, std::vector<std::string>> read_shard_index(const MappedFile& file);

}  // namespace raddle::io
