#include "raddle/matmul.h"

#include "core/arithmetic.h"
#include "ops/matmul_complex.h"
#include "ops/matmul_shapes.h"
#include "ops/pointwise.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"

namespace raddle {
namespace {

using fusion::offset_of;
using fusion::view;
using ops::OperationScope;
using ops::with_last;

Shape batch_of(const Tensor& x) { return Shape(std::span(x.shape()).first(x.ndim() - 2)); }

/// The copy engine of Hopper reads only rows that start at multiples of 16 bytes. For a large product, moving
/// an operand to such rows costs far less than doing without the engine.
Tensor with_aligned_rows(const Tensor& x) {
  const int elements_per_piece = 16 / size_of(x.dtype());
  const int elements_per_cache_line = 128 / size_of(x.dtype());
  const bool is_column_major = x.strides()[x.ndim() - 2] == 1 && x.strides().back() != 1;
  if (is_column_major) return matrix_transpose(with_aligned_rows(matrix_transpose(x)));

  const fusion::Node& node = fusion::TensorAccess::node(x);
  std::int64_t bits = offset_of(x) + (node.is_ready() ? node.binding.offset / size_of(x.dtype()) : 0);
  for (int axis = 0; axis < x.ndim() - 1; ++axis) bits |= x.shape()[axis] > 1 ? x.strides()[axis] : 0;
  if (x.strides().back() == 1 && bits >= 0 && bits % elements_per_piece == 0) return x;

  Shape padded = x.shape();
  padded.back() = round_up(padded.back(), elements_per_cache_line);
  Tensor rows = fusion::allocate(padded, x.dtype(), x.device());
  fusion::write(rows, x.shape(), {rows.strides()}, x);
  return view(rows, x.shape(), rows.strides(), 0);
}

/// Merges the batch axes into the two that the skeleton has. False if they do not merge that far.
bool collapse_batches(const Tensor& a, const Tensor& b, kernels::ContractionGeometry& geometry) {
  geometry.batches = {1, 1};
  int slot = 2;
  for (int axis = a.ndim() - 3; axis >= 0; --axis) {
    if (a.shape()[axis] == 1) continue;
    const bool merges = slot < 2 && a.strides()[axis] == geometry.a_strides[slot] * geometry.batches[slot] &&
                        b.strides()[axis] == geometry.b_strides[slot] * geometry.batches[slot];
    if (!merges && slot-- == 0) return false;
    geometry.batches[slot] *= a.shape()[axis];
    if (merges) continue;
    geometry.a_strides[slot] = a.strides()[axis];
    geometry.b_strides[slot] = b.strides()[axis];
  }
  return true;
}

/// `a` is `[batch..., m, k]` and `b` is `[batch..., k, n]`, with the same batch, and nothing is empty.
Tensor multiply_batches(const Tensor& a, const Tensor& b, const Shape& shape) {
  const int rank = a.ndim();
  kernels::ContractionGeometry geometry{
      .dtype = a.dtype(), .m = a.shape(-2), .n = b.shape(-1), .k = a.shape(-1)};
  if (!collapse_batches(a, b, geometry)) return multiply_batches(contiguous(a), contiguous(b), shape);
  for (const int axis : {0, 1}) {
    geometry.a_strides[2 + axis] = a.strides()[rank - 2 + axis];
    geometry.b_strides[2 + axis] = b.strides()[rank - 2 + axis];
  }
  // Rows that meet the same matrix make one larger product.
  if (geometry.b_strides[1] == 0 &&
      (geometry.m == 1 || geometry.a_strides[1] == geometry.a_strides[2] * geometry.m)) {
    if (geometry.m == 1 && geometry.batches[1] > 1) geometry.a_strides[2] = geometry.a_strides[1];
    geometry.m *= std::exchange(geometry.batches[1], 1);
    geometry.a_strides[1] = 0;
  }

  const bool is_gpu = runtime::Backend::of(a.device()).capabilities().is_gpu();
  const bool has_vector = geometry.m == 1 || geometry.n == 1;
  if (!is_complex(a.dtype()) && (!is_gpu || !has_vector || geometry.k == 1))
    return fusion::contract(geometry, a, b, shape);
  // A product with a vector is bound by memory, and is just a reduction: it then fuses and tunes as one.
  const Shape space = {geometry.batches[0], geometry.batches[1], geometry.m, geometry.n, geometry.k};
  const auto& [a_outer, a_inner, a_m, a_k] = geometry.a_strides;
  const auto& [b_outer, b_inner, b_k, b_n] = geometry.b_strides;
  return fusion::reduce(ir::Op::add, kernels::Term::product,
                        view(a, space, {a_outer, a_inner, a_m, 0, a_k}, offset_of(a)),
                        view(b, space, {b_outer, b_inner, 0, b_n, b_k}, offset_of(b)), shape, a.dtype());
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  const OperationScope scope("matmul");
  const char* name = OperationScope::name();
  const Device device = a.device();
  if (b.device() != device) {
    fail<ValueError>("{}: the operands are on different devices, {} and {}. Move one with to_device.", name,
                     device.name(), b.device().name());
  }
  if (a.ndim() == 0 || b.ndim() == 0) {
    fail<ValueError>("{}: operands need at least one axis: {} @ {}. Use multiply to scale.", name, a.shape(),
                     b.shape());
  }
  const DType dtype = result_type(a.dtype(), b.dtype());
  if (dtype == bool_)
    fail<TypeError>("{}: is not defined for bool. Cast to a number dtype with astype.", name);
  Tensor left = a.ndim() == 1 ? expand_dims(a, 0) : a;
  Tensor right = b.ndim() == 1 ? expand_dims(b, 1) : b;
  const std::int64_t m = left.shape(-2);
  const std::int64_t k = left.shape(-1);
  const std::int64_t n = right.shape(-1);
  if (k != right.shape(-2)) {
    fail<ValueError>("{}: inner sizes differ: {} @ {}.{}", name, a.shape(), b.shape(),
                     k == n && b.ndim() > 1 ? " Did you mean to transpose the second operand?" : "");
  }
  const std::optional<Shape> batch = try_broadcast(batch_of(left), batch_of(right));
  if (!batch) fail<ValueError>("{}: the batch axes of {} @ {} do not broadcast.", name, a.shape(), b.shape());
  Shape shape = *batch;
  if (a.ndim() > 1) shape.push_back(m);
  if (b.ndim() > 1) shape.push_back(n);
  if (validate_shape(name, shape) == 0 || k == 0) return zeros(shape, dtype, device);

  // Only a product with a vector is left for a complex reduction.
  if (is_complex(dtype) &&
      (k == 1 || (m > 1 && n > 1) || (n > 1 && right.size() == k * n && left.size() > k)))
    return reshape(ops::multiply_complex_matrices(left, right, element_count(shape)), shape);

  const runtime::Capabilities& capabilities = runtime::Backend::of(device).capabilities();
  if (is_float8(dtype)) {
    // Either holds every 8-bit float, and the cast of the result fuses, so the sums are rounded once.
    const DType exact = capabilities.is_gpu() ? float16 : bfloat16;
    return astype(matmul(astype(a, exact), astype(b, exact)), dtype);
  }
  const bool repacks =
      capabilities.native == runtime::NativeTarget::hopper && is_floating(dtype) &&
      (is_narrow_float(dtype) ? std::min({left.size() / k, n, k}) >= 256 : std::min({m, n, k}) >= 128);
  for (Tensor* operand : {&left, &right}) {
    if (operand->dtype() != dtype) *operand = astype(*operand, dtype);
    if (repacks) *operand = with_aligned_rows(*operand);
  }
  return multiply_batches(broadcast_to(left, with_last(*batch, {m, k})),
                          broadcast_to(right, with_last(*batch, {k, n})), shape);
}

Tensor nn::linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const OperationScope scope("linear");
  if (weight.ndim() != 2 || x.ndim() == 0 || x.shape(-1) != weight.shape(1)) {
    fail<ValueError>("linear: an input of shape {} needs a weight of shape [outputs, inputs], not {}.",
                     x.shape(), weight.shape());
  }
  Tensor product = matmul(x, matrix_transpose(weight));
  return bias.defined() ? product + bias : product;
}

}  // namespace raddle
