#pragma once

#include "kernels/contraction/gemm.h"
#include "kernels/epilogue.h"

// The kernels that run any `Gemm`.

namespace raddle::kernels {

/// A workgroup's tile of the result, and how it is cut up.
struct GemmTiling {
  int rows = 0;
  int columns = 0;
  int depth = 0;
  int row_parts = 0;  ///< Among subgroups for tensor cores, and among threads otherwise.
  int column_parts = 0;
  int stages = 2;
  /// For tensor cores: the blocks that are on their way through registers. With 0, `copy_async` moves them.
  int prefetches = 0;
};

/// Runs `body` if the tile is active.
inline void when_active(const GemmTile& tile, FunctionRef<void()> body) {
  return tile.active ? tile.active.builder().when(tile.active, body) : body();
}

/// Finishes a workgroup's tile, a band of rows at a time so that it fits in little shared memory. `store`
/// puts one band's sums there.
void write_in_bands(const GemmCode& in, const GemmTile& tile, DType dtype, const GemmTiling& tiling,
                    int band_rows, FunctionRef<void(int band, const SharedResult& result)> store);

/// For any dtype on any GPU: tiles in shared memory, and a block of results in each thread's registers.
ir::Kernel trace_tiled_gemm(const Problem& problem, const Gemm& gemm, const GemmTiling& tiling);
std::int64_t tiled_gemm_shared_bytes(DType dtype, const GemmTiling& tiling);

/// For 16-bit floats on GPUs that have matrix fragments.
ir::Kernel trace_tensor_core_gemm(const Problem& problem, const Gemm& gemm, const GemmTiling& tiling,
                                  int subgroup_size);
std::int64_t tensor_core_gemm_shared_bytes(const GemmTiling& tiling);

/// For any dtype on a CPU that has a compiler. Its rows are a multiple of 48, and its columns of 64.
ir::Kernel trace_blocked_gemm(const Problem& problem, const Gemm& gemm, const GemmTiling& tiling,
                              int vector_lanes);

/// Finds the product in each problem that a variant is given.
using GemmOf = const Gemm& (*)(const Problem&);

/// The tilings worth trying, the heuristic's choice first. A CPU may have none.
Variants tiled_variants(const Problem& problem, const runtime::Capabilities& capabilities, GemmOf gemm_of);

}  // namespace raddle::kernels
