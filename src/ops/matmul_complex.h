#pragma once

#include "core/function_ref.h"
#include "raddle/tensor.h"

namespace raddle::ops {

/// `a @ b` as one real product. `a` is `[..., m, k]`, `b` is `[..., k, n]`, the product is complex and has
/// `count` elements, and nothing is empty.
Tensor multiply_complex_matrices(const Tensor& a, const Tensor& b, std::int64_t count);

using RealProduct = FunctionRef<Tensor(const Tensor&, const Tensor&)>;

/// Extends a product that is linear in both operands to complex ones, by a call for each pair of parts.
Tensor combine_part_products(const Tensor& a, const Tensor& b, RealProduct product);

}  // namespace raddle::ops
