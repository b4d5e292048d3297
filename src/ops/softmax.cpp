#include "raddle/softmax.h"

#include <numbers>
#include <utility>

#include "core/arithmetic.h"
#include "ops/layer_arguments.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"

namespace raddle::nn {
namespace {

using ops::Domain;
using ops::ElementwiseOp;
using ops::floating_dtype;
using ops::OperationScope;
using ops::Value;
using ops::widened;

/// With its largest element at 0, a row's exponentials cannot overflow.
Tensor below_maximum(const Tensor& wide, int axis) {
  return wide.shape()[normalize_axis(OperationScope::name(), axis, wide.ndim())] == 0
             ? wide
             : wide - max(wide, axis, keep_dims);
}

/// `exp(shifted)` on the way to a result of `dtype`.
Tensor exponentials(const Tensor& shifted, DType dtype) {
  // Base 2 is quicker, and what it loses on large arguments is far below the precision of a 16-bit result.
  static constexpr ElementwiseOp quick_exp(
      "quick_exp", [](Value a, Value, Value) { return ir::exp2(a * std::numbers::log2e); },
      ElementwiseOp::costly);
  return accumulator_of(dtype) != dtype ? ops::pointwise(quick_exp, Domain::floats, {shifted}) : exp(shifted);
}

Tensor shares(const Tensor& wide, int axis, DType dtype) {
  const Tensor weights = exponentials(below_maximum(wide, axis), dtype);
  return astype(weights * reciprocal(sum(weights, axis, keep_dims)), dtype);
}

/// A row's log-sum-exp is `peak + rest`. Apart, they keep the digits that a large peak would round away.
struct LogSum {
  Tensor peak;
  Tensor rest;
};

/// An infinite peak would turn its row into NaN.
Tensor finite_or_zero(const Tensor& x) {
  static constexpr ElementwiseOp op(
      "finite_or_zero", [](Value a, Value, Value) { return select(abs(a) == highest_of(a.dtype()), 0, a); });
  return ops::pointwise(op, Domain::floats, {x});
}

/// A GPU reads a long row from memory again for each pass, but keeps a part of one in registers. Returns how
/// many equal, aligned parts to cut the rows into.
std::int64_t parts_of_rows(const Tensor& x, const Axes& axes) {
  constexpr std::int64_t longest_part = 16 << 10;
  constexpr std::int64_t shortest_part = 512;
  constexpr std::int64_t alignment = 8;
  if (x.ndim() == 0 || x.ndim() == max_rank || x.size() == 0 || x.shape(-1) <= longest_part ||
      axis_mask(OperationScope::name(), axes, x.ndim()) != std::uint64_t{1} << (x.ndim() - 1) ||
      !runtime::Backend::of(x.device()).capabilities().is_gpu()) {
    return 1;
  }
  const std::int64_t length = x.shape(-1);
  for (std::int64_t parts = ceil_div(length, longest_part); parts <= length / shortest_part; ++parts) {
    if (length % (parts * alignment) == 0) return parts;
  }
  return 1;
}

LogSum log_sum(const Tensor& x, const Axes& axes) {
  if (const std::int64_t parts = parts_of_rows(x, axes); parts > 1) {
    Shape shape = x.shape();
    shape.back() = parts;
    shape.push_back(x.shape(-1) / parts);
    const LogSum each = log_sum(reshape(x, shape), -1);
    const Tensor peak = finite_or_zero(max(each.peak + each.rest, -2, keep_dims));
    return {squeeze(peak, -1), log(sum(exp(each.peak - peak + each.rest), -2))};
  }
  const Tensor wide = widened(x);
  const Tensor peak = finite_or_zero(x.size() == 0 ? sum(wide, axes, keep_dims) : max(wide, axes, keep_dims));
  return {peak, log(sum(exponentials(wide - peak, floating_dtype(x.dtype())), axes, keep_dims))};
}

/// The elements of `x` at `indices` along `axis`, where `indices` has size 1. Negative ones are out of range.
Tensor pick(const Tensor& x, const Tensor& indices, int axis) {
  Strides strides = x.strides();
  const fusion::GatherAxis along{x.shape()[axis], std::exchange(strides[axis], 0), false};
  return fusion::gather(fusion::view(x, indices.shape(), strides, fusion::offset_of(x)), indices, along);
}

/// Both have the logits' axes, with size 1 along the classes.
struct Losses {
  Tensor values;
  Tensor counts = {};  ///< What each sample counts for in the mean, unless that is 1.
};

Losses against_probabilities(const Tensor& logits, const Tensor& target, const Tensor& weight, int axis,
                             double smoothing) {
  const auto [peak, rest] = log_sum(logits, axis);
  Tensor share = widened(target);
  if (smoothing > 0) share = share * (1 - smoothing) + smoothing / static_cast<double>(logits.shape(axis));
  if (weight.defined()) share = share * weight;
  return {sum((peak - logits + rest) * share, axis, keep_dims)};
}

Losses against_indices(const Tensor& logits, const Tensor& target, const Tensor& weight, int axis,
                       const CrossEntropyOptions& options) {
  const Tensor given = expand_dims(target, axis);
  const Tensor counted = given != options.ignore_index;
  const Tensor labels = where(counted, given, 0);
  const auto [peak, rest] = log_sum(logits, axis);
  Tensor values = peak - pick(logits, labels, axis) + rest;
  Tensor counts = astype(counted, values.dtype());
  if (weight.defined()) {
    counts = counts * pick(broadcast_to(weight, logits.shape()), labels, axis);
    values = values * counts;
  }
  if (const double smoothing = options.label_smoothing; smoothing > 0) {
    // Summing depths below the peak keeps this in the same pass as the exponentials.
    const Tensor depths = peak - logits;
    const Tensor spread = weight.defined()
                              ? mean(depths * weight, axis, keep_dims) + rest * mean(widened(weight))
                              : mean(depths, axis, keep_dims) + rest;
    values = values * (1 - smoothing) + spread * smoothing;
  }
  return {where(counted, values, 0), counts};
}

void check(const Tensor& logits, const Tensor& target, int axis, const CrossEntropyOptions& options) {
  if (logits.ndim() == 0 || logits.shape(axis) == 0) {
    fail<ValueError>(
        "cross_entropy: logits must be [classes] or [batch, classes, ...], with a class, not {}.",
        logits.shape());
  }
  if (!is_integer(target.dtype()) && !is_floating(target.dtype()))
    fail<TypeError>("cross_entropy: target must hold indices or probabilities, not {}.", target.dtype());
  Shape expected = logits.shape();
  if (is_integer(target.dtype())) expected.erase(axis);
  ops::require_parameter(is_integer(target.dtype()) ? "a target of indices" : "a target of probabilities",
                         target, expected, logits);
  ops::require_parameter("weight", options.weight, {logits.shape(axis)}, logits);
  if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1))
    fail<ValueError>("cross_entropy: label_smoothing must be from 0 to 1, not {}.", options.label_smoothing);
}

}  // namespace

