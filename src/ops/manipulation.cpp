#include "raddle/manipulation.h"

#include <algorithm>
#include <numeric>

#include "ops/pointwise.h"

namespace raddle {
namespace {

using fusion::offset_of;
using fusion::view;
using ops::OperationScope;

Shape resolve_unknown_size(const Tensor& x, const Shape& wanted) {
  Shape shape = wanted;
  std::int64_t* unknown = std::find(shape.begin(), shape.end(), -1);
  if (unknown != shape.end()) *unknown = 1;
  if (std::count(shape.begin(), shape.end(), -1) > 0) {
    fail<ValueError>("{}: only one size of {} may be -1.", OperationScope::name(), wanted);
  }
  const std::int64_t known = validate_shape(OperationScope::name(), shape);
  if (unknown != shape.end() && known > 0) *unknown = x.size() / known;
  if (element_count(shape) != x.size() || (unknown != shape.end() && known == 0)) {
    fail<ValueError>("{}: the {} elements of {} do not fit the shape {}.", OperationScope::name(), x.size(),
                     x.shape(), wanted);
  }
  return shape;
}

Tensor without_axis(const Tensor& x, int axis, std::int64_t position) {
  Shape shape = x.shape();
  Strides strides = x.strides();
  shape.erase(axis);
  strides.erase(axis);
  return view(x, std::move(shape), std::move(strides), offset_of(x) + position * x.strides()[axis]);
}

}  // namespace

Tensor reshape(const Tensor& x, const Shape& shape) {
  const OperationScope scope("reshape");
  Shape target = resolve_unknown_size(x, shape);
  std::optional<Strides> strides = reshaped_strides(x.shape(), x.strides(), target);
  if (!strides) return reshape(copy(x), target);
  return view(x, std::move(target), std::move(*strides), offset_of(x));
}

Tensor permute_dims(const Tensor& x, const Shape& axes) {
  const OperationScope scope("permute_dims");
  if (axes.size() != x.ndim()) {
    fail<ValueError>("permute_dims: axes {} must name each axis of shape {} once.", axes, x.shape());
  }
  axis_mask("permute_dims", Axes(axes), x.ndim());
  Shape shape = axes;
  Strides strides = axes;
  for (int axis = 0; axis < axes.size(); ++axis) {
    const int source = normalize_axis("permute_dims", axes[axis], x.ndim());
    shape[axis] = x.shape()[source];
    strides[axis] = x.strides()[source];
  }
  return view(x, std::move(shape), std::move(strides), offset_of(x));
}

Tensor swapaxes(const Tensor& x, int first, int second) {
  const OperationScope scope("swapaxes");
  first = normalize_axis("swapaxes", first, x.ndim());
  second = normalize_axis("swapaxes", second, x.ndim());
  Shape shape = x.shape();
  Strides strides = x.strides();
  std::swap(shape[first], shape[second]);
  std::swap(strides[first], strides[second]);
  return view(x, std::move(shape), std::move(strides), offset_of(x));
}

Tensor moveaxis(const Tensor& x, int source, int destination) {
  const OperationScope scope("moveaxis");
  source = normalize_axis(OperationScope::name(), source, x.ndim());
  Shape order = x.shape();
  std::iota(order.begin(), order.end(), 0);
  order.erase(source);
  order.insert(normalize_axis("moveaxis", destination, x.ndim()), source);
  return permute_dims(x, order);
}

Tensor matrix_transpose(const Tensor& x) {
  if (x.ndim() < 2)
    fail<ValueError>("matrix_transpose: needs at least two axes, but the shape is {}.", x.shape());
  return swapaxes(x, -2, -1);
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  const OperationScope scope("broadcast_to");
  validate_shape(OperationScope::name(), shape);
  if (!broadcasts_to(x.shape(), shape)) {
    fail<ValueError>("{}: shape {} does not broadcast to {}.", OperationScope::name(), x.shape(), shape);
  }
  return view(x, shape, broadcast_strides(x.shape(), x.strides(), shape), offset_of(x));
}

Tensor expand_dims(const Tensor& x, int axis) {
  const OperationScope scope("expand_dims");
  Shape shape = x.shape();
  shape.insert(normalize_axis(OperationScope::name(), axis, x.ndim() + 1), 1);
  return reshape(x, shape);
}

Tensor squeeze(const Tensor& x, const Axes& axes) {
  const OperationScope scope("squeeze");
  const std::uint64_t mask = axis_mask("squeeze", axes, x.ndim());
  Shape shape;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const std::int64_t size = x.shape()[axis];
    if (has_axis(mask, axis) && size != 1 && !axes.is_all()) {
      fail<ValueError>("squeeze: axis {} of shape {} does not have size 1.", axis, x.shape());
    }
    if (!has_axis(mask, axis) || size != 1) shape.push_back(size);
  }
  return reshape(x, shape);
}

Tensor flip(const Tensor& x, const Axes& axes) {
  const OperationScope scope("flip");
  const std::uint64_t mask = axis_mask("flip", axes, x.ndim());
  Strides strides = x.strides();
  std::int64_t offset = offset_of(x);
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (!has_axis(mask, axis) || x.shape()[axis] <= 1) continue;
    offset += (x.shape()[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }
  return view(x, x.shape(), std::move(strides), offset);
}

std::vector<Tensor> unstack(const Tensor& x, int axis) {
  const OperationScope scope("unstack");
  axis = normalize_axis("unstack", axis, x.ndim());
  std::vector<Tensor> parts(x.shape()[axis]);
  for (std::int64_t i = 0; i < std::ssize(parts); ++i) parts[i] = without_axis(x, axis, i);
  return parts;
}

Tensor contiguous(const Tensor& x) {
  const OperationScope scope("contiguous");
  return x.is_contiguous() ? x : copy(x);
}

Tensor copy(const Tensor& x) {
  const OperationScope scope("copy");
  return ops::fill(x, x.shape(), x.dtype(), x.device());
}

}  // namespace raddle
