// Chooses how a scatter deals with indices that meet, and prepares what that takes.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "kernels/gather/scatter.h"
#include "ops/gather.h"
#include "ops/indexing.h"
#include "ops/pointwise.h"
#include "ops/sort_rows.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"
#include "raddle/settings.h"
#include "raddle/sort.h"

namespace raddle::ops {
namespace {

using fusion::offset_of;
using kernels::ScatterGeometry;
using kernels::ScatterMethod;

Strides strides_over(const Tensor& x, const Shape& shape) {
  return broadcast_strides(x.shape(), x.strides(), shape);
}

/// Merges the dimensions that can be, and leaves a row at the end.
ScatterGeometry collapsed(const ScatterGeometry& given) {
  ScatterGeometry result = given;
  const std::array from = {&given.values, &given.indices, &given.target, &given.table};
  const std::array to = {&result.values, &result.indices, &result.target, &result.table};
  result.shape.clear();
  result.axis = -1;
  for (Strides* strides : to) strides->clear();
  const auto append = [&](std::int64_t size) {
    result.shape.push_back(size);
    for (Strides* strides : to) strides->push_back(0);
  };
  for (int i = 0; i < given.shape.size(); ++i) {
    if (i != given.axis && given.shape[i] == 1) continue;
    bool merges = i != given.axis && result.shape.size() - 1 > result.axis;
    for (std::size_t j = 0; merges && j < to.size(); ++j)
      merges = to[j]->back() == (*from[j])[i] * given.shape[i];
    if (!merges) append(1);
    if (i == given.axis) result.axis = result.shape.size() - 1;
    result.shape.back() *= given.shape[i];
    for (std::size_t j = 0; j < to.size(); ++j) to[j]->back() = (*from[j])[i];
  }
  if (result.axis == result.shape.size() - 1) append(1);
  return result;
}

class ScatterPlan {
 public:
  ScatterPlan(Tensor& x, const ScatterTarget& target, const Tensor& values, ScatterReduce reduce)
      : x_(x),
        target_(target),
        steps_(target.shape[target.axis]),
        geometry_{.shape = target.shape,
                  .axis = target.axis,
                  .values = strides_over(values, target.shape),
                  .indices = strides_over(target.indices, target.shape),
                  .target = target.layout.strides,
                  .table = Strides::filled(target.shape.size(), 0),
                  .target_offset = target.layout.offset - offset_of(x),
                  .extent = target.extent,
                  .reduce = reduce},
        operands_{values, target.indices} {}

  ScatterMethod choose() const {
    const runtime::Capabilities& capabilities = runtime::Backend::of(x_.device()).capabilities();
    const DType dtype = x_.dtype();
    const bool adds = geometry_.reduce == ScatterReduce::add;
    // Memory that is narrower than the sum would round it at every step.
    if (!capabilities.is_gpu())
      return adds && accumulator_of(dtype) != dtype ? ScatterMethod::sorted : ScatterMethod::in_order;
    if (geometry_.reduce != ScatterReduce::none) {
      // Floats arrive in any order, and without autotune every run must give the same bits.
      const bool has_atomic = dtype == float32 ? capabilities.float_atomics && autotune_enabled()
                                               : dtype == int32 || dtype == uint32;
      if (!adds || !has_atomic) return ScatterMethod::sorted;
      return suits_shared_memory(capabilities) ? ScatterMethod::in_shared : ScatterMethod::atomic;
    }
    const ScatterGeometry rows = collapsed(geometry_);
    // Looking ahead saves two launches, but reads every index for each row.
    const std::int64_t row_words = rows.shape.back() * size_of(dtype) / 4;
    const std::int64_t always_short = element_count(rows.shape) <= (64 << 10) ? 128 : 16;
    if (rows.indices.back() == 0 && steps_ <= std::clamp<std::int64_t>(row_words, always_short, 512))
      return ScatterMethod::look_ahead;
    // Clearing a table of claims must not cost more than sorting would.
    constexpr std::int64_t small_table = 8 << 20;
    const std::int64_t claims = element_count(own_shape(target_.extent));
    const bool is_dense = target_.extent <= 32 * steps_ && 4 * claims <= capabilities.max_buffer_bytes;
    return (claims <= small_table || is_dense) && steps_ < (std::int64_t{1} << 31) ? ScatterMethod::claimed
                                                                                   : ScatterMethod::sorted;
  }

