#pragma once

#include <optional>
#include <vector>

#include "io/mapped_file.h"
#include "io/stored_tensor.h"
#include "raddle/gguf.h"

namespace raddle::io {

inline constexpr std::string_view gguf_magic = "GGUF";

struct GgufTensor {
  StoredTensor stored;  ///< Rows of bytes, if it has a format.
  std::optional<quant::Format> format;
};

struct GgufHeader {
  GgufMetadata metadata;
  std::vector<GgufTensor> tensors;
};

/// Checks a GGUF file. Counts and sizes are compared with the file's size before anything is allocated.
GgufHeader read_gguf(const MappedFile& file, bool with_tensors);

}  // namespace raddle::io
