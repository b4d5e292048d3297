// Choosing the blocks or keys that sparse attention visits.

#include <algorithm>

#include "ops/attention_layout.h"
#include "ops/pointwise.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/indexing.h"
#include "raddle/manipulation.h"
#include "raddle/matmul.h"
#include "raddle/reduction.h"
#include "raddle/sort.h"

namespace raddle::nn {
namespace {

using ops::OperationScope;

void check_operands(const Tensor& q, const Tensor& k, std::int64_t count) {
  const char* name = OperationScope::name();
  if (q.ndim() != 4 || k.ndim() != 4 || q.shape(0) != k.shape(0) || q.shape(3) != k.shape(3) ||
      k.shape(1) == 0 || q.shape(1) % k.shape(1) != 0) {
    fail<ValueError>(
        "{}: q {} and k {} must be [batch, heads, length, size] of one batch and size, with the heads of q a "
        "multiple of those of k.",
        name, q.shape(), k.shape());
  }
  if (!is_floating(q.dtype()) || !is_floating(k.dtype()))
    fail<TypeError>("{}: needs float dtypes, not {} and {}.", name, q.dtype(), k.dtype());
  if (count < 0) fail<ValueError>("{}: count must not be negative, not {}.", name, count);
  ops::require_narrow_positions({.queries = q.shape(2), .keys = k.shape(2)});
}

/// Splits the axis of heads into key heads, and the heads that share each.
Tensor grouped(const Tensor& x, std::int64_t key_heads) {
  Shape shape = x.shape();
  shape[1] /= key_heads;
  shape.insert(1, key_heads);
  return reshape(x, shape);
}

/// The mean of each block of positions, of which there is at least one.
Tensor block_means(const Tensor& x, std::int64_t block) {
  const std::int64_t whole = x.shape(2) / block;
  const auto means = [&](std::int64_t first, std::int64_t blocks, std::int64_t length) {
    const Tensor part = slice(x, {Slice{}, Slice{}, Slice{first, first + blocks * length}});
    return mean(ops::widened(reshape(part, {x.shape(0), x.shape(1), blocks, length, x.shape(3)})), 3);
  };
  const std::int64_t rest = x.shape(2) - whole * block;
  if (rest == 0) return means(0, whole, block);
  return concat({means(0, whole, block), means(whole * block, 1, rest)}, 2);
}

}  // namespace

Tensor select_blocks(const Tensor& q, const Tensor& k, std::int64_t count,
                     const SelectBlocksOptions& options) {
  const OperationScope scope("select_blocks");
  check_operands(q, k, count);
  const BlockSize size = options.block_size;
  ops::check_block_size(size);
  const Device device = q.device();
  const Shape shape = {k.shape(0), k.shape(1), ceil_div(q.shape(2), size.queries),
                       ceil_div(k.shape(2), size.keys)};
  if (element_count(shape) == 0) return zeros(shape, bool_, device);

  const Tensor queries = sum(grouped(block_means(q, size.queries), k.shape(1)), 2);
  Tensor scores = matmul(queries, matrix_transpose(block_means(k, size.keys)));
  const Tensor blocks = arange(shape[3], int32, device);
  Tensor is_later;
  Tensor is_earlier;
  if (options.causal) {
    const Tensor first_position =
        expand_dims(arange(shape[2], int32, device), 1) * size.queries + (k.shape(2) - q.shape(2));
    is_later = blocks * size.keys >= first_position + size.queries;
    is_earlier = (blocks + 1) * size.keys <= first_position;
    scores = where(is_later, lowest_of(float32), where(is_earlier, scores, highest_of(float32)));
  }
  const Tensor best = astype(top_k(scores, std::min(count, shape[3])).indices, int32);
  Tensor chosen = any(expand_dims(best, 3) == expand_dims(blocks, 1), 4);
  return options.causal ? (chosen | ~is_earlier) & ~is_later : chosen;
}

Tensor select_keys(const Tensor& q, const Tensor& k, std::int64_t count, const SelectKeysOptions& options) {
  const OperationScope scope("select_keys");
  check_operands(q, k, count);
  const Tensor& weights = options.weights;
  if (const Shape rows = {q.shape(0), q.shape(1), q.shape(2)}; weights.defined() && weights.shape() != rows)
    fail<ValueError>("select_keys: weights must have shape {}, not {}.", rows, weights.shape());
  const Device device = q.device();
  const std::int64_t key_heads = k.shape(1);
  const std::int64_t keys = k.shape(2);
  const std::int64_t found = std::min(count, keys);
  Tensor indices = full({k.shape(0), key_heads, q.shape(2), count}, -1, int32, device);
  if (indices.size() == 0 || found == 0) return indices;

  const Tensor columns = matrix_transpose(k);
  const auto scores_of = [&](const Slice& range) {
    const Tensor own = grouped(slice(q, {Slice{}, Slice{}, range}), key_heads);
    if (!weights.defined()) return matmul(sum(ops::widened(own), 2), ops::widened(columns));
    const Tensor factors = expand_dims(grouped(slice(weights, {Slice{}, Slice{}, range}), key_heads), -1);
    return sum(maximum(ops::widened(matmul(own, expand_dims(columns, 2))), 0) * factors, 2);
  };
  // A few queries at a time, so that their scores take little memory.
  constexpr std::int64_t most_scores = 1 << 24;
  const std::int64_t heads = weights.defined() ? std::max<std::int64_t>(q.shape(1), 1) : key_heads;
  const std::int64_t step = std::max<std::int64_t>(most_scores / (k.shape(0) * heads * keys), 1);
  for (std::int64_t first = 0; first < q.shape(2); first += step) {
    const std::int64_t stop = std::min(first + step, q.shape(2));
    Tensor scores = scores_of({first, stop});
    const Tensor last_key = expand_dims(arange(first, stop, 1, int32, device), 1) + (keys - q.shape(2));
    if (options.causal) scores = where(arange(keys, int32, device) <= last_key, scores, lowest_of(float32));
    Tensor best = astype(top_k(scores, found).indices, int32);
    if (options.causal) best = where(best <= last_key, best, -1);
    write_slice(indices, {Slice{}, Slice{}, Slice{first, stop}, Slice{0, found}}, best);
  }
  return indices;
}

}  // namespace raddle::nn
