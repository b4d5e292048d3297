// NumPy's advanced indexing. A subscript's tensors become one index into the memory behind a view.

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "ops/gather.h"
#include "ops/indexing.h"
#include "ops/pointwise.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"

namespace raddle {
namespace {

using fusion::offset_of;
using ops::OperationScope;

bool is_mask(const Tensor& index) { return index.dtype() == bool_; }

struct Subscript {
  struct Array {
    Tensor values;
    std::size_t entry = 0;  ///< Where its first whole slice is in `basic`.
  };

  explicit Subscript(std::span<const AdvancedIndex> indices) {
    basic.reserve(indices.size());
    std::optional<std::size_t> last_pick;
    for (std::size_t i = 0; i < indices.size(); ++i) {
      if (std::holds_alternative<Tensor>(indices[i]) || std::holds_alternative<std::int64_t>(indices[i])) {
        is_adjacent &= !last_pick || *last_pick == i - 1;
        last_pick = i;
      }
      std::visit([this](const auto& entry) { add(entry); }, indices[i]);
    }
  }

  void add(const Index& index) { basic.push_back(index); }
  void add(const Tensor& values) {
    if (!is_mask(values) && !is_integer(values.dtype()))
      fail<TypeError>("{}: indices must be integers or bool, not {}.", OperationScope::name(),
                      values.dtype());
    const bool adds_axis = is_mask(values) && values.ndim() == 0;
    arrays.push_back({adds_axis ? reshape(values, {1}) : values, basic.size()});
    basic.insert(basic.end(), is_mask(values) ? arrays.back().values.ndim() : 1,
                 adds_axis ? Index(newaxis) : Index(Slice{}));
  }

  /// The axis of `view`, which is `x[basic]`, that `array` starts at.
  int axis_of(const Array& array, const Tensor& view) const {
    const auto entry = basic.begin() + static_cast<std::ptrdiff_t>(array.entry);
    const auto makes_axis = [](const Index& index) { return !std::holds_alternative<std::int64_t>(index); };
    const auto is_ellipsis = [](const Index& index) { return std::holds_alternative<Ellipsis>(index); };
    const auto axis = static_cast<int>(std::any_of(basic.begin(), entry, is_ellipsis)
                                           ? view.ndim() - std::count_if(entry, basic.end(), makes_axis)
                                           : std::count_if(basic.begin(), entry, makes_axis));
    const Shape& shape = array.values.shape();
    if (is_mask(array.values) && !std::equal(shape.begin(), shape.end(), view.shape().begin() + axis)) {
      fail<IndexError>("{}: a mask of shape {} does not match {} at axis {}.", OperationScope::name(), shape,
                       view.shape(), axis);
    }
    return axis;
  }

  std::vector<Index> basic;  ///< With a whole slice for each axis that an array indexes.
  std::vector<Array> arrays;
  /// Whether the arrays and integers stand side by side. If not, NumPy puts the arrays' axes first.
  bool is_adjacent = true;
};

/// Indices along one axis.
struct Pick {
  Tensor indices;
  std::int64_t extent = 0;
  std::int64_t stride = 0;
};

/// What a subscript's arrays choose from a view.
struct Selection {
  Selection(const Tensor& view, const Subscript& subscript) : layout{{}, offset_of(view)} {
    std::uint64_t picked_axes = 0;
    std::vector<Pick> picks;
    for (const Subscript::Array& array : subscript.arrays) {
      const int axis = subscript.axis_of(array, view);
      if (picks.empty() && subscript.is_adjacent) first = axis;
      for (int i = 0; i < (is_mask(array.values) ? array.values.ndim() : 1); ++i)
        picked_axes |= std::uint64_t{1} << (axis + i);
      if (is_mask(array.values)) {
        add_mask(picks, view, array.values, axis);
      } else {
        picks.push_back({array.values, view.shape()[axis], view.strides()[axis]});
      }
    }
    for (int axis = 0; axis < view.ndim(); ++axis) {
      if (has_axis(picked_axes, axis)) continue;
      others.push_back(view.shape()[axis]);
      layout.strides.push_back(view.strides()[axis]);
    }
    pick = picks.size() == 1 ? picks[0] : merged(picks);
    if (pick.extent == 0 && pick.indices.size() > 0)
      fail<IndexError>("{}: every index is out of range for an empty axis of shape {}.",
                       OperationScope::name(), view.shape());
  }

  static void add_mask(std::vector<Pick>& picks, const Tensor& view, const Tensor& mask, int axis) {
    const Strides strides(std::span(view.strides().data() + axis, static_cast<std::size_t>(mask.ndim())));
    const Tensor positions = ops::true_positions(mask);
    if (const std::optional<Strides> flat = reshaped_strides(mask.shape(), strides, {mask.size()}))
      return picks.push_back({positions, mask.size(), (*flat)[0]});
    const std::vector<Tensor> coordinates = ops::unravel(positions, mask.shape());
    for (int i = 0; i < mask.ndim(); ++i) picks.push_back({coordinates[i], mask.shape()[i], strides[i]});
  }

