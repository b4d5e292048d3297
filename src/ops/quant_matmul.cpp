#include <algorithm>
#include <array>
#include <utility>

#include "kernels/quant/packed_product.h"
#include "kernels/quant/rounded_product.h"
#include "ops/quant_parts.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/indexing.h"
#include "raddle/manipulation.h"

namespace raddle {
namespace quant {
namespace {

using kernels::PackedProduct;
using ops::OperationScope;

/// One side of a product, as a matrix of `outer` by k.
struct Factor {
  PackedMatrix matrix;
  std::int64_t outer = 0;
  bool along_k = true;
  /// Scales that do not change along k, which the epilogue applies to the sums.
  Tensor outer_scales = {};

  bool is_bare_int8() const { return matrix.layout.format == Format::int8 && matrix.layout.operands() == 1; }
  /// Whether its values are exact in float16.
  bool is_bare() const {
    return matrix.layout.format && !matrix.layout.is_gguf() && matrix.layout.operands() == 1;
  }
};

/// `x` is `[..., columns]`.
Factor unscaled_factor(const Tensor& x, std::optional<Format> format, bool along_k) {
  const std::int64_t columns = x.shape(-1);
  const kernels::PackedLayout layout{.format = format,
                                     .columns = columns,
                                     .row_bytes = columns * size_of(x.dtype()),
                                     .block_columns = columns};
  return {{layout, aligned_for_kernels(x)}, along_k ? rows_of(x.shape()) : columns, along_k};
}

Factor packed_factor(const QuantizedTensor& q, bool along_k) {
  const Shape shape = as_stored(q).shape();
  Factor factor{packed_matrix(q), along_k ? rows_of(shape) : shape.back(), along_k};
  kernels::PackedLayout& layout = factor.matrix.layout;
  const bool is_per_row = along_k && layout.block_rows == 1 && layout.block_columns >= layout.columns;
  if (layout.has_scales && (layout.block_rows == 0 || is_per_row)) {
    layout.has_scales = false;
    factor.outer_scales = reshape(q.scales(), {q.scales().size()});
  }
  return factor;
}

Tensor run_product(const PackedProduct& product, const Factor& left, const Factor& right) {
  std::vector<Tensor> operands;
  left.matrix.append_operands(operands);
  right.matrix.append_operands(operands);
  return fusion::run(kernels::packed_product_routine(product), operands, {product.m, product.n},
                     product.sums_integers ? int32 : float32, operands[0].device());
}

/// The steps from `first` to `stop` along k of bare int8 codes.
Factor part_of(Factor factor, std::int64_t first, std::int64_t stop) {
  Tensor& data = factor.matrix.data;
  data = reshape(data, {-1, data.shape(-1)});
  data = factor.along_k ? slice(data, {Slice{}, Slice{first, stop}}) : slice(data, {Slice{first, stop}});
  if (factor.along_k) factor.matrix.layout.columns = factor.matrix.layout.block_columns = stop - first;
  return factor;
}

/// Where no kernel sums in int32, the product is cut into parts whose float32 sums are exact.
Tensor integer_sums(PackedProduct product, const Factor& left, const Factor& right) {
  product.sums_integers =
      kernels::can_sum_integers(product, runtime::Backend::of(left.matrix.data.device()).capabilities());
  if (product.sums_integers) return run_product(product, left, right);
  Tensor sums;
  const std::int64_t k = product.k;
  for (std::int64_t first = 0; first < k; first += kernels::exact_float_depth) {
    product.k = std::min(kernels::exact_float_depth, k - first);
    const Factor left_part = part_of(left, first, first + product.k);
    const Factor right_part = part_of(right, first, first + product.k);
    product.left.layout = left_part.matrix.layout;
    product.right.layout = right_part.matrix.layout;
    const Tensor part = astype(run_product(product, left_part, right_part), int32);
    sums = sums.defined() ? sums + part : part;
  }
  return sums;
}

/// The result's shape, for `[..., k]` by `[k, n]`.
Shape product_shape(const Shape& a, const Shape& b, Device a_device, Device b_device) {
  const char* name = OperationScope::name();
  if (a_device != b_device) {
    fail<ValueError>("{}: the operands are on different devices, {} and {}. Move one with to_device.", name,
                     a_device.name(), b_device.name());
  }
  if (a.empty() || b.size() != 2) {
    fail<ValueError>("{}: a quantised product takes [..., k] by a matrix [k, n], not {} @ {}.", name, a, b);
  }
  if (a.back() != b[0]) {
    fail<ValueError>("{}: inner sizes differ: {} @ {}.{}", name, a, b,
                     a.back() == b[1] ? " Did you mean to transpose the second operand?" : "");
  }
  Shape shape = a;
  shape.back() = b[1];
  return shape;
}

/// `dtype` is the result's, and the least precision of decoded values.
Tensor multiply(const Factor& left, const Factor& right, std::int64_t k, const Shape& shape, DType dtype) {
  const Device device = left.matrix.data.device();
  if (validate_shape(OperationScope::name(), shape) == 0 || k == 0) return zeros(shape, dtype, device);
  const PackedProduct product{.left = {left.matrix.layout, left.along_k},
                              .right = {right.matrix.layout, right.along_k},
                              .m = left.outer,
                              .n = right.outer,
                              .k = k,
                              .dtype = left.is_bare() && right.is_bare() ? float16 : dtype,
                              .has_narrow_result = is_narrow_float(dtype)};
  Tensor sums = left.is_bare_int8() && right.is_bare_int8() ? integer_sums(product, left, right)
                                                            : run_product(product, left, right);
  if (is_floating(dtype)) sums = astype(sums, float32);
  if (left.outer_scales.defined()) sums = sums * astype(expand_dims(left.outer_scales, 1), float32);
  if (right.outer_scales.defined()) sums = sums * astype(right.outer_scales, float32);
  return reshape(astype(sums, dtype), shape);
}

Tensor multiply_plain(const Tensor& a, const QuantizedTensor& b, bool allow_rounding) {
  const OperationScope scope("matmul");
  const Shape shape = product_shape(a.shape(), b.shape(), a.device(), b.device());
  require_plain_float("the operand that is not quantised", a.dtype());
  const Factor left = unscaled_factor(a, {}, true);
  const Factor right = packed_factor(b, b.is_transposed());
  const bool rounds =
      allow_rounding && right.along_k && a.size() > 0 && validate_shape(OperationScope::name(), shape) > 0 &&
      kernels::has_rounded_product(right.matrix.layout, runtime::Backend::of(a.device()).capabilities());
  if (!rounds) return multiply(left, right, a.shape(-1), shape, a.dtype());
  const Tensor sums = fusion::run(
      kernels::rounded_product_routine(right.matrix.layout, left.outer, right.outer),
      std::array{left.matrix.data, right.matrix.data}, {left.outer, right.outer}, float32, a.device());
  return reshape(astype(sums, a.dtype()), shape);
}

void require_linear_shapes(const Shape& x, const QuantizedTensor& weight) {
  if (weight.ndim() != 2 || x.empty() || x.back() != weight.shape()[1]) {
    fail<ValueError>("linear: an input of shape {} needs a weight of shape [outputs, inputs], not {}.", x,
                     weight.shape());
  }
}

Tensor with_bias(const Tensor& product, const Tensor& bias) {
  return bias.defined() ? product + bias : product;
}

}  // namespace

Tensor int8_matmul(const Tensor& a, const Tensor& b) {
  const OperationScope scope("int8_matmul");
  const Shape shape = product_shape(a.shape(), b.shape(), a.device(), b.device());
  if (a.dtype() != int8 || b.dtype() != int8)
    fail<TypeError>("int8_matmul: both operands must be int8, not {} and {}.", a.dtype(), b.dtype());
  const bool along_k = !b.is_contiguous();
  return multiply(unscaled_factor(a, Format::int8, true),
                  unscaled_factor(along_k ? matrix_transpose(b) : b, Format::int8, along_k), a.shape(-1),
                  shape, int32);
}

}  // namespace quant

Tensor matmul(const Tensor& a, const quant::QuantizedTensor& b) { return quant::multiply_plain(a, b, false); }

Tensor matmul(const quant::QuantizedTensor& a, const Tensor& b) {
  const ops::OperationScope scope("matmul");
  if (a.ndim() != 2 || b.ndim() == 0 || a.shape()[1] != b.shape(b.ndim() == 1 ? 0 : -2)) {
    fail<ValueError>("matmul: a quantised matrix [m, k] multiplies [k] or [..., k, n], not {} @ {}.",
                     a.shape(), b.shape());
  }
  if (b.ndim() == 1) return matmul(b, matrix_transpose(a));
  return matrix_transpose(matmul(matrix_transpose(b), matrix_transpose(a)));
}

Tensor matmul(const quant::QuantizedTensor& a, const quant::QuantizedTensor& b) {
  const ops::OperationScope scope("matmul");
  const Shape shape = quant::product_shape(a.shape(), b.shape(), a.device(), b.device());
  if (a.is_transposed() && a.ndim() > 2)
    fail<ValueError>("matmul: a transposed quantised operand must be a matrix, not {}.", a.shape());
  return quant::multiply(quant::packed_factor(a, !a.is_transposed()),
                         quant::packed_factor(b, b.is_transposed()), a.shape().back(), shape, a.dtype());
}

Tensor nn::linear(const Tensor& x, const quant::QuantizedTensor& weight, const Tensor& bias,
                  const quant::LinearOptions& options) {
  const ops::OperationScope scope("linear");
  quant::require_linear_shapes(x.shape(), weight);
  return quant::with_bias(quant::multiply_plain(x, matrix_transpose(weight), options.allow_rounding), bias);
}

Tensor nn::linear(const quant::QuantizedTensor& x, const quant::QuantizedTensor& weight, const Tensor& bias) {
  const ops::OperationScope scope("linear");
  quant::require_linear_shapes(x.shape(), weight);
  return quant::with_bias(matmul(x, matrix_transpose(weight)), bias);
}

}  // namespace raddle
