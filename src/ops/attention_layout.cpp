#include "ops/attention_layout.h"

#include <vector>

#include "kernels/attention/attention_tables.h"
#include "ops/pointwise.h"
#include "raddle/manipulation.h"

namespace raddle::ops {
namespace {

using kernels::AttentionGeometry;

void require_integers(const char* name, const Tensor& x) {
  if (!is_integer(x.dtype()))
    fail<TypeError>("{}: {} must be integers, not {}.", OperationScope::name(), name, x.dtype());
}

void check_vector(const char* name, const Tensor& x, std::int64_t length, std::int64_t batch) {
  if (!x.defined()) return;
  require_integers(name, x);
  if (x.shape() == Shape{length}) return;
  fail<ValueError>("{}: {} must have shape [{}] for {} sequences, not {}.", OperationScope::name(), name,
                   length, batch, x.shape());
}

}  // namespace

Tensor as_one_batch(const Tensor& tokens) { return expand_dims(swapaxes(tokens, 0, 1)); }

void require_narrow_positions(const AttentionGeometry& geometry) {
  constexpr std::int64_t limit = std::int64_t{1} << 30;
  if (std::max(geometry.queries, geometry.keys) < limit) return;
  fail<ValueError>("{}: with these options, {} queries and {} keys must each be fewer than 2^30.",
                   OperationScope::name(), geometry.queries, geometry.keys);
}

void describe_sequences(const Tensor& q, const Tensor& k, const nn::AttentionOptions& options,
                        AttentionGeometry& geometry) {
  const char* name = OperationScope::name();
  geometry.is_ragged = options.query_offsets.defined();
  geometry.has_ragged_keys = options.key_offsets.defined();
  const std::int64_t batch =
      geometry.is_ragged ? std::max<std::int64_t>(options.query_offsets.size() - 1, 0) : q.shape(0);
  geometry.batch = batch;
  geometry.heads = q.shape(1);
  geometry.key_heads = k.shape(1);
  geometry.queries = q.shape(2);
  geometry.keys = k.shape(2);
  check_vector("query_offsets", options.query_offsets, batch + 1, batch);
  check_vector("key_offsets", options.key_offsets, batch + 1, batch);
  check_vector("key_lengths", options.key_lengths, batch, batch);
  const Tensor& table = options.page_table;
  if (!table.defined()) return;
  require_integers("page_table", table);
  if (table.ndim() != 2 || table.shape(0) != batch)
    fail<ValueError>("{}: page_table must be [{}, count], not {}.", name, batch, table.shape());
  if (!options.key_lengths.defined() || geometry.has_ragged_keys)
    fail<ValueError>("{}: a page_table needs key_lengths, and takes no key_offsets.", name);
  geometry.pages = k.shape(0);
  geometry.page_size = k.shape(2);
  geometry.keys = validate_shape(name, {table.shape(1), k.shape(2)});
}

Tensor sequence_table(const nn::AttentionOptions& options, AttentionGeometry& geometry) {
  std::vector<Tensor> operands;
  const auto add = [&](const Tensor& x) {
    if (!x.defined()) return -1;
    operands.push_back(contiguous(x));
    return static_cast<int>(operands.size()) - 1;
  };
  const kernels::SequenceSources sources{add(options.query_offsets),
                                         add(options.key_offsets),
                                         add(options.key_lengths),
                                         add(options.page_table),
                                         geometry.batch,
                                         geometry.queries,
                                         geometry.keys,
                                         geometry.page_size,
                                         geometry.pages};
  if (operands.empty()) return {};
  require_narrow_positions(geometry);
  geometry.sequence_stride = sources.columns();
  return fusion::run(kernels::sequence_table(sources), operands, {sources.rows(), sources.columns()}, int32,
                     operands[0].device());
}

void check_block_size(nn::BlockSize size) {
  constexpr std::int64_t largest = 1 << 24;
  if (std::min(size.queries, size.keys) >= 1 && std::max(size.queries, size.keys) <= largest) return;
  fail<ValueError>("{}: a block_size of {} by {} is not between 1 and 2^24.", OperationScope::name(),
                   size.queries, size.keys);
}

void check_sparsity(const nn::AttentionOptions& options, const AttentionGeometry& at) {
  const char* name = OperationScope::name();
  const bool has_blocks = options.block_mask.defined();
  if (!has_blocks && !options.key_indices.defined()) return;
  if ((has_blocks && options.key_indices.defined()) || at.is_ragged)
    fail<ValueError>("{}: takes only one of block_mask, key_indices and query_offsets.", name);
  const Tensor& x = has_blocks ? options.block_mask : options.key_indices;
  Shape wanted = {at.batch, at.heads, at.queries, x.ndim() == 4 ? x.shape(3) : 1};
  if (has_blocks) {
    if (x.dtype() != bool_) fail<TypeError>("{}: block_mask must be bool, not {}.", name, x.dtype());
    check_block_size(options.block_size);
    wanted[2] = ceil_div(at.queries, options.block_size.queries);
    wanted[3] = ceil_div(at.keys, options.block_size.keys);
  } else {
    require_integers("key_indices", x);
  }
  if (x.ndim() == 4 && (x.shape(0) == 1 || x.shape(0) == at.batch) &&
      (x.shape(1) == 1 || x.shape(1) == at.heads || x.shape(1) == at.key_heads) && x.shape(2) == wanted[2] &&
      x.shape(3) == wanted[3]) {
    return;
  }
  fail<ValueError>("{}: {} must have shape {}, or that with one batch, one head or the heads of k, not {}.",
                   name, has_blocks ? "block_mask" : "key_indices", wanted, x.shape());
}

Tensor key_lists(const nn::AttentionOptions& options, AttentionGeometry& geometry) {
  const bool has_blocks = options.block_mask.defined();
  if (!has_blocks && !options.key_indices.defined()) return {};
  require_narrow_positions(geometry);
  const Tensor x = contiguous(has_blocks ? options.block_mask : options.key_indices);
  const std::int64_t count = x.shape(3);
  const std::int64_t rows = x.size() / count;
  geometry.block_queries = has_blocks ? options.block_size.queries : 1;
  geometry.block_keys = has_blocks ? options.block_size.keys : 1;
  geometry.most_listed_keys = count * geometry.block_keys;
  geometry.list_heads = x.shape(1);
  Tensor lists = fusion::run(
      has_blocks ? kernels::block_lists(geometry, rows) : kernels::key_lists(rows, count, geometry.keys),
      {&x, 1}, {x.shape(0), x.shape(1), x.shape(2), count + 1}, int32, x.device());
  copy_strides(lists, geometry.list_strides);
  return lists;
}

}  // namespace raddle::ops
