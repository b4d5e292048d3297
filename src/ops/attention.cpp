#include "raddle/attention.h"

#include <algorithm>
#include <cmath>

#include "kernels/attention/attention_routine.h"
#include "ops/attention_layout.h"
#include "ops/attention_program.h"
#include "ops/key_value_cache.h"
#include "ops/pointwise.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/indexing.h"
#include "raddle/manipulation.h"

namespace raddle::nn {
namespace {

using kernels::AttentionGeometry;
using kernels::MaskKind;
using ops::copy_strides;
using ops::OperationScope;

/// q, k and v with four axes each.
std::array<Tensor, 3> checked_operands(const Tensor& q, const Tensor& k, const Tensor& v,
                                       const AttentionOptions& options) {
  const auto refuse = [&](const char* problem) {
    fail<ValueError>("{}: {}: q {}, k {}, v {}.", OperationScope::name(), problem, q.shape(), k.shape(),
                     v.shape());
  };
  const auto with_four_axes = [&](const Tensor& x, const Tensor& offsets) {
    if (x.ndim() != (offsets.defined() ? 3 : 4)) {
      refuse(offsets.defined() ? "an operand that has offsets must be [tokens, heads, size]"
                               : "each operand must be [batch, heads, length, size]");
    }
    return offsets.defined() ? ops::as_one_batch(x) : x;
  };
  std::array<Tensor, 3> operands = {with_four_axes(q, options.query_offsets),
                                    with_four_axes(k, options.key_offsets),
                                    with_four_axes(v, options.key_offsets)};
  const Shape& queries = operands[0].shape();
  const Shape& keys = operands[1].shape();
  const Shape& values = operands[2].shape();
  const std::int64_t batch = options.query_offsets.defined() ? options.query_offsets.size() - 1 : queries[0];
  const bool has_batch = !options.key_offsets.defined() && !options.page_table.defined();
  if (keys[0] != values[0] || (has_batch && keys[0] != batch)) refuse("the batch sizes differ");
  if (keys[1] != values[1] || keys[2] != values[2]) refuse("k and v must have the same heads and length");
  if (keys[3] != queries[3] || queries[3] == 0) refuse("q and k must have the same size, above 0");
  if (keys[1] == 0 ? queries[1] != 0 : queries[1] % keys[1] != 0)
    refuse("the heads of q must be a multiple of those of k");
  return operands;
}

void check_score_options(const AttentionOptions& options, const AttentionGeometry& geometry) {
  const char* name = OperationScope::name();
  if (options.window.before.value_or(0) < 0 || options.window.after.value_or(0) < 0)
    fail<ValueError>("{}: a window's sides must not be negative. Leave one out to have no limit.", name);
  if (options.dilation < 1)
    fail<ValueError>("{}: dilation must be at least 1, not {}.", name, options.dilation);
  if (options.soft_cap && !(*options.soft_cap > 0 && std::isfinite(*options.soft_cap)))
    fail<ValueError>("{}: soft_cap must be finite and above 0, not {}.", name, *options.soft_cap);
  if (const Tensor& sinks = options.sinks; sinks.defined()) {
    if (!is_floating(sinks.dtype())) fail<TypeError>("{}: sinks must be float, not {}.", name, sinks.dtype());
    if (sinks.shape() != Shape{geometry.heads})
      fail<ValueError>("{}: sinks must have shape [{}], not {}.", name, geometry.heads, sinks.shape());
  }

  const Tensor& mask = options.mask;
  const Tensor& bias = options.bias;
  if (mask.defined() && mask.dtype() != bool_ && !is_floating(mask.dtype()))
    fail<TypeError>("{}: the mask must be bool or float, not {}.", name, mask.dtype());
  if (bias.defined() && !is_floating(bias.dtype()))
    fail<TypeError>("{}: the bias must be float, not {}.", name, bias.dtype());
  if (bias.defined() && mask.defined() && mask.dtype() != bool_)
    fail<TypeError>("{}: beside a bias, the mask must be bool, not {}. Add the two.", name, mask.dtype());
  const Shape scores = {geometry.batch, geometry.heads, geometry.queries, geometry.keys};
  for (const Tensor* x : {&mask, &bias}) {
    if (!x->defined()) continue;
    if (geometry.is_ragged || geometry.has_ragged_keys)
      fail<ValueError>("{}: ragged sequences take no mask or bias. Use a mask or score function.", name);
    if (!broadcasts_to(x->shape(), scores)) {
      fail<ValueError>("{}: a {} of shape {} does not broadcast to the scores' shape {}.", name,
                       x == &mask ? "mask" : "bias", x->shape(), scores);
    }
  }
}

void set_window(const AttentionOptions& options, AttentionGeometry& geometry) {
  const std::int64_t all = geometry.queries + geometry.keys;
  const auto distance = [&](std::int64_t keys) {
    return std::min(checked_multiply(keys, options.dilation).value_or(all), all);
  };
  if (options.window.before) geometry.before = distance(*options.window.before);
  // No key comes after a single query.
  if (geometry.queries > 1 && (options.causal || options.window.after))
    geometry.after = options.causal ? 0 : distance(*options.window.after);
}

/// The kernels read each head's vector as one run.
Tensor as_operand(const Tensor& x, DType dtype) {
  Tensor typed = x.dtype() == dtype ? x : astype(x, dtype);
  return typed.strides().back() == 1 || x.shape(3) == 1 ? typed : copy(typed);
}

/// Where every row is hidden.
PartialAttention attend_to_nothing(const Shape& shape, const Shape& rows, const AttentionOptions& options,
                                   DType dtype, Device device) {
  const DType wide = accumulator_of(dtype);
  if (!options.sinks.defined())
    return {zeros(shape, dtype, device), full(rows, lowest_of(wide), wide, device)};
  const Tensor sinks = astype(options.sinks, wide);
  return {zeros(shape, dtype, device),
          copy(broadcast_to(rows.size() == 2 ? sinks : expand_dims(sinks, 1), rows))};
}

/// Gives the program's tensors their places. Returns whether a binding is left for a workspace.
bool add_captured(ops::RecordedScores& scores, std::vector<Tensor>& operands, Device device) {
  const int limit = runtime::Backend::of(device).capabilities().max_bindings;
  const auto needed = [&] {
    return static_cast<int>(operands.size() + scores.captured.size()) + (scores.checked_extent ? 2 : 1);
  };
  if (needed() > limit) scores.pack();
  const int bindings = needed();
  if (bindings > limit) {
    fail<ValueError>(
        "{}: these options need {} buffers in one kernel, but {} allows {}. Give the functions' tensors one "
        "dtype, or use fewer options.",
        OperationScope::name(), bindings, device.name(), limit);
  }
  for (kernels::Step& step : scores.program.steps) {
    if (step.access >= 0) step.access = static_cast<std::int16_t>(step.access + operands.size());
  }
  operands.insert(operands.end(), scores.captured.begin(), scores.captured.end());
  return bindings < limit;
}

/// `shared_table` is a sequence table of one row, which every sequence has.
PartialAttention attend(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options,
                        bool has_log_sum_exp, const Tensor& shared_table = {}) {
  const std::array<Tensor, 3> given = checked_operands(q, k, v, options);
  const DType dtype = result_type(q.dtype(), result_type(k.dtype(), v.dtype()));
  if (!is_floating(dtype)) fail<TypeError>("{}: needs a float dtype, not {}.", OperationScope::name(), dtype);
  const DType wide = accumulator_of(dtype);
  const Device device = q.device();
  // 8-bit floats are multiplied as the 16-bit ones that hold them exactly.
  AttentionGeometry geometry{
      .dtype = is_float8(dtype) ? float16 : dtype,
      .key_size = q.shape(-1),
      .value_size = v.shape(-1),
      .scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(q.shape(-1))))};
  ops::describe_sequences(given[0], given[1], options, geometry);
  check_score_options(options, geometry);
  ops::check_sparsity(options, geometry);
  set_window(options, geometry);

