#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "io/mapped_file.h"
#include "raddle/tensor.h"

// What the readers of file formats share.

namespace raddle::io {

inline constexpr std::uint64_t max_tensors = 1 << 20;

/// A dense tensor inside a file. `bytes` has exactly its size, and need not be aligned.
struct StoredTensor {
  std::string name;
  DType dtype = float32;
  Shape shape;
  std::string_view bytes;
  bool is_column_major = false;
  bool is_big_endian = false;
};

/// Kernels rely on a bool's byte being 0 or 1.
bool has_bad_bools(const StoredTensor& stored);
void require_tensor_count(const MappedFile& file, std::uint64_t count);

/// On the CPU, the file's own memory if that is aligned.
Tensor tensor_of(const std::shared_ptr<const MappedFile>& file, const StoredTensor& stored, Device device);

/// The same for bytes that `owner` keeps.
Tensor tensor_over(std::shared_ptr<void> owner, const StoredTensor& stored, Device device);

/// Refuses a path that is empty or holds a null.
void require_file_name(const std::string& path);

/// Names what often lies where a checkpoint should. Returns if it is none of those.
void refuse_other_formats(const MappedFile& file);

/// A name from a file, made fit for a one-line message.
std::string quoted_name(std::string_view name);

}  // namespace raddle::io
