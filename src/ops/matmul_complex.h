#pragma once

#include "raddle/tensor.h"

namespace raddle::ops {

/// `a @ b` as one real product. `a` is `[..., m, k]`, `b` is `[..., k, n]`, the product is complex and has
/// `count` elements, and nothing is empty.
Tensor multiply_complex_matrices(const Tensor& a, const Tensor& b, std::int64_t count);

}  // namespace raddle::ops
