#pragma once

#include <map>
#include <string>

#include "raddle/tensor.h"

// Files of tensors. docs/files.md has the formats and their limits.

namespace raddle {

/// Opens a safetensors or npz file, a sharded checkpoint's `*.index.json`, or a checkpoint's folder. For
/// GGUF, see `load_gguf`. On the CPU the tensors are mapped from disk, so the files must not be changed in
/// place while they live; `save` is safe. Throws FileError, with the file's name and the cause.
RADDLE_API std::map<std::string, Tensor> load(const std::string& path, Device device = {});

/// The same for the one array of an npy file.
RADDLE_API Tensor load_npy(const std::string& path, Device device = {});
/// Whether the file is one for `load_npy`, by its first bytes.
RADDLE_API bool is_npy(const std::string& path);

struct SaveOptions {
  std::map<std::string, std::string> metadata = {};  ///< Only safetensors has a place for it.
};

/// Writes a `.safetensors` or `.npz` file, as the extension says. The file is replaced whole or not at all.
RADDLE_API void save(const std::string& path, const std::map<std::string, Tensor>& tensors,
                     const SaveOptions& options = {});
/// The same for an `.npy` file.
RADDLE_API void save_npy(const std::string& path, const Tensor& x);

}  // namespace raddle
