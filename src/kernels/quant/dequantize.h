#pragma once

#include <memory>

#include "kernels/quant/packed_layout.h"
#include "kernels/routine.h"

namespace raddle::kernels {

struct Dequantization {
  PackedLayout layout;
  std::int64_t rows = 0;  ///< Of the result.
  /// If set, a last operand lists the rows to take from this many.
  std::optional<std::int64_t> table_rows = {};
  bool is_scaled = true;  ///< If not, the result is the codes less their zero points.
};

/// Gives floats, `[rows, columns]`.
std::shared_ptr<const Routine> dequantize_routine(const Dequantization& work);

}  // namespace raddle::kernels
