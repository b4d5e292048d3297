#pragma once

#include "kernels/contraction/gemm.h"

// The plain contraction, in the kernel language.

namespace raddle::kernels {

/// One operand, as a matrix whose `outer` axis is m or n.
struct OperandCode {
  Array array;
  std::array<Value, 2> batch_strides;
  Value outer_stride;
  Value k_stride;
  Value outer_extent;
  GemmOperand::Layout layout;
};

/// A contraction's sizes and operands inside a kernel.
class ContractionCode final : public GemmCode {
 public:
  explicit ContractionCode(FusedCode& fused);
  /// Adds the arguments that the constructor reads.
  static void add_arguments(const ContractionGeometry& geometry, Launcher& launcher);

  Value batch_offset(const OperandCode& operand, Value batch) const;

  GemmTile locate_tile(Value index, int rows, int columns) const override;
  std::unique_ptr<GemmOperand> left(const GemmTile& tile) const override { return read(a, tile.batch); }
  std::unique_ptr<GemmOperand> right(const GemmTile& tile) const override { return read(b, tile.batch); }

  Value inner_batches;
  Value k;
  OperandCode a;
  OperandCode b;

 private:
  std::unique_ptr<GemmOperand> read(const OperandCode& operand, Value batch) const;
};

/// One task for each run of `lanes` results. Its further arguments: the tasks, and the tasks of a workgroup.
ir::Kernel trace_portable_contraction(const Problem& problem, lang::TeamShape shape, int subgroup_size);

}  // namespace raddle::kernels