Tensor softmax(const Tensor& x, int axis) {
  const OperationScope scope("softmax");
  return shares(widened(x), axis, floating_dtype(x.dtype()));
}

Tensor softmin(const Tensor& x, int axis) {
  const OperationScope scope("softmin");
  return shares(-widened(x), axis, floating_dtype(x.dtype()));
}

Tensor log_softmax(const Tensor& x, int axis) {
  const OperationScope scope("log_softmax");
  const DType dtype = floating_dtype(x.dtype());
  const Tensor shifted = below_maximum(widened(x), axis);
  return astype(shifted - log(sum(exponentials(shifted, dtype), axis, keep_dims)), dtype);
}

Tensor logsumexp(const Tensor& x, const Axes& axes, ReduceOptions options) {
  const OperationScope scope("logsumexp");
  const auto [peak, rest] = log_sum(x, axes);
  Tensor total = astype(peak + rest, floating_dtype(x.dtype()));
  return options.keepdims ? total : squeeze(total, axes);
}

Tensor cross_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options) {
  const OperationScope scope("cross_entropy");
  const int axis = logits.ndim() > 1 ? 1 : 0;
  check(logits, target, axis, options);
  Tensor weight = options.weight;
  while (weight.defined() && weight.ndim() < logits.ndim() - axis) weight = expand_dims(weight, -1);
  const auto [values, counts] =
      is_integer(target.dtype())
          ? against_indices(logits, target, weight, axis, options)
          : against_probabilities(logits, target, weight, axis, options.label_smoothing);
  const DType dtype = floating_dtype(logits.dtype());
  if (options.reduction == Reduction::none) return squeeze(astype(values, dtype), axis);
  if (options.reduction == Reduction::sum) return astype(sum(values), dtype);
  if (!counts.defined()) return astype(mean(values), dtype);
  const Tensor total = sum(values);
  return astype(total / sum(counts), dtype);
}

}  // namespace raddle::nn
