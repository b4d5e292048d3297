#pragma once

#include "raddle/tensor.h"

namespace raddle::nn {

/// The rows of `weight` at `indices`. A negative or too large index throws IndexError when the result is
/// read.
RADDLE_API Tensor embedding(const Tensor& indices, const Tensor& weight);

}  // namespace raddle::nn
