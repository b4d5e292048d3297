#pragma once

#include "kernels/epilogue.h"
#include "kernels/fused_code.h"
#include "kernels/variant.h"

// The contractions that are written in the kernel language. All take the arguments of `ContractionCode`.

namespace raddle::kernels {

/// One operand, as a matrix whose `outer` axis is m or n.
struct OperandCode {
  Array array;
  std::array<Value, 2> batch_strides;
  Value outer_stride;
  Value k_stride;
  Value outer_extent;
  bool along_k = true;  ///< Whether k is its contiguous axis, or neither is.
  bool aligned = false;
};

/// A contraction's sizes and operands inside a kernel.
class ContractionCode {
 public:
  explicit ContractionCode(FusedCode& code);
  /// Adds the arguments that the constructor reads.
  static void add_arguments(const ContractionGeometry& geometry, Launcher& launcher);

  Value batch_offset(const OperandCode& operand, Value batch) const;

  struct Tile {
    Value batch;
    Value row;
    Value column;
  };
  /// Where this workgroup's tile starts.
  Tile locate_tile(int rows, int columns) const;

  Value inner_batches;
  Value k;
  OperandCode a;
  OperandCode b;
};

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

/// Runs the fused steps on a workgroup's tile, a band of rows at a time so that it fits in little shared
/// memory. `store` puts one band's sums there.
void write_in_bands(const FusedCode& code, const ContractionCode& in, const ContractionCode::Tile& tile,
                    DType dtype, const GemmTiling& tiling, int band_rows,
                    FunctionRef<void(int band, const SharedResult& result)> store);

/// One task for each run of `lanes` results. Its further arguments: the tasks, and the tasks of a workgroup.
ir::Kernel trace_portable_contraction(const Problem& problem, lang::TeamShape shape, int subgroup_size);

/// For any dtype on any GPU: tiles in shared memory, and a block of results in each thread's registers.
ir::Kernel trace_tiled_gemm(const Problem& problem, const GemmTiling& tiling);
std::int64_t tiled_gemm_shared_bytes(DType dtype, const GemmTiling& tiling);

/// For 16-bit floats on GPUs that have matrix fragments.
ir::Kernel trace_tensor_core_gemm(const Problem& problem, const GemmTiling& tiling, int subgroup_size);
std::int64_t tensor_core_gemm_shared_bytes(const GemmTiling& tiling);

}  // namespace raddle::kernels
