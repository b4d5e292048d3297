#pragma once

#include "raddle/elementwise.h"  // For astype.
#include "raddle/tensor.h"

namespace raddle {

/// The same bytes as another dtype, little-endian. Neither dtype may be bool.
///
/// Between dtypes of one size it fuses like any elementwise operation. Otherwise the last axis grows or
/// shrinks to hold the same bytes, and the result is a view, unless that axis has gaps or is not aligned for
/// `dtype`.
RADDLE_API Tensor bitcast(const Tensor& x, DType dtype);

}  // namespace raddle
