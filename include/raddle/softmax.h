#pragma once

#include "raddle/tensor.h"

namespace raddle::nn {

/// A row that is all minus infinity gives NaN.
RADDLE_API Tensor softmax(const Tensor& x, int axis = -1);
RADDLE_API Tensor log_softmax(const Tensor& x, int axis = -1);

}  // namespace raddle::nn
