#include "raddle/moe.h"

#include "kernels/moe/inverse_order.h"
#include "ops/matmul_grouped.h"
#include "ops/matmul_shapes.h"
#include "ops/pointwise.h"
#include "raddle/activation.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/indexing.h"
#include "raddle/manipulation.h"
#include "raddle/reduction.h"
#include "raddle/scan.h"
#include "raddle/softmax.h"
#include "raddle/sort.h"

namespace raddle::moe {
namespace {

using ops::OperationScope;
using ops::with_last;

Tensor counting(std::int64_t stop, Device device) { return arange(stop, int32, device); }

void require_choices(const Tensor& experts, std::int64_t expert_count) {
  const char* name = OperationScope::name();
  if (!is_integer(experts.dtype()))
    fail<TypeError>("{}: experts must be integers, not {}.", name, experts.dtype());
  if (experts.ndim() == 0 || expert_count < 1) {
    fail<ValueError>("{}: needs at least one expert and choices of shape [..., k], not {} and {}.", name,
                     expert_count, experts.shape());
  }
}

/// The choices, sorted by their experts.
class Grouping {
 public:
  Grouping(const Tensor& experts, std::int64_t expert_count) : shape_(experts.shape()) {
    const Tensor flat = reshape(experts, {experts.size()});
    const Tensor sizes = sum(flat == expand_dims(counting(expert_count, flat.device()), 1), 1);
    starts = ops::group_starts(sizes, flat.size(), expert_count);
    // Fewer bits sort faster. A number that they cannot hold has been reported by now.
    order = astype(argsort(astype(flat, expert_count <= 256 ? uint8 : int32)), int32);
  }

  /// A row for each sorted choice, from `x`, which has one for each run of `repeats` choices.
  Tensor rows_of(const Tensor& x, std::int64_t repeats) const {
    return take(reshape(x, {order.size() / repeats, x.shape(-1)}), floor_divide(order, repeats));
  }

  Tensor multiply(const Tensor& rows, const Tensor& weight) const {
    return ops::ragged_product(rows, matrix_transpose(weight), starts);
  }

  /// Sorted rows, back in the shape and order of the choices.
  Tensor restore(const Tensor& rows) const {
    return take(
        rows, fusion::run(kernels::inverse_order(order.size()), {&order, 1}, shape_, int32, order.device()));
  }

  Tensor starts;
  Tensor order;

