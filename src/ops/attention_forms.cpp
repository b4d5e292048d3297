// What is composed from attention: merged parts, and other arrangements of its operands.

#include "ops/pointwise.h"
#include "raddle/attention.h"
#include "raddle/elementwise.h"
#include "raddle/indexing.h"
#include "raddle/manipulation.h"

namespace raddle::nn {

using ops::OperationScope;

PartialAttention merge_attention(const std::vector<PartialAttention>& parts) {
  const OperationScope scope("merge_attention");
  if (parts.empty()) fail<ValueError>("merge_attention: needs at least one part.");
  DType dtype = parts[0].output.dtype();
  Tensor highest;
  for (const auto& [output, log_sum_exp] : parts) {
    if (!is_floating(output.dtype()) || !is_floating(log_sum_exp.dtype())) {
      fail<TypeError>("merge_attention: needs float dtypes, not {} and {}.", output.dtype(),
                      log_sum_exp.dtype());
    }
    Shape shape = log_sum_exp.shape();
    if (output.ndim() > 0) shape.push_back(output.shape(-1));
    if (output.ndim() == 0 || output.shape() != shape || shape != parts[0].output.shape()) {
      fail<ValueError>(
          "merge_attention: each output must have shape {}, and each log_sum_exp that without the last axis, "
          "not {} and {}.",
          parts[0].output.shape(), output.shape(), log_sum_exp.shape());
    }
    dtype = result_type(dtype, output.dtype());
    highest = highest.defined() ? maximum(highest, log_sum_exp) : ops::widened(log_sum_exp);
  }
  const Tensor shift = where(highest == lowest_of(highest.dtype()), 0, highest);
  Tensor total;
  Tensor sum;
  for (const auto& [output, log_sum_exp] : parts) {
    const Tensor weight = exp(log_sum_exp - shift);
    const Tensor term = ops::widened(output) * expand_dims(weight, -1);
    total = total.defined() ? total + weight : weight;
    sum = sum.defined() ? sum + term : term;
  }
  return {astype(sum / expand_dims(where(total == 0, 1, total), -1), dtype), shift + log(total)};
}

Tensor packed_attention(const Tensor& qkv, std::int64_t heads, std::int64_t key_heads,
                        const AttentionOptions& options) {
  const OperationScope scope("packed_attention");
  const bool is_ragged = options.query_offsets.defined();
  if (qkv.ndim() != (is_ragged ? 2 : 3) || std::min(heads, key_heads) < 1 ||
      std::max(heads, key_heads) > qkv.shape(-1) || qkv.shape(-1) % (heads + 2 * key_heads) != 0) {
    fail<ValueError>("packed_attention: qkv must be [{}, ({} + 2 * {}) * size], not {}.",
                     is_ragged ? "tokens" : "batch, length", heads, key_heads, qkv.shape());
  }
  if (options.key_offsets.defined() || options.page_table.defined())
    fail<ValueError>(
        "packed_attention: takes no key_offsets or page_table, since the keys lie beside the queries.");
  Shape shape = qkv.shape();
  const std::int64_t size = shape.back() / (heads + 2 * key_heads);
  shape.back() = heads + 2 * key_heads;
  shape.push_back(size);
  const Tensor all = reshape(qkv, shape);
  const auto heads_first = [&](const Tensor& x) { return is_ragged ? x : swapaxes(x, 1, 2); };
  const auto part = [&](std::int64_t first, std::int64_t count) {
    return heads_first(slice(all, {ellipsis, Slice{first, first + count}, Slice{}}));
  };
  AttentionOptions own = options;
  own.key_offsets = options.query_offsets;
  const Tensor mixed =
      attention(part(0, heads), part(heads, key_heads), part(heads + key_heads, key_heads), own);
  shape = qkv.shape();
  shape.back() = heads * size;
  return reshape(heads_first(mixed), shape);
}

Tensor latent_attention(const Tensor& q, const Tensor& latent, std::int64_t value_size,
                        const AttentionOptions& options) {
  const OperationScope scope("latent_attention");
  if (latent.ndim() == 0 || value_size < 0 || value_size > latent.shape(-1)) {
    fail<ValueError>("latent_attention: a value_size of {} does not fit the last axis of latent {}.",
                     value_size, latent.shape());
  }
  return attention(q, latent, slice(latent, {ellipsis, Slice{0, value_size}}), options);
}

}  // namespace raddle::nn
