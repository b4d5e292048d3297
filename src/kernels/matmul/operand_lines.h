#pragma once

#include "kernels/contraction/gemm.h"

namespace raddle::kernels {

/// How one matrix of a product lies in memory.
struct OperandLines {
  /// `operand` is 0 for a and 1 for b. `offset` is its first element's, in bytes.
  OperandLines(const ContractionGeometry& product, int operand, std::int64_t offset) {
    const std::int64_t outer = operand == 0 ? product.m : product.n;
    const std::int64_t outer_stride = operand == 0 ? product.a_strides[2] : product.b_strides[3];
    const std::int64_t k_stride = operand == 0 ? product.a_strides[3] : product.b_strides[2];
    layout.along_k = k_stride == 1 || outer_stride != 1;
    is_contiguous = k_stride == 1 || outer_stride == 1;
    stride = layout.along_k ? outer_stride : k_stride;
    const std::int64_t length = layout.along_k ? product.k : outer;
    layout.has_runs =
        is_contiguous && (offset | ((length | stride) * size_of(product.dtype))) % piece_bytes == 0;
  }

  /// All that kernels are specialised on.
  int kind() const { return 4 * int{is_contiguous} + 2 * int{layout.along_k} + int{layout.has_runs}; }

  GemmOperand::Layout layout;
  bool is_contiguous = false;  ///< Along its lines.
  std::int64_t stride = 0;     ///< From one line to the next.
};

}  // namespace raddle::kernels
