#pragma once

#include <map>
#include <string>

#include "raddle/tensor.h"

namespace raddle {

/// Opens a safetensors file, a sharded checkpoint's `*.index.json`, or a folder that holds either.
/// For GGUF, see `load_gguf`.
/// On the CPU the tensors are mapped from disk, so the files must not be changed while they live.
/// Throws FileError, with the file's name and the cause.
RADDLE_API std::map<std::string, Tensor> load(const std::string& path, Device device = {});

}  // namespace raddle
