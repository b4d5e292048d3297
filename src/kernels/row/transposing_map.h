#pragma once

#include "kernels/fused_code.h"
#include "kernels/variant.h"

// Maps that read or write an array across its grain: what their variants share, and the one for any GPU.

namespace raddle::kernels {

/// The dimension among a map's rows along which such arrays are consecutive, if tiles would pay; else -1.
int transposed_dimension(const Problem& problem);

inline bool is_transposed(const Access& access, int dimension) {
  const std::int64_t along_row = access.strides.back();
  return access.strides[dimension] == 1 && along_row != 0 && along_row != 1;
}

/// The loads and stores that go across the grain.
struct Transposed {
  Transposed(const Problem& problem, int row_dimension);

  Axis row_axis() const { return {dimension, dimension + 1}; }

  int dimension;
  std::vector<int> loads;
  std::vector<Store> stores;
  std::vector<Store> other_stores;
};

/// Where a workgroup's tile lies, in a kernel that `launch_tiles` starts.
struct TileCorner {
  TileCorner(FusedCode& code, const Transposed& transposed, int tile_rows, int tile_columns);

  Value rows;  ///< Of the whole space, like `columns`.
  Value columns;
  Value first_row;
  Value first_column;
  Point batch;  ///< Every other dimension is fixed.
};

void launch_tiles(const Problem& problem, const Transposed& transposed, int tile_rows, int tile_columns,
                  const runtime::Executable& kernel, Launcher& launcher);

/// Tiles in shared memory. None if there is no such dimension, or no tile fits the device.
Variants transposing_map_variants(const Problem& problem, const runtime::Capabilities& capabilities);

}  // namespace raddle::kernels
