// Views that cut, overlap or repeat a tensor's elements, and the operations made of them.

#include <algorithm>
#include <limits>

#include "core/arithmetic.h"
#include "ops/pointwise.h"
#include "raddle/elementwise.h"
#include "raddle/indexing.h"
#include "raddle/manipulation.h"

namespace raddle {
namespace {

using fusion::offset_of;
using fusion::view;
using ops::OperationScope;

Tensor part_of(const Tensor& x, int axis, const Slice& range) {
  std::vector<Index> subscript(axis + 1, Slice{});
  subscript[axis] = range;
  return slice(x, subscript);
}

}  // namespace

Tensor unfold(const Tensor& x, int axis, std::int64_t size, std::int64_t step) {
  const OperationScope scope("unfold");
  axis = normalize_axis("unfold", axis, x.ndim());
  const std::int64_t length = x.shape()[axis];
  if (size < 0 || size > length || step < 1) {
    fail<ValueError>(
        "unfold: windows of {} in steps of {} do not fit axis {} of shape {}. The size must be from 0 to {}, "
        "and the step at least 1.",
        size, step, axis, x.shape(), length);
  }
  Shape shape = x.shape();
  Strides strides = x.strides();
  shape[axis] = (length - size) / step + 1;
  if (shape[axis] > 1) strides[axis] *= step;
  shape.push_back(size);
  strides.push_back(x.strides()[axis]);
  validate_shape("unfold", shape);
  return view(x, std::move(shape), std::move(strides), offset_of(x));
}

Tensor diagonal(const Tensor& x, std::int64_t offset, int axis1, int axis2) {
  const OperationScope scope("diagonal");
  const char* name = OperationScope::name();
  if (x.ndim() < 2) fail<ValueError>("{}: needs at least two axes, but the shape is {}.", name, x.shape());
  axis_mask(name, {axis1, axis2}, x.ndim());
  axis1 = normalize_axis(name, axis1, x.ndim());
  axis2 = normalize_axis(name, axis2, x.ndim());
  offset = std::clamp(offset, -x.shape()[axis1], x.shape()[axis2]);
  const std::int64_t row = std::max<std::int64_t>(-offset, 0);
  const std::int64_t column = std::max<std::int64_t>(offset, 0);
  const std::int64_t length = std::min(x.shape()[axis1] - row, x.shape()[axis2] - column);
  Shape shape = x.shape();
  Strides strides = x.strides();
  for (const int axis : {std::max(axis1, axis2), std::min(axis1, axis2)}) {
    shape.erase(axis);
    strides.erase(axis);
  }
  shape.push_back(length);
  strides.push_back(x.strides()[axis1] + x.strides()[axis2]);
  const std::int64_t first = length > 0 ? row * x.strides()[axis1] + column * x.strides()[axis2] : 0;
  return view(x, std::move(shape), std::move(strides), offset_of(x) + first);
}

std::vector<Tensor> split(const Tensor& x, std::int64_t sections, int axis) {
  const OperationScope scope("split");
  axis = normalize_axis("split", axis, x.ndim());
  if (sections < 1 || x.shape()[axis] % sections != 0) {
    fail<ValueError>("split: axis {} of shape {} does not make {} equal parts. Give the positions to cut at.",
                     axis, x.shape(), sections);
  }
  const std::int64_t length = x.shape()[axis] / sections;
  std::vector<Tensor> parts(sections);
  for (std::int64_t i = 0; i < sections; ++i) parts[i] = part_of(x, axis, {i * length, (i + 1) * length});
  return parts;
}

std::vector<Tensor> split(const Tensor& x, const Shape& indices, int axis) {
  const OperationScope scope("split");
  axis = normalize_axis("split", axis, x.ndim());
  std::vector<Tensor> parts(indices.size() + 1);
  for (int i = 0; i <= indices.size(); ++i) {
    parts[i] =
        part_of(x, axis, {i > 0 ? indices[i - 1] : 0, i < indices.size() ? indices[i] : x.shape()[axis]});
  }
  return parts;
}

std::vector<Tensor> broadcast_arrays(const std::vector<Tensor>& tensors) {
  const OperationScope scope("broadcast_arrays");
  Shape shape;
  for (const Tensor& x : tensors) {
    std::optional<Shape> both = try_broadcast(shape, x.shape());
    if (!both) fail<ValueError>("broadcast_arrays: shapes {} and {} do not broadcast.", shape, x.shape());
    shape = std::move(*both);
  }
  std::vector<Tensor> views = tensors;
  for (Tensor& x : views) x = broadcast_to(x, shape);
  return views;
}

Tensor tile(const Tensor& x, const Shape& repetitions) {
  const OperationScope scope("tile");
  validate_shape("tile", repetitions);
  Shape shape;
  Shape blocks;
  Strides strides;
  const auto add_axis = [&](std::int64_t size, std::int64_t stride) {
    if (size == 1) return;
    blocks.push_back(size);
    strides.push_back(stride);
  };
  for (int back = std::max(x.ndim(), repetitions.size()); back > 0; --back) {
    const int axis = x.ndim() - back;
    const std::int64_t size = axis >= 0 ? x.shape()[axis] : 1;
    const std::int64_t count = back <= repetitions.size() ? repetitions[repetitions.size() - back] : 1;
    shape.push_back(checked_multiply(size, count).value_or(std::numeric_limits<std::int64_t>::max()));
    add_axis(count, 0);
    if (axis >= 0) add_axis(size, x.strides()[axis]);
  }
  if (validate_shape("tile", shape) == 0) return fusion::allocate(shape, x.dtype(), x.device());
  return reshape(view(x, std::move(blocks), std::move(strides), offset_of(x)), shape);
}

Tensor diff(const Tensor& x, const DiffOptions& options) {
  const OperationScope scope("diff");
  const int axis = normalize_axis("diff", options.axis, x.ndim());
  if (options.n < 0) fail<ValueError>("diff: the order {} must not be negative.", options.n);
  std::vector<Tensor> parts = {options.prepend, x, options.append};
  std::erase_if(parts, [](const Tensor& part) { return !part.defined(); });
  Tensor result = parts.size() > 1 ? concat(parts, axis) : x;
  for (std::int64_t round = 0; round < options.n && result.shape()[axis] > 0; ++round) {
    const Tensor later = part_of(result, axis, {1});
    const Tensor earlier = part_of(result, axis, {0, -1});
    result = result.dtype() == bool_ ? later != earlier : later - earlier;
  }
  return result;
}

}  // namespace raddle
