#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "raddle/quant.h"

// llama.cpp's file format, versions 2 and 3. Each reader throws FileError, with the file's name and the
// cause.

namespace raddle {

/// Integers of every width become int64, but for a uint64 that is too large. Strings may not be valid UTF-8.
struct GgufValue {
  std::variant<bool, std::int64_t, std::uint64_t, double, std::string, std::vector<GgufValue>> value;
};
using GgufMetadata = std::map<std::string, GgufValue>;

struct GgufFile {
  GgufMetadata metadata;
  /// Shapes are row-major: the reverse of the file's order.
  std::map<std::string, std::variant<Tensor, quant::QuantizedTensor>> tensors;
};

/// Whether `path` is a file that is named `*.gguf` or starts as GGUF does.
RADDLE_API bool is_gguf(const std::string& path);

/// Reads floats, integers, Q8_0, Q4_0, Q4_K and Q6_K. On the CPU the tensors are mapped from disk, so the
/// file must not be changed while they live.
RADDLE_API GgufFile load_gguf(const std::string& path, Device device = {});

/// Works whatever the types of the file's tensors.
RADDLE_API GgufMetadata load_gguf_metadata(const std::string& path);

}  // namespace raddle
