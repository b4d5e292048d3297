// Pads, rolls and repeats: copies whose source position along each axis follows from the result's.

#include <algorithm>
#include <limits>

#include "core/arithmetic.h"
#include "kernels/manipulation/remap.h"
#include "kernels/row/few_columns.h"
#include "ops/channels_last.h"
#include "ops/pointwise.h"
#include "raddle/creation.h"
#include "raddle/indexing.h"
#include "raddle/manipulation.h"

namespace raddle {
namespace {

using kernels::AxisMap;
using ops::OperationScope;
using Rule = AxisMap::Rule;

/// `validate_shape` refuses it.
constexpr std::int64_t too_long = std::numeric_limits<std::int64_t>::max();

std::vector<AxisMap> unchanged_axes(const Tensor& x) {
  std::vector<AxisMap> axes(x.ndim());
  for (int axis = 0; axis < x.ndim(); ++axis)
    axes[axis] = {Rule::same, x.shape()[axis], x.strides()[axis], x.shape()[axis]};
  return axes;
}

Tensor remap(const Tensor& x, std::vector<AxisMap> axes, Scalar fill = 0) {
  Shape shape;
  for (const AxisMap& axis : axes) shape.push_back(axis.extent);
  if (validate_shape(OperationScope::name(), shape) == 0 || x.size() == 0)
    return ops::fill(fill, shape, x.dtype(), x.device());
  if (ops::passes_on_channels_last(x)) {
    std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
    return ops::channels_from_end(remap(ops::channels_to_end(x), std::move(axes), fill));
  }
  std::vector<AxisMap> merged = kernels::collapse(axes);
  if (std::all_of(merged.begin(), merged.end(), [](const AxisMap& axis) { return axis.rule == Rule::same; }))
    return copy(x);
  if (merged.back().stride != 1) {
    // A plain copy has tiles for reading across the grain.
    const Tensor dense = copy(x);
    for (int axis = 0; axis < x.ndim(); ++axis) axes[axis].stride = dense.strides()[axis];
    return remap(dense, std::move(axes), fill);
  }
  return fusion::run(std::make_shared<kernels::Remap>(std::move(merged), fill), {&x, 1}, shape, x.dtype(),
                     x.device());
}

/// There is a width for each axis. A negative one crops, by no more than there is.
Tensor pad_axes(const Tensor& x, const std::vector<PadWidth>& widths, PadMode mode, Scalar value) {
  const Rule rule = mode == PadMode::constant  ? Rule::constant
                    : mode == PadMode::reflect ? Rule::reflect
                    : mode == PadMode::edge    ? Rule::edge
                                               : Rule::wrap;
  if (mode != PadMode::constant) value = 0;
  ops::require_fits(value, x.dtype());
  if (value.kind() == DTypeKind::complex && !is_complex(x.dtype()))
    fail<TypeError>("pad: a complex value does not fit {}. Cast the tensor first.", x.dtype());
  std::vector<AxisMap> axes = unchanged_axes(x);
  for (int i = 0; i < x.ndim(); ++i) {
    AxisMap& axis = axes[i];
    axis.rule = rule;
    axis.shift = widths[i].before;
    const std::optional<std::int64_t> added = checked_add(widths[i].before, widths[i].after);
    axis.extent = added ? checked_add(axis.size, *added).value_or(too_long) : too_long;
    if (axis.size == 0 && axis.extent > 0 && mode != PadMode::constant) {
      fail<ValueError>("pad: axis {} of shape {} is empty, so only the constant mode can pad it.", i,
                       x.shape());
    }
  }
  return remap(x, std::move(axes), value);
}

std::int64_t floored_remainder(std::int64_t a, std::int64_t b) { return (a % b + b) % b; }

}  // namespace

Tensor pad(const Tensor& x, const std::vector<PadWidth>& pad_width, PadOptions options) {
  const OperationScope scope("pad");
  if (pad_width.size() != 1 && std::ssize(pad_width) != x.ndim()) {
    fail<ValueError>("pad: {} pairs of widths do not fit shape {}. Give one for each axis, or one for all.",
                     pad_width.size(), x.shape());
  }
  for (const PadWidth& width : pad_width) {
    if (width.before >= 0 && width.after >= 0) continue;
    fail<ValueError>("pad: the widths ({}, {}) must not be negative. Slice the tensor to crop it.",
                     width.before, width.after);
  }
  return pad_axes(x, pad_width.size() == 1 ? std::vector(x.ndim(), pad_width[0]) : pad_width, options.mode,
                  options.constant_values);
}

Tensor nn::pad(const Tensor& x, const Shape& pad, PadMode mode, Scalar value) {
  const OperationScope scope("pad");
  if (pad.size() % 2 != 0 || pad.size() > 2 * x.ndim()) {
    fail<ValueError>("pad: {} must be pairs of widths for the last axes of shape {}, the last axis first.",
                     pad, x.shape());
  }
  std::vector<PadWidth> widths(x.ndim());
  std::vector<Index> kept(x.ndim(), Slice{});
  bool grows = false;
  for (int i = 0; i < pad.size(); i += 2) {
    const int axis = x.ndim() - 1 - i / 2;
    const std::int64_t size = x.shape()[axis];
    const PadWidth cut = {std::min<std::int64_t>(pad[i], 0), std::min<std::int64_t>(pad[i + 1], 0)};
    if (cut.before < -size || cut.after < -size - cut.before) {
      fail<ValueError>("pad: {} crops more than axis {} of shape {} has.", pad, axis, x.shape());
    }
    widths[axis] = {pad[i], pad[i + 1]};
    grows |= pad[i] > 0 || pad[i + 1] > 0;
    kept[axis] = Slice{-cut.before, size + cut.after};
    // As in PyTorch, the other modes draw on what is cropped.
    if (mode == PadMode::circular) widths[axis] = {pad[i] - cut.before, pad[i + 1] - cut.after};
  }
  if (!grows) return slice(x, kept);
  return pad_axes(mode == PadMode::circular ? slice(x, kept) : x, widths, mode, value);
}

Tensor roll(const Tensor& x, const Shape& shift, const Axes& axes) {
  const OperationScope scope("roll");
  const int count = axes.is_all() ? 1 : axes.list().size();
  if (shift.size() != 1 && shift.size() != count) {
    fail<ValueError>("roll: the shifts {} do not fit {} axes. Give one for each axis, or one for all.", shift,
                     count);
  }
  if (axes.is_all()) return reshape(roll(reshape(x, {x.size()}), shift, 0), x.shape());
  std::vector<AxisMap> maps = unchanged_axes(x);
  for (int i = 0; i < count; ++i) {
    AxisMap& axis = maps[normalize_axis("roll", axes.list()[i], x.ndim())];
    if (axis.size == 0) continue;
    axis.rule = Rule::wrap;
    axis.shift = floored_remainder(axis.shift + shift[shift.size() == 1 ? 0 : i] % axis.size, axis.size);
  }
  return remap(x, std::move(maps));
}

Tensor repeat(const Tensor& x, std::int64_t repeats, std::optional<int> axis) {
  // A broadcast fuses on both sides, but its vectors are no longer than the runs that it writes.
  constexpr std::int64_t short_run = 16;
  constexpr std::int64_t small_tensor = 16 << 10;
  const OperationScope scope("repeat");
  if (repeats < 0) fail<ValueError>("repeat: the count {} must not be negative.", repeats);
  if (!axis) return repeat(reshape(x, {x.size()}), repeats, 0);
  const int along = normalize_axis("repeat", *axis, x.ndim());
  Shape shape = x.shape();
  shape[along] = checked_multiply(shape[along], repeats).value_or(too_long);
  validate_shape("repeat", shape);
  const bool is_innermost =
      std::all_of(shape.begin() + along + 1, shape.end(), [](std::int64_t size) { return size == 1; });
  const bool is_gpu = runtime::Backend::of(x.device()).capabilities().is_gpu();
  const bool suits_broadcast = is_gpu ? repeats <= 1 : kernels::is_small_stride(repeats);
  if (is_innermost && !suits_broadcast && repeats < short_run && x.size() > small_tensor) {
    std::vector<AxisMap> maps = unchanged_axes(x);
    maps[along].rule = Rule::stretch;
    maps[along].extent = shape[along];
    return remap(x, std::move(maps));
  }
  Shape runs = x.shape();
  Strides strides = x.strides();
  runs.insert(along + 1, repeats);
  strides.insert(along + 1, 0);
  // This leaves a tensor with the most axes room for the new one.
  for (int i = runs.size() - 1; i >= 0; --i) {
    if (runs[i] != 1) continue;
    runs.erase(i);
    strides.erase(i);
  }
  return reshape(fusion::view(x, runs, strides, fusion::offset_of(x)), shape);
}

Tensor repeat(const Tensor& x, const Tensor& repeats, std::optional<int> axis) {
  const OperationScope scope("repeat");
  if (!is_integer(repeats.dtype()))
    fail<TypeError>("repeat: counts must be integers, not {}.", repeats.dtype());
  if (!axis) return repeat(reshape(x, {x.size()}), repeats, 0);
  const int along = normalize_axis("repeat", *axis, x.ndim());
  if (!broadcasts_to(repeats.shape(), {x.shape()[along]})) {
    fail<ValueError>("repeat: counts of shape {} do not fit axis {} of shape {}. Give one for each element.",
                     repeats.shape(), along, x.shape());
  }
  const std::vector<std::int64_t> counts = repeats.to_vector<std::int64_t>();
  if (counts.size() == 1) return repeat(x, counts[0], along);
  Shape shape = x.shape();
  shape[along] = 0;
  for (const std::int64_t count : counts) {
    if (count < 0) fail<ValueError>("repeat: the count {} must not be negative.", count);
    shape[along] = checked_add(shape[along], count).value_or(too_long);
  }
  if (validate_shape("repeat", shape) == 0) return fusion::allocate(shape, x.dtype(), x.device());
  // Claiming the device's memory first turns an absurd count into a MemoryError that names the operation.
  fusion::allocate({shape[along]}, int64, x.device());
  std::vector<std::int64_t> positions;
  positions.reserve(shape[along]);
  for (std::int64_t i = 0; i < std::ssize(counts); ++i) positions.insert(positions.end(), counts[i], i);
  return take(x, asarray(positions, x.device()), along);
}

}  // namespace raddle
