#include "raddle/moe.h"

#include <algorithm>

#include "kernels/moe/grouping.h"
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

/// The choices, grouped by their experts.
class Grouping {
 public:
  /// The input has a row for each run of `repeats` choices.
  Grouping(const Tensor& experts, std::int64_t expert_count, std::int64_t repeats = 1) : repeats_(repeats) {
    constexpr std::int64_t most_choices = std::int64_t{1} << 29;
    const std::int64_t count = experts.size();
    if (count > most_choices)
      fail<ValueError>("{}: takes up to {} choices, not {}.", OperationScope::name(), most_choices, count);
    const Tensor flat = contiguous(reshape(experts, {count}));
    const Tensor all = fusion::run(kernels::group_choices(count, expert_count, repeats), {&flat, 1},
                                   {2 * count + expert_count + 1}, int32, flat.device());
    sources_ = slice(all, {Slice{0, count}});
    places_ = reshape(slice(all, {Slice{count, 2 * count}}), experts.shape());
    starts = slice(all, {Slice{2 * count}});
  }

  /// For each weight, a row for each sorted choice: its row of the input `x`, times its expert's matrix.
  std::vector<Tensor> multiply_input(const Tensor& x, std::initializer_list<Tensor> weights) const {
    const Tensor flat = reshape(x, {sources_.size() / repeats_, x.shape(-1)});
    const bool gathers = std::all_of(weights.begin(), weights.end(), [&](const Tensor& weight) {
      return ops::can_gather_rows(flat, weight);
    });
    const Tensor rows = gathers ? contiguous(flat) : take(flat, sources_);
    std::vector<Tensor> products;
    for (const Tensor& weight : weights)
      products.push_back(
          ops::ragged_product(rows, matrix_transpose(weight), starts, gathers ? sources_ : Tensor()));
    return products;
  }

  /// Sorted rows, back in the shape and order of the choices.
  Tensor restore(const Tensor& rows) const { return take(rows, places_); }

  Tensor starts;

 private:
  std::int64_t repeats_;
  Tensor sources_;
  Tensor places_;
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

  const Tensor bounds = Grouping(experts, expert_count).starts;
  // An expert's choices keep their order here. Fewer bits sort faster, and the bounds report a number that
  // they cannot hold.
  const Tensor order =
      astype(argsort(astype(reshape(experts, {count}), expert_count <= 256 ? uint8 : int32)), int32);
  const Tensor starts = slice(bounds, {Slice{.stop = -1}});
  const Tensor stops = slice(bounds, {Slice{1}});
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
  const Tensor choices = where(is_real, take(order, where(is_real, places, 0)), count);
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
  const Grouping grouping(experts, weight.shape(0), is_shared ? experts.shape(-1) : 1);
  return grouping.restore(grouping.multiply_input(x, {weight})[0]);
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

  const Grouping grouping(experts, gate.shape(0), experts.shape(-1));
  // Each step lets go of the one before, so that only the results of the products reach memory.
  Tensor rows;
  {
    const std::vector<Tensor> lifted = grouping.multiply_input(x, {gate, up});
    rows = activate(lifted[0], options.activation) * lifted[1];
  }
  rows = grouping.restore(ops::ragged_product(rows, matrix_transpose(down), grouping.starts));
  return astype(sum(ops::widened(rows) * expand_dims(routing.weights, -1), -2), dtype);
}

}  // namespace raddle::moe
