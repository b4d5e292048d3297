#include "ops/gather.h"

#include <vector>

#include "ops/indexing.h"
#include "ops/pointwise.h"
#include "raddle/manipulation.h"

namespace raddle {
namespace {

using ops::OperationScope;

std::vector<AdvancedIndex> coordinates_of(const Tensor& indices, const Tensor& x) {
  if (indices.ndim() == 0 || indices.shape(-1) == 0 || indices.shape(-1) > x.ndim()) {
    fail<ValueError>(
        "{}: the last axis of the indices' shape {} must hold from 1 to {} coordinates of shape {}.",
        OperationScope::name(), indices.shape(), x.ndim(), x.shape());
  }
  ops::require_indices(indices, x, 0, indices.size());
  const std::vector<Tensor> coordinates = unstack(indices, -1);
  return {coordinates.begin(), coordinates.end()};
}

}  // namespace

void scatter_into(Tensor& x, const Tensor& indices, const Operand& values, int axis, WriteOptions write,
                  ScatterOptions options) {
  const OperationScope scope("scatter_into");
  axis = normalize_axis(OperationScope::name(), axis, x.ndim());
  Shape shape = ops::shape_along_axis(x, indices, axis);
  for (int other = 0; other < x.ndim(); ++other) {
    if (other == axis || shape[other] == x.shape()[other]) continue;
    fail<ValueError>("{}: indices of shape {} must broadcast to {} beyond axis {}.", OperationScope::name(),
                     indices.shape(), x.shape(), axis);
  }
  ops::require_indices(indices, x, axis, element_count(shape));
  const Tensor source = ops::conform(values, x, values.tensor() != nullptr ? shape : Shape());
  const Tensor original = ops::make_writable_for_scatter(x, write);
  ops::scatter_values(x, {shape, axis, {x.strides(), fusion::offset_of(x)}, x.shape()[axis], indices}, source,
                      options, original);
}

Tensor scatter(const Tensor& x, const Tensor& indices, const Operand& values, int axis,
               ScatterOptions options) {
  const OperationScope scope("scatter");
  Tensor result = x;
  scatter_into(result, indices, values, axis, {}, options);
  return result;
}

Tensor scatter_add(const Tensor& x, const Tensor& indices, const Operand& values, int axis) {
  const OperationScope scope("scatter_add");
  return scatter(x, indices, values, axis, {.reduce = ScatterReduce::add});
}

void index_copy_into(Tensor& x, const Tensor& indices, const Operand& values, int axis, WriteOptions write,
                     ScatterOptions options) {
  const OperationScope scope("index_copy_into");
  axis = normalize_axis(OperationScope::name(), axis, x.ndim());
  ops::require_indices(indices, x, axis, indices.size());
  std::vector<AdvancedIndex> subscript(axis + 1, Slice{});
  subscript.back() = indices;
  write_index(x, subscript, values, write, options);
}

Tensor index_copy(const Tensor& x, const Tensor& indices, const Operand& values, int axis,
                  ScatterOptions options) {
  const OperationScope scope("index_copy");
  Tensor result = x;
  index_copy_into(result, indices, values, axis, {}, options);
  return result;
}

Tensor index_add(const Tensor& x, const Tensor& indices, const Operand& values, int axis) {
  const OperationScope scope("index_add");
  return index_copy(x, indices, values, axis, {.reduce = ScatterReduce::add});
}

Tensor gather_nd(const Tensor& x, const Tensor& indices) {
  const OperationScope scope("gather_nd");
  return index(x, coordinates_of(indices, x));
}

Tensor scatter_nd(const Tensor& x, const Tensor& indices, const Operand& values, ScatterOptions options) {
  const OperationScope scope("scatter_nd");
  Tensor result = x;
  write_index(result, coordinates_of(indices, x), values, {}, options);
  return result;
}

}  // namespace raddle