  Shape rows = q.shape();
  rows.erase(rows.size() - 1);
  Shape shape = rows;
  shape.push_back(geometry.value_size);
  if (q.size() == 0 || k.size() == 0 || geometry.batch == 0 || geometry.keys == 0 ||
      (options.key_indices.defined() && options.key_indices.size() == 0)) {
    return attend_to_nothing(shape, rows, options, dtype, device);
  }
  if (geometry.value_size == 0)
    return {zeros(shape, dtype, device), attend(q, k, k, options, true).log_sum_exp};

  std::vector<Tensor> operands;
  operands.reserve(8);
  const auto add = [&](const Tensor& x) {
    if (!x.defined()) return -1;
    operands.push_back(x);
    return static_cast<int>(operands.size()) - 1;
  };
  for (const Tensor& x : given) add(as_operand(x, geometry.dtype));
  copy_strides(operands[0], geometry.q_strides);
  copy_strides(operands[1], geometry.k_strides);
  copy_strides(operands[2], geometry.v_strides);

  const Shape all_scores = {geometry.batch, geometry.heads, geometry.queries, geometry.keys};
  if (const Tensor& mask = options.bias.defined() ? options.bias : options.mask; mask.defined()) {
    geometry.mask = mask.dtype() == bool_ ? MaskKind::keep : MaskKind::additive;
    geometry.mask_dtype = mask.dtype() == bool_ || mask.dtype() == geometry.dtype ? mask.dtype() : wide;
    geometry.operands.mask =
        add(broadcast_to(mask.dtype() == geometry.mask_dtype ? mask : astype(mask, wide), all_scores));
    copy_strides(operands.back(), geometry.mask_strides);
  }
  const bool has_two_masks = options.bias.defined() && options.mask.defined();
  ops::RecordedScores scores = ops::record_scores(
      options, has_two_masks ? broadcast_to(options.mask, all_scores) : Tensor(), geometry.dtype, device);
  if (!scores.program.empty()) ops::require_narrow_positions(geometry);