  void run(ScatterMethod method) {
    geometry_.method = method;
    if (method == ScatterMethod::claimed) claim();
    if (method == ScatterMethod::sorted) {
      const auto [keys, order] = sorted_indices();
      operands_ = {operands_[0], keys, order, searchsorted(keys, keys, {.right = true})};
      add_block_folds(keys, order);
    }
    fusion::update(x_, scatter_routine(collapsed(geometry_)), operands_);
  }

  /// Makes `x` of `original` and the values in one pass, if that is faster than a copy and then `method`.
  bool try_copying(const Tensor& original, ScatterMethod method) {
    Shape targets = target_.shape;
    targets[target_.axis] = target_.extent;
    if (element_count(targets) != x_.size() || !is_row_major(targets, geometry_.target)) return false;
    if (method == ScatterMethod::in_shared) {
      geometry_.method = method;
      operands_.push_back(original);
    } else if (!covers_with_rows()) {
      return false;
    } else if (geometry_.reduce == ScatterReduce::none) {
      geometry_.method = ScatterMethod::claimed;
      claim();
      operands_.push_back(original);
    } else {
      geometry_.method = ScatterMethod::sorted;
      const auto [keys, order] = sorted_indices();
      const Tensor starts =
          searchsorted(reshape(keys, {steps_}), arange(target_.extent + 1, keys.dtype(), x_.device()));
      operands_ = {operands_[0], starts, order, original};
      add_block_folds(keys, order);
    }
    geometry_.copies = true;
    x_ = fusion::run(scatter_routine(collapsed(geometry_)), operands_, x_.shape(), x_.dtype(), x_.device());
    return true;
  }

 private:
  /// Whether there are many lines along the axis, each with indices of its own that are not few.
  bool suits_shared_memory(const runtime::Capabilities& capabilities) const {
    constexpr std::int64_t least_steps = 512;
    const ScatterGeometry lines = collapsed(geometry_);
    const std::int64_t targets = power_of_two_above(target_.extent);
    return lines.shape.back() == 1 && lines.target[lines.axis] == 1 &&
           targets <= kernels::most_shared_targets && 4 * targets <= capabilities.shared_bytes &&
           steps_ >= std::max(least_steps, target_.extent / 2) &&
           element_count(lines.shape) / steps_ >= capabilities.compute_units;
  }

  /// Whether a GPU moves so many whole rows that saving a pass makes up for the launches that prepare it.
  bool covers_with_rows() const {
    constexpr std::int64_t elements_per_unit = 32 << 10;
    constexpr std::int64_t least_row = 32;
    const runtime::Capabilities& capabilities = runtime::Backend::of(x_.device()).capabilities();
    return capabilities.is_gpu() && x_.size() >= elements_per_unit * capabilities.compute_units &&
           4 * steps_ >= target_.extent && steps_ > 1 && std::max(steps_, target_.extent) < (1 << 30) &&
           element_count(own_shape(1)) == 1 && collapsed(geometry_).shape.back() >= least_row;
  }

  /// The space with `steps` along the axis, and without the dimensions along which the indices repeat.
  Shape own_shape(std::int64_t steps) const {
    Shape shape = target_.shape;
    for (int i = 0; i < shape.size(); ++i) shape[i] = geometry_.indices[i] == 0 ? 1 : shape[i];
    shape[target_.axis] = steps;
    return shape;
  }

  /// The strides that show a table, which has its own size along the axis, over the space.
  Strides table_strides(const Tensor& table) const {
    Shape shape = target_.shape;
    shape[target_.axis] = table.shape()[target_.axis];
    return strides_over(table, shape);
  }

  Tensor own_indices() const {
    return fusion::view(target_.indices, own_shape(steps_), geometry_.indices, offset_of(target_.indices));
  }

