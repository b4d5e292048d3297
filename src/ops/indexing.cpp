#include "ops/indexing.h"

#include <algorithm>

#include "ops/pointwise.h"
#include "raddle/elementwise.h"
#include "raddle/embedding.h"
#include "raddle/manipulation.h"

namespace raddle {
namespace {

using fusion::offset_of;
using fusion::view;
using ops::OperationScope;

struct Region {
  Shape shape;
  Layout layout;
};

void add_slice(Region& region, const Slice& range, std::int64_t size, std::int64_t stride) {
  if (range.step == 0) fail<ValueError>("{}: a slice's step must not be 0.", OperationScope::name());
  const std::int64_t step = std::clamp(range.step, -size - 1, size + 1);
  const std::int64_t low = step > 0 ? 0 : -1;
  const std::int64_t high = low + size;
  const auto bound = [&](std::optional<std::int64_t> given, std::int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + size : *given, low, high) : otherwise;
  };
  const std::int64_t start = bound(range.start, step > 0 ? low : high);
  const std::int64_t stop = bound(range.stop, step > 0 ? high : low);
  const std::int64_t length = std::max<std::int64_t>((stop - start + step - (step > 0 ? 1 : -1)) / step, 0);
  region.shape.push_back(length);
  region.layout.strides.push_back(length > 1 ? stride * step : stride);
  if (length > 0) region.layout.offset += start * stride;
}

Region region_of(const Tensor& x, std::span<const Index> indices) {
  const char* name = OperationScope::name();
  int consumed = 0;
  int ellipses = 0;
  for (const Index& index : indices) {
    ellipses += std::holds_alternative<Ellipsis>(index) ? 1 : 0;
    consumed += std::holds_alternative<Slice>(index) || std::holds_alternative<std::int64_t>(index) ? 1 : 0;
  }
  if (ellipses > 1) fail<IndexError>("{}: a subscript can have only one ellipsis.", name);
  if (consumed > x.ndim())
    fail<IndexError>("{}: {} indices are too many for shape {}.", name, consumed, x.shape());

  Region region{{}, {{}, offset_of(x)}};
  int axis = 0;
  const auto keep_axes = [&](int count) {
    for (; count > 0; --count, ++axis) add_slice(region, {}, x.shape()[axis], x.strides()[axis]);
  };
  for (const Index& index : indices) {
    if (const auto* range = std::get_if<Slice>(&index)) {
      add_slice(region, *range, x.shape()[axis], x.strides()[axis]);
      ++axis;
    } else if (const auto* position = std::get_if<std::int64_t>(&index)) {
      const std::int64_t size = x.shape()[axis];
      if (*position < -size || *position >= size) {
        fail<IndexError>("{}: index {} is out of range for axis {} of shape {}.", name, *position, axis,
                         x.shape());
      }
      region.layout.offset += (*position < 0 ? *position + size : *position) * x.strides()[axis++];
    } else if (std::holds_alternative<NewAxis>(index)) {
      add_slice(region, {}, 1, 1);
    } else {
      keep_axes(x.ndim() - consumed);
    }
  }
  keep_axes(x.ndim() - axis);
  validate_shape(name, region.shape);
  return region;
}

/// `source` has the result's shape, and stays at index 0 of `x`'s `axis`.
Tensor gather(const Tensor& x, int axis, const Tensor& source, const Tensor& indices, bool wraps) {
  ops::require_indices(indices, x, axis, validate_shape(OperationScope::name(), source.shape()));
  return fusion::gather(source, indices, {x.shape()[axis], x.strides()[axis], wraps});
}

Tensor take_from_axis(const Tensor& x, const Tensor& indices, int axis, bool wraps) {
  axis = normalize_axis(OperationScope::name(), axis, x.ndim());
  Shape shape = x.shape();
  Strides strides = x.strides();
  shape.erase(axis);
  strides.erase(axis);
  Shape index_shape = indices.shape();
  for (int i = 0; i < indices.ndim(); ++i) {
    shape.insert(axis + i, indices.shape()[i]);
    strides.insert(axis + i, 0);
  }
  for (int later = axis + 1; later < x.ndim(); ++later) index_shape.push_back(1);
  return gather(x, axis, view(x, shape, strides, offset_of(x)), reshape(indices, index_shape), wraps);
}

}  // namespace