  geometry.operands.sequences =
      add(shared_table.defined() ? shared_table : ops::sequence_table(options, geometry));
  geometry.operands.lists = add(ops::key_lists(options, geometry));
  if (options.sinks.defined()) geometry.operands.sinks = add(contiguous(astype(options.sinks, wide)));
  if (has_log_sum_exp) geometry.operands.log_sum_exp = add(fusion::reserve(rows, wide, device));
  const bool may_split_keys = add_captured(scores, operands, device);

  const Tensor output =
      fusion::run(std::make_shared<kernels::AttentionRoutine>(geometry, std::move(scores.program),
                                                              may_split_keys, scores.checked_extent),
                  operands, shape, geometry.dtype, device);
  return {dtype == geometry.dtype ? output : astype(output, dtype),
          has_log_sum_exp ? fusion::written_by(output, operands[geometry.operands.log_sum_exp]) : Tensor()};
}

}  // namespace

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options) {
  const OperationScope scope("attention");
  return attend(q, k, v, options, false).output;
}

Tensor attention(const Tensor& q, const KeyValueCache& cache, const AttentionOptions& options) {
  const OperationScope scope("attention");
  // These have the length in their shapes, or bring their own.
  const std::array tied = {&options.mask,          &options.bias,        &options.key_lengths,
                           &options.query_offsets, &options.key_offsets, &options.page_table,
                           &options.block_mask,    &options.key_indices};
  if (!CacheAccess::is_recorded(cache) ||
      std::any_of(tied.begin(), tied.end(), [](const Tensor* x) { return x->defined(); }))
    return attend(q, cache.keys(), cache.values(), options, false).output;
  const auto [k, v] = CacheAccess::whole(cache);
  return attend(q, k, v, options, false, CacheAccess::recorded_table(cache)).output;
}

PartialAttention partial_attention(const Tensor& q, const Tensor& k, const Tensor& v,
                                   const AttentionOptions& options) {
  const OperationScope scope("partial_attention");
  return attend(q, k, v, options, true);
}

}  // namespace raddle::nn