  void claim() {
    Tensor claims = zeros(own_shape(target_.extent), uint32, x_.device());
    const Shape shape = own_shape(steps_);
    const Layout layout{claims.strides()};
    const Tensor indices = own_indices();
    const ScatterTarget table{shape, target_.axis, layout, target_.extent, indices};
    ScatterPlan(claims, table, indices, ScatterReduce::none).run(ScatterMethod::claiming);
    geometry_.table = table_strides(claims);
    operands_.push_back(claims);
  }

  /// Gives them, and the step that each came from.
  std::pair<Tensor, Tensor> sorted_indices() {
    const std::int64_t extent = target_.extent;
    Tensor keys = astype(moveaxis(own_indices(), target_.axis, -1), int64);
    if (is_signed(target_.indices.dtype())) keys = where(keys < 0, keys + extent, keys);
    keys = astype(where((keys < 0) | (keys > extent), extent, keys), fusion::integers_for(0, extent));
    const int bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(extent)));
    const Tensor order =
        sort_rows(keys, {.dtype = keys.dtype(), .tracks_positions = true, .bits = bits}, steps_);
    keys = contiguous(take_along_axis(keys, order));
    geometry_.indices = strides_over(moveaxis(keys, -1, target_.axis), target_.shape);
    return {keys, order};
  }

  void add_block_folds(const Tensor& keys, const Tensor& order) {
    constexpr std::int64_t longest_walk = 256;
    if (geometry_.reduce == ScatterReduce::none || steps_ <= longest_walk) return;
    geometry_.block =
        power_of_two_above(static_cast<std::int64_t>(std::sqrt(static_cast<double>(steps_)) / 2));
    Shape blocks = target_.shape;
    blocks[target_.axis] = steps_ / geometry_.block;
    geometry_.table = row_major_strides(blocks);
    operands_.push_back(fusion::run(fold_blocks(collapsed(geometry_)), std::array{operands_[0], keys, order},
                                    blocks, kernels::fold_dtype(x_.dtype()), x_.device()));
  }

  Tensor& x_;
  const ScatterTarget& target_;
  std::int64_t steps_;
  ScatterGeometry geometry_;
  std::vector<Tensor> operands_;
};

/// Whether summing in a float32 copy of `x` costs less than sorting the indices.
bool is_better_widened(const Tensor& x, const ScatterTarget& target) {
  const std::int64_t count = element_count(target.shape);
  return accumulator_of(x.dtype()) != x.dtype() && x.is_contiguous() && x.size() <= 16 * count &&
         count < 16 * target.indices.size();
}

}  // namespace

Tensor make_writable_for_scatter(Tensor& x, WriteOptions options) {
  // One that is still queued may never need memory of its own, as the copy fuses with it.
  const bool is_kept =
      !fusion::is_writable(x) && x.is_contiguous() && fusion::TensorAccess::node(x).is_ready();
  Tensor original = is_kept ? x : Tensor();
  make_writable(x, options);
  return original;
}

void scatter_values(Tensor& x, const ScatterTarget& target, const Tensor& values, ScatterOptions options,
                    const Tensor& original) {
  if (is_complex(x.dtype()) && (options.reduce == ScatterReduce::max || options.reduce == ScatterReduce::min))
    fail<TypeError>("{}: {} has no order. Take real, imag or abs first.", OperationScope::name(), x.dtype());
  if (element_count(target.shape) == 0) return;
  const bool is_unique = options.unique_indices || target.shape[target.axis] == 1;
  if (!is_unique && options.reduce == ScatterReduce::add && is_better_widened(x, target)) {
    Tensor wide = fusion::cast(x, float32);
    ScatterTarget moved = target;
    moved.layout.offset -= offset_of(x);
    scatter_values(wide, moved, fusion::cast(values, float32), options);
    return fusion::write(x, Shape(x.shape()), {x.strides(), offset_of(x)}, fusion::cast(wide, x.dtype()));
  }
  ScatterPlan plan(x, target, values, options.reduce);
  const ScatterMethod method = is_unique ? ScatterMethod::direct : plan.choose();
  // Unique indices are not worth sorting.
  const bool may_copy = original.defined() && (!is_unique || options.reduce == ScatterReduce::none);
  if (!may_copy || !plan.try_copying(original, method)) plan.run(method);
}

}  // namespace raddle::ops
