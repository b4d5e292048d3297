#include "ops/einsum_run.h"

#include <algorithm>
#include <numeric>

#include "kernels/contraction/semirings.h"
#include "ops/einsum_pair.h"
#include "ops/pointwise.h"
#include "raddle/complex.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"
#include "raddle/stream.h"

namespace raddle::ops {
namespace {

class Run {
 public:
  Run(const Network& network, const Schedule& schedule, std::vector<Tensor> operands, DType dtype,
      Semiring semiring)
      : network_(network),
        schedule_(schedule),
        operands_(std::move(operands)),
        dtype_(einsum_dtype(dtype)),
        device_(operands_[0].device()),
        semiring_(dtype == bool_ ? Semiring::max_times : semiring),
        output_(legs_of(network.output_axes)),
        starts_(network.extents.size()) {
    for (Tensor& operand : operands_) {
      std::optional<Tensor> plain =
          is_complex(operand.dtype()) ? fusion::pending_argument(operand, "conj") : std::nullopt;
      is_conjugated_.push_back(plain.has_value());
      if (plain) operand = *std::move(plain);
    }
    for (int index = 0; index < std::ssize(network.extents); ++index) {
      if (schedule.chunks[index] < network.extents[index])
        (std::ranges::binary_search(output_, index) ? cut_outputs_ : cut_sums_).push_back(index);
    }
  }

  Tensor result() {
    if (std::ranges::count(network_.extents, 0) > 0) return nothing();
    const auto distinct = std::ssize(output_) + std::ranges::count(network_.output_axes, Network::no_index);
    if (cut_outputs_.empty() && distinct == std::ssize(network_.output_axes))
      return sum_of_slices().along(network_.output_axes, network_.output_shape);
    Tensor whole = nothing();
    // Each write then finds it in memory, with nothing else to refer to it.
    eval(whole);
    do {
      const Factor part = sum_of_slices();
      const Place place = slice_of(whole, network_.output_axes, part.indices);
      fusion::write(whole, place.shape, place.layout, part.tensor);
    } while (advance(cut_outputs_));
    return whole;
  }

 private:
  struct Place {
    Shape shape;
    Layout layout;
  };

  Tensor nothing() const {
    return full(network_.output_shape, kernels::zero_in(semiring_, dtype_), dtype_, device_);
  }

  std::int64_t extent_of(int index) const {
    return std::min(schedule_.chunks[index], network_.extents[index] - starts_[index]);
  }

  /// False after the last slice along these indices.
  bool advance(const Legs& cut) {
    for (const int index : cut) {
      starts_[index] += schedule_.chunks[index];
      if (starts_[index] < network_.extents[index]) return true;
      starts_[index] = 0;
    }
    return false;
  }

  /// The current slice of `x`, with an axis for each of `indices`. A repeated index gives a diagonal.
  Place slice_of(const Tensor& x, const std::vector<int>& axes, const std::vector<int>& indices) const {
    Place place = {{}, {Strides::filled(static_cast<int>(indices.size()), 0), fusion::offset_of(x)}};
    for (const int index : indices) place.shape.push_back(extent_of(index));
    for (int axis = 0; axis < x.ndim(); ++axis) {
      if (axes[axis] == Network::no_index) continue;
      place.layout.offset += starts_[axes[axis]] * x.strides()[axis];
      const auto found = std::ranges::find(indices, axes[axis]);
      if (found != indices.end()) place.layout.strides[found - indices.begin()] += x.strides()[axis];
    }
    return place;
  }

  Factor operand(int number) {
    // With one slice, this is its last use.
    const Tensor x = schedule_.slices > 1 ? operands_[number] : std::move(operands_[number]);
    std::vector<int> indices = legs_of(network_.axes[number]);
    std::erase_if(indices, [&](int index) { return extent_of(index) == 1; });
    const auto distance = [&](int index) {
      return std::abs(
          x.strides()[std::ranges::find(network_.axes[number], index) - network_.axes[number].begin()]);
    };
    std::ranges::stable_sort(indices, std::greater(), distance);
    const Place place = slice_of(x, network_.axes[number], indices);
    const Tensor part = fusion::view(x, place.shape, place.layout.strides, place.layout.offset);
    return sum_alone({x.dtype() == dtype_ ? part : astype(part, dtype_), indices, is_conjugated_[number]},
                     schedule_.legs[number], semiring_);
  }

  Factor one_slice() {
    const int operands = network_.operands();
    if (operands == 1) {
      const Factor only = operand(0);
      return only.is_conjugated ? Factor{conj(only.tensor), only.indices} : only;
    }
    std::vector<Factor> products;
    products.reserve(schedule_.steps.size());
    const auto take = [&](int tensor) {
      return tensor < operands ? operand(tensor) : std::move(products[tensor - operands]);
    };
    for (const Schedule::Step& step : schedule_.steps) {
      Factor a = take(step.tensors[0]);
      Factor b = take(step.tensors[1]);
      products.push_back(contract_pair(std::move(a), std::move(b), schedule_.legs[operands + products.size()],
                                       semiring_, step.has_room));
    }
    return std::move(products.back());
  }

  Factor sum_of_slices() {
    Factor total = one_slice();
    while (advance(cut_sums_)) {
      Factor next = one_slice();
      next.tensor = add_in(semiring_, next.tensor, total.along(next.indices, next.tensor.shape()));
      total = std::move(next);
    }
    return total;
  }

  const Network& network_;
  const Schedule& schedule_;
  std::vector<Tensor> operands_;
  std::vector<bool> is_conjugated_;
  DType dtype_;
  Device device_;
  Semiring semiring_;
  Legs output_;
  Legs cut_outputs_;
  Legs cut_sums_;
  std::vector<std::int64_t> starts_;  ///< Of the current slice, along each index.
};

/// Works in the order of the result's memory, so that it fuses into the last step.
Tensor scaled(Tensor x, DType dtype, const EinsumOptions& options) {
  const Semiring semiring = options.semiring;
  // As in BLAS, a factor of 0 hides NaN.
  const bool adds = options.addend.defined() &&
                    (!options.beta || kernels::multiplies_by_adding(semiring) || options.beta->as<bool>());
  if (!options.alpha && !adds && x.dtype() == dtype) return x;
  const Shape shape = x.shape();
  Shape order = Shape::filled(x.ndim(), 0);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::int64_t axis) { return std::abs(x.strides()[axis]); });
  x = permute_dims(x, order);
  if (options.alpha) x = multiply_in(semiring, x, *options.alpha);
  if (adds) {
    const Tensor addend = permute_dims(broadcast_to(options.addend, shape), order);
    const Tensor cast = addend.dtype() == x.dtype() ? addend : astype(addend, x.dtype());
    x = add_in(semiring, x, options.beta ? multiply_in(semiring, cast, *options.beta) : cast);
  }
  Shape back = order;
  for (int axis = 0; axis < order.size(); ++axis) back[order[axis]] = axis;
  return permute_dims(x.dtype() == dtype ? x : astype(x, dtype), back);
}

}  // namespace

Tensor run_schedule(const Network& network, const Schedule& schedule, std::vector<Tensor> operands,
                    DType dtype, const EinsumOptions& options) {
  Tensor result = Run(network, schedule, std::move(operands), dtype, options.semiring).result();
  return scaled(std::move(result), dtype, options);
}

}  // namespace raddle::ops
