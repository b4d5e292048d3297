#include "ops/reinterpret.h"

#include "ops/pointwise.h"

namespace raddle::ops {
namespace {

using fusion::TensorAccess;

bool has_dense_aligned_rows(const Tensor& x, int alignment) {
  const fusion::Node& node = TensorAccess::node(x);
  const fusion::Node& memory = node.viewed ? TensorAccess::node(*node.viewed) : node;
  const int size = size_of(x.dtype());
  // Only memory that came from outside may start anywhere.
  std::int64_t bits = fusion::offset_of(x) * size | (memory.is_ready() ? memory.binding.offset : 0);
  for (int axis = 0; axis < x.ndim() - 1; ++axis) bits |= x.shape()[axis] > 1 ? x.strides()[axis] * size : 0;
  return bits % alignment == 0 && (x.shape().back() == 1 || x.strides().back() == 1);
}

}  // namespace

Tensor reinterpret_rows(const Tensor& x, DType dtype) {
  const auto rescaled = [&](std::int64_t elements) { return elements * size_of(x.dtype()) / size_of(dtype); };
  Shape shape = x.shape();
  shape.back() = rescaled(shape.back());
  if (x.size() == 0) return fusion::allocate(shape, dtype, x.device());
  if (!has_dense_aligned_rows(x, size_of(dtype)))
    return fusion::take_as(fill(x, x.shape(), x.dtype(), x.device()), dtype, shape);
  Layout layout{x.strides(), rescaled(fusion::offset_of(x))};
  for (std::int64_t& stride : layout.strides) stride = rescaled(stride);
  layout.strides.back() = 1;
  return fusion::reinterpret(x, dtype, shape, layout);
}

}  // namespace raddle::ops
