#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace raddle::codegen {

enum class MatrixUnit : std::uint8_t {
  none,
  mfma,  ///< CDNA 2 and later.
  wmma,  ///< RDNA 3.
};

/// What the source for one AMD architecture depends on.
struct HipTarget {
  /// What a compute unit has at least.
  static constexpr std::int64_t shared_bytes = 64 << 10;

  /// Takes a name like "gfx942".
  explicit HipTarget(std::string_view architecture) : name(architecture) {
    // The generation is followed by two digits. The tenth is the first RDNA.
    const bool is_rdna = name.starts_with("gfx1");
    wave_size = is_rdna ? 32 : 64;
    if (name == "gfx90a" || name.starts_with("gfx94") || name.starts_with("gfx95"))
      matrix_unit = MatrixUnit::mfma;
    if (name.starts_with("gfx110") || name.starts_with("gfx115")) matrix_unit = MatrixUnit::wmma;
  }

  std::string name;
  int wave_size;
  MatrixUnit matrix_unit = MatrixUnit::none;
};

}  // namespace raddle::codegen