  /// One index that counts from the lowest element that the picks can reach, so no strides call for a copy.
  Pick merged(const std::vector<Pick>& picks) {
    Shape shape;
    std::int64_t unit = 0;
    for (const Pick& one : picks) {
      const std::optional<Shape> both = try_broadcast(shape, one.indices.shape());
      if (!both) {
        fail<IndexError>("{}: arrays of the shapes {} and {} do not broadcast together.",
                         OperationScope::name(), shape, one.indices.shape());
      }
      shape = *both;
      unit = std::gcd(unit, one.stride);
    }
    const Device device = picks[0].indices.device();
    if (element_count(shape) == 0) return {fusion::allocate(shape, int32, device)};
    Pick all{{}, 1, std::max<std::int64_t>(unit, 1)};
    for (const Pick& one : picks) all.extent += std::abs(one.stride) / all.stride * (one.extent - 1);
    for (const Pick& one : picks) {
      // Each index is wrapped and checked against its own axis, so that it cannot run on into the next.
      const DType dtype = fusion::integers_for(0, std::max(all.extent, one.extent));
      Tensor steps = take(arange(one.extent, dtype, device), one.indices);
      if (one.stride < 0) {
        layout.offset += one.stride * (one.extent - 1);
        steps = (one.extent - 1) - steps;
      }
      steps = steps * (std::abs(one.stride) / all.stride);
      all.indices = all.indices.defined() ? all.indices + steps : steps;
    }
    return all;
  }

  /// `around` with `middle` where the indices' axes go.
  Shape spliced(Shape around, const Shape& middle) const {
    for (int i = 0; i < middle.size(); ++i) around.insert(first + i, middle[i]);
    return around;
  }
  Shape shape() const { return spliced(others, pick.indices.shape()); }
  /// The indices as `shape`, lined up with their axes.
  Tensor aligned_indices(Shape shape) const {
    for (int axis = first; axis < others.size(); ++axis) shape.push_back(1);
    return reshape(pick.indices, shape);
  }

  Shape others;   ///< The axes that no array indexes.
  Layout layout;  ///< Of those.
  int first = 0;  ///< Where the indices' axes go among them.
  Pick pick;
};

/// `x[subscript.basic]` with one value where the subscript's one mask is true.
Tensor filled_where_true(const Tensor& x, const Subscript& subscript, const Operand& value) {
  const Tensor view = slice(x, subscript.basic);
  const Tensor& mask = subscript.arrays[0].values;
  const int axis = subscript.axis_of(subscript.arrays[0], view);
  Shape aligned = mask.shape();
  while (aligned.size() < view.ndim() - axis) aligned.push_back(1);
  return where(reshape(mask, aligned), ops::conform(value, x, {}), view);
}

}  // namespace

Tensor index(const Tensor& x, std::span<const AdvancedIndex> indices) {
  const bool has_arrays = std::any_of(indices.begin(), indices.end(), [](const AdvancedIndex& entry) {
    return std::holds_alternative<Tensor>(entry);
  });
  const OperationScope scope(has_arrays ? "take" : "slice");
  const Subscript subscript(indices);
  Tensor view = slice(x, subscript.basic);
  if (!has_arrays) return view;
  if (const Subscript::Array& array = subscript.arrays[0];
      subscript.arrays.size() == 1 && is_mask(array.values) && array.values.shape() == view.shape() &&
      view.is_contiguous())
    return ops::true_elements(view, array.values);
  const Selection chosen(view, subscript);
  const Pick& pick = chosen.pick;
  const Strides strides = chosen.spliced(chosen.layout.strides, Strides::filled(pick.indices.ndim(), 0));
  validate_shape(OperationScope::name(), chosen.shape());
  return fusion::gather(fusion::view(x, chosen.shape(), strides, chosen.layout.offset),
                        chosen.aligned_indices(pick.indices.shape()), {pick.extent, pick.stride});
}

void write_index(Tensor& x, std::span<const AdvancedIndex> indices, const Operand& values, WriteOptions write,
                 ScatterOptions options) {
  const bool replaces = options.reduce == ScatterReduce::none;
  Subscript subscript = [&] {
    const OperationScope scope("write_index");
    return Subscript(indices);
  }();
  if (subscript.arrays.empty() && replaces) return write_slice(x, subscript.basic, values, write);
  const OperationScope scope("write_index");
  if (subscript.arrays.empty()) {
    // A reduction goes through the same path at any subscript: here, that of the one index of a new axis.
    subscript.basic.insert(subscript.basic.begin(), newaxis);
    subscript.arrays.push_back({zeros({}, int32, x.device())});
  }
  const bool is_masked = subscript.arrays.size() == 1 && is_mask(subscript.arrays[0].values);
  if (is_masked && replaces && (values.tensor() == nullptr || values.tensor()->size() == 1))
    return write_slice(x, subscript.basic, filled_where_true(x, subscript, values), write);

  const Tensor original = ops::make_writable_for_scatter(x, write);
  const Selection chosen(slice(x, subscript.basic), subscript);
  const Pick& pick = chosen.pick;
  const Shape shape = chosen.spliced(chosen.others, {pick.indices.size()});
  const Tensor source = ops::conform(values, x, values.tensor() != nullptr ? chosen.shape() : Shape());
  const Layout layout{chosen.spliced(chosen.layout.strides, {pick.stride}), chosen.layout.offset};
  options.unique_indices |= is_masked;
  ops::scatter_values(
      x, {shape, chosen.first, layout, pick.extent, chosen.aligned_indices({pick.indices.size()})},
      reshape(broadcast_to(source, chosen.shape()), shape), options, original);
}

}  // namespace raddle
