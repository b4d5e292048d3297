#include <vector>

#include "kernels/embedding/bags.h"
#include "ops/pointwise.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/embedding.h"
#include "raddle/gather.h"
#include "raddle/manipulation.h"
#include "raddle/reduction.h"
#include "raddle/sort.h"

namespace raddle::nn {
namespace {

void check_bags(const Tensor& indices, const Tensor& weight, const EmbeddingBagOptions& options) {
  const Tensor& offsets = options.offsets;
  if (!is_floating(weight.dtype()))
    fail<TypeError>("embedding_bag: weight must be floats, not {}.", weight.dtype());
  if (indices.ndim() != (offsets.defined() ? 1 : 2) || (offsets.defined() && offsets.ndim() != 1)) {
    fail<ValueError>(
        "embedding_bag: indices of shape {} must be [bags, size], or have one axis and offsets of one axis.",
        indices.shape());
  }
  if (offsets.defined() && !is_integer(offsets.dtype()))
    fail<TypeError>("embedding_bag: offsets must be integers, not {}.", offsets.dtype());
  const Tensor& scales = options.per_sample_weights;
  if (scales.defined() && (scales.shape() != indices.shape() || options.mode != BagMode::sum)) {
    fail<ValueError>(
        "embedding_bag: per_sample_weights of shape {} need the mode sum, and the indices' shape {}.",
        scales.shape(), indices.shape());
  }
}

Tensor fold_equal_bags(const Tensor& rows, BagMode mode) {
  if (rows.shape(1) == 0 || mode == BagMode::sum) return sum(rows, 1);
  return mode == BagMode::max ? max(rows, 1) : mean(rows, 1);
}

Tensor fold_ragged_bags(const Tensor& rows, const Tensor& offsets, BagMode mode) {
  const Device device = rows.device();
  const std::int64_t bags = offsets.size();
  if (bags == 0) return zeros({0, rows.shape(1)}, rows.dtype(), device);
  // Rows before the first offset go to a bag of their own, which is dropped.
  const Tensor starts = astype(offsets, int64);
  const Tensor bag_of_row = searchsorted(starts, arange(rows.shape(0), int64, device), {.right = true});
  Tensor totals = full({bags + 1, rows.shape(1)}, mode == BagMode::max ? lowest_of(rows.dtype()) : 0,
                       rows.dtype(), device);
  index_copy_into(totals, bag_of_row, rows, 0, {},
                  {.reduce = mode == BagMode::max ? ScatterReduce::max : ScatterReduce::add});
  totals = slice(totals, {Slice{1}});
  if (mode == BagMode::sum) return totals;
  const Tensor stops = concat({slice(starts, {Slice{1}}), full({1}, rows.shape(0), int64, device)});
  const Tensor counts = expand_dims(stops - starts, 1);
  return mode == BagMode::max ? where(counts > 0, totals, 0) : totals / maximum(counts, 1);
}

std::int64_t count_bags(const Tensor& indices, const EmbeddingBagOptions& options) {
  return options.offsets.defined() ? options.offsets.size() : indices.shape(0);
}

/// Whether each bag is best walked row by row. A GPU shares out the rows of a few long bags.
bool walks_bags(const Tensor& indices, const Tensor& weight, const EmbeddingBagOptions& options) {
  constexpr std::int64_t short_bag = 64;
  constexpr std::int64_t outputs_per_unit = 4096;
  const runtime::Capabilities& capabilities = runtime::Backend::of(weight.device()).capabilities();
  const std::int64_t bags = count_bags(indices, options);
  return !capabilities.is_gpu() || indices.size() <= short_bag * bags ||
         bags * weight.shape(1) >= outputs_per_unit * capabilities.compute_units;
}

Tensor walk_bags(const Tensor& indices, const Tensor& weight, const EmbeddingBagOptions& options) {
  const bool is_ragged = options.offsets.defined();
  std::vector<Tensor> operands = {weight, contiguous(indices)};
  if (is_ragged) operands.push_back(contiguous(astype(options.offsets, int64)));
  if (options.per_sample_weights.defined()) operands.push_back(contiguous(options.per_sample_weights));
  const kernels::BagGeometry geometry{.bags = count_bags(indices, options),
                                      .indices = indices.size(),
                                      .table_rows = weight.shape(0),
                                      .width = weight.shape(1),
                                      .combine = options.mode == BagMode::max ? ir::Op::maximum : ir::Op::add,
                                      .averages = options.mode == BagMode::mean,
                                      .is_ragged = is_ragged};
  return fusion::run(fold_bags(geometry), operands, {geometry.bags, geometry.width}, weight.dtype(),
                     weight.device());
}

}  // namespace

Tensor embedding_bag(const Tensor& indices, const Tensor& weight, const EmbeddingBagOptions& options) {
  const ops::OperationScope scope("embedding_bag");
  check_bags(indices, weight, options);
  Tensor rows = embedding(indices, weight);
  if (rows.size() > 0 && weight.is_contiguous() && walks_bags(indices, weight, options))
    return walk_bags(indices, weight, options);
  rows = ops::widened(rows);
  if (options.per_sample_weights.defined()) rows = rows * expand_dims(options.per_sample_weights, -1);
  return astype(options.offsets.defined() ? fold_ragged_bags(rows, options.offsets, options.mode)
                                          : fold_equal_bags(rows, options.mode),
                weight.dtype());
}

}  // namespace raddle::nn
