#pragma once

#include "raddle/tensor.h"

namespace raddle::ops {

/// The bytes along the last axis of `x` as `dtype`, of which they must make a whole number. It is a view
/// where the layout allows.
Tensor reinterpret_rows(const Tensor& x, DType dtype);

}  // namespace raddle::ops