 private:
  Shape shape_;
};

/// Whether `x` has one row of `size` for each token.
bool has_token_rows(const Tensor& x, const Tensor& experts, std::int64_t size) {
  Shape shape = experts.shape();
  shape.back() = size;
  return x.shape() == shape;
}

Tensor activate(const Tensor& x, Activation activation) {
  switch (activation) {
    case Activation::gelu: return nn::gelu(x);
    case Activation::gelu_tanh: return nn::gelu(x, {nn::GeluApproximation::tanh});
    case Activation::relu: return nn::relu(x);
    default: return nn::silu(x);
  }
}

}  // namespace

Routing route(const Tensor& logits, std::int64_t k, const RouteOptions& options) {
  const OperationScope scope("route");
  if (logits.ndim() == 0 || k < 1 || k > logits.shape(-1)) {
    fail<ValueError>("route: cannot choose {} experts from logits of shape {}. k is from 1 to the last size.",
                     k, logits.shape());
  }
  if (options.bias.defined() && options.bias.shape() != Shape{logits.shape(-1)})
    fail<ValueError>("route: the bias needs the shape [{}], not {}.", logits.shape(-1), options.bias.shape());
  const Tensor wide = ops::widened(logits);
  const Tensor scores = options.scoring == Scoring::softmax ? nn::softmax(wide) : nn::sigmoid(wide);
  const auto best = top_k(options.bias.defined() ? scores + options.bias : scores, k);
  Tensor weights = options.bias.defined() ? take_along_axis(scores, best.indices) : best.values;
  if (options.normalize) weights = weights / sum(weights, -1, keep_dims);
  return {options.scale == 1 ? weights : weights * options.scale, best.indices};
}

Alignment align(const Tensor& experts, std::int64_t expert_count, std::int64_t block_size) {
  constexpr std::int64_t most_padding = std::int64_t{1} << 30;
  const OperationScope scope("align");
  require_choices(experts, expert_count);
  if (block_size < 1 || block_size > most_padding / expert_count) {
    fail<ValueError>("align: block_size must be from 1 to {} for {} experts, not {}.",
                     most_padding / expert_count, expert_count, block_size);
  }
  const Device device = experts.device();
  const std::int64_t count = experts.size();
  if (count == 0) return {zeros({0}, int32, device), zeros({0}, int32, device), zeros({}, int32, device)};

  const Grouping grouping(experts, expert_count);
  const Tensor starts = slice(grouping.starts, {Slice{.stop = -1}});
  const Tensor stops = slice(grouping.starts, {Slice{1}});
  const Tensor block_counts = floor_divide(stops - starts + (block_size - 1), block_size);
  const Tensor block_stops = cumulative_sum(block_counts, 0, {.dtype = int32});

  const Tensor blocks =
      counting((count + std::min(expert_count, count) * (block_size - 1)) / block_size, device);
  const Tensor found = astype(searchsorted(block_stops, blocks, {.right = true}), int32);
  // A block past the last in use carries on from the last expert's, and so lies past that one's stop.
  const Tensor owners = minimum(found, expert_count - 1);
  const Tensor firsts =
      take(starts, owners) + (blocks - take(block_stops - block_counts, owners)) * block_size;
  const Tensor places = expand_dims(firsts, 1) + counting(block_size, device);
  const Tensor is_real = places < expand_dims(take(stops, owners), 1);
  const Tensor choices = where(is_real, take(grouping.order, where(is_real, places, 0)), count);
  return {reshape(choices, {choices.size()}), where(found < expert_count, found, -1),
          slice(block_stops, {-1}) * block_size};
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& experts) {
  const OperationScope scope("linear");
  if (weight.ndim() != 3)
    fail<ValueError>("linear: the weight needs the shape [experts, outputs, inputs], not {}.",
                     weight.shape());
  require_choices(experts, weight.shape(0));
  const bool is_shared = has_token_rows(x, experts, weight.shape(2));
  if (!is_shared && x.shape() != with_last(experts.shape(), {weight.shape(2)})) {
    fail<ValueError>(
        "linear: with choices {} and a weight {}, x needs a row of {} for each token or each choice, not {}.",
        experts.shape(), weight.shape(), weight.shape(2), x.shape());
  }
  if (experts.size() == 0)
    return zeros(with_last(experts.shape(), {weight.shape(1)}), result_type(x.dtype(), weight.dtype()),
                 x.device());
  const Grouping grouping(experts, weight.shape(0));
  return grouping.restore(grouping.multiply(grouping.rows_of(x, is_shared ? experts.shape(-1) : 1), weight));
}

Tensor layer(const Tensor& x, const Routing& routing, const Tensor& gate, const Tensor& up,
             const Tensor& down, LayerOptions options) {
  const OperationScope scope("layer");
  if (gate.ndim() != 3 || up.shape() != gate.shape() ||
      down.shape() != Shape{gate.shape(0), gate.shape(2), gate.shape(1)}) {
    fail<ValueError>(
        "layer: gate and up are [experts, hidden, size] and down is [experts, size, hidden], not {}, {} and "
        "{}.",
        gate.shape(), up.shape(), down.shape());
  }
  const Tensor& experts = routing.experts;
  require_choices(experts, gate.shape(0));
  if (routing.weights.shape() != experts.shape() || !has_token_rows(x, experts, gate.shape(2))) {
    fail<ValueError>("layer: needs x [..., {}], and weights and experts [..., k], not {}, {} and {}.",
                     gate.shape(2), x.shape(), routing.weights.shape(), experts.shape());
  }
  const DType dtype =
      result_type(result_type(x.dtype(), down.dtype()), result_type(gate.dtype(), up.dtype()));
  if (!is_floating(dtype))
    fail<TypeError>("layer: is not defined for {}. Cast to a float dtype with astype.", dtype);
  if (experts.size() == 0) return zeros(x.shape(), dtype, x.device());

  const Grouping grouping(experts, gate.shape(0));
  // Each step lets go of the one before, so that only the results of the products reach memory.
  Tensor rows = grouping.rows_of(x, experts.shape(-1));
  {
    const Tensor lifted = grouping.multiply(rows, up);
    rows = activate(grouping.multiply(rows, gate), options.activation) * lifted;
  }
  rows = grouping.restore(grouping.multiply(rows, down));
  return astype(sum(ops::widened(rows) * expand_dims(routing.weights, -1), -2), dtype);
}

}  // namespace raddle::moe
