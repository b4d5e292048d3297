#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "kernels/key_writer.h"
#include "raddle/quant.h"

namespace raddle::kernels {

using quant::Format;

enum class CodeKind : std::uint8_t { signed_integer, unsigned_integer, floating, gguf };

struct FormatInfo {
  std::string_view name;
  CodeKind kind;
  int block_codes;  ///< The fewest codes that fill whole bytes.
  int block_bytes;
  DType stored = uint8;

  /// Not for GGUF's.
  constexpr int bits() const { return 8 / block_codes; }
};

/// Every format, in the order of the enumeration.
inline constexpr auto format_table = std::to_array<FormatInfo>({
    {"int8", CodeKind::signed_integer, 1, 1, int8},
    {"uint8", CodeKind::unsigned_integer, 1, 1},
    {"int4", CodeKind::signed_integer, 2, 1},
    {"uint4", CodeKind::unsigned_integer, 2, 1},
    {"float8_e4m3fn", CodeKind::floating, 1, 1, float8_e4m3fn},
    {"float8_e5m2", CodeKind::floating, 1, 1, float8_e5m2},
    {"float4_e2m1", CodeKind::floating, 2, 1},
    {"q8_0", CodeKind::gguf, 32, 34},
    {"q4_0", CodeKind::gguf, 32, 18},
    {"q4_k", CodeKind::gguf, 256, 144},
    {"q6_k", CodeKind::gguf, 256, 210},
    {"q5_0", CodeKind::gguf, 32, 22},
});

constexpr const FormatInfo& info(Format format) { return format_table[static_cast<int>(format)]; }

/// A row-major matrix as kernels read it. Its operands are its data, which starts at a multiple of 16 bytes
/// (4 on a CPU), and then any scales and zero points. Kernels are specialised on all of it.
struct PackedLayout {
  std::optional<Format> format = {};  ///< None for plain floats.
  std::int64_t columns = 0;
  std::int64_t row_bytes = 0;
  std::int64_t block_rows = 1;  ///< That share a scale; 0 for all of them.
  std::int64_t block_columns = 0;
  bool has_scales = false;
  bool has_zero_points = false;
  bool high_nibble_first = false;

  int operands() const { return 1 + static_cast<int>(has_scales) + static_cast<int>(has_zero_points); }
  bool is_gguf() const { return format && info(*format).kind == CodeKind::gguf; }

  /// The longest power of two, up to `limit`, that cuts each row into runs with one scale and zero point, or
  /// that fit in GGUF's blocks.
  int longest_run(int limit) const {
    std::int64_t bits = columns | limit;
    if (is_gguf() || (operands() > 1 && block_columns < columns)) bits |= block_columns;
    return static_cast<int>(bits & -bits);
  }

  void write_key(KeyWriter& key) const {
    key.fields(format ? 1 + static_cast<int>(*format) : 0, has_scales, has_zero_points, high_nibble_first);
    for (const std::int64_t size : {columns, row_bytes, block_rows, block_columns}) key.word(size);
  }
};

}  // namespace raddle::kernels