Tensor ops::conform(const Operand& value, const Tensor& x, const Shape& region) {
  if (value.tensor() == nullptr) return ops::fill(value, region, x.dtype(), x.device());
  Tensor source = *value.tensor();
  while (source.ndim() > region.size() && source.shape()[0] == 1) source = squeeze(source, 0);
  if (!broadcasts_to(source.shape(), region)) {
    fail<ValueError>("{}: a value of shape {} does not broadcast to the region's shape {}.",
                     OperationScope::name(), value.tensor()->shape(), region);
  }
  return source.dtype() == x.dtype() ? source : astype(source, x.dtype());
}

void ops::make_writable(Tensor& x, WriteOptions options) {
  if (fusion::is_writable(x)) return;
  if (options.in_place) {
    fail<ValueError>(
        "{}: cannot write in place: the memory is borrowed, broadcast, or shared with another tensor. "
        "Drop the other tensor, or allow a copy.",
        OperationScope::name());
  }
  fusion::replace(x, copy(x));
}

void ops::require_indices(const Tensor& indices, const Tensor& x, int axis, std::int64_t count) {
  const char* name = OperationScope::name();
  if (!is_integer(indices.dtype()))
    fail<TypeError>("{}: indices must be integers, not {}.", name, indices.dtype());
  if (x.shape()[axis] == 0 && count > 0)
    fail<IndexError>("{}: every index is out of range for axis {} of shape {}.", name, axis, x.shape());
}

Shape ops::shape_along_axis(const Tensor& x, const Tensor& indices, int axis) {
  Shape others = x.shape();
  others[axis] = 1;
  const std::optional<Shape> shape = try_broadcast(others, indices.shape());
  if (indices.ndim() == x.ndim() && shape) return *shape;
  fail<ValueError>(
      "{}: indices of shape {} must have as many axes as {}, and broadcast with it beyond axis {}.",
      OperationScope::name(), indices.shape(), x.shape(), axis);
}

Tensor slice(const Tensor& x, std::span<const Index> indices) {
  const OperationScope scope("slice");
  Region region = region_of(x, indices);
  return view(x, std::move(region.shape), std::move(region.layout.strides), region.layout.offset);
}

void write_slice(Tensor& x, std::span<const Index> indices, const Operand& value, WriteOptions options) {
  const OperationScope scope("write_slice");
  Region region = region_of(x, indices);
  const Tensor source = ops::conform(value, x, region.shape);
  if (!fusion::is_writable(x)) {
    ops::make_writable(x, options);
    region = region_of(x, indices);
  }
  fusion::write(x, region.shape, region.layout, source);
}

Tensor take(const Tensor& x, const Tensor& indices, int axis) {
  const OperationScope scope("take");
  return take_from_axis(x, indices, axis, true);
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, int axis) {
  const OperationScope scope("take_along_axis");
  axis = normalize_axis("take_along_axis", axis, x.ndim());
  const Shape shape = ops::shape_along_axis(x, indices, axis);
  Shape others = x.shape();
  others[axis] = 1;
  return gather(x, axis, view(x, shape, broadcast_strides(others, x.strides(), shape), offset_of(x)), indices,
                true);
}

Tensor nn::embedding(const Tensor& indices, const Tensor& weight) {
  const OperationScope scope("embedding");
  if (weight.ndim() != 2)
    fail<ValueError>("embedding: weight must be [count, size], not {}.", weight.shape());
  return take_from_axis(weight, indices, 0, false);
}

}  // namespace raddle
