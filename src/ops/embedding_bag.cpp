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

/// A CPU waits for each row's cache lines and page, so it takes a row in one go.
Tensor fold_on_cpu(const Tensor& indices, const Tensor& weight, const EmbeddingBagOptions& options) {
  const Tensor starts = options.offsets.defined()
                            ? astype(options.offsets, int64)
                            : arange(0, indices.size(), indices.shape(1), int64, weight.device());
  std::vector<Tensor> operands = {weight, contiguous(indices), contiguous(starts)};
  if (options.per_sample_weights.defined()) operands.push_back(contiguous(options.per_sample_weights));
  const kernels::BagGeometry geometry{.bags = starts.size(),
                                      .indices = indices.size(),
                                      .table_rows = weight.shape(0),
                                      .width = weight.shape(1),
                                      .combine = options.mode == BagMode::max ? ir::Op::maximum : ir::Op::add,
                                      .averages = options.mode == BagMode::mean};
  return fusion::run(fold_bags(geometry), operands, {geometry.bags, geometry.width}, weight.dtype(),
                     weight.device());
}

}  // namespace

Tensor embedding_bag(const Tensor& indices, const Tensor& weight, const EmbeddingBagOptions& options) {
  const ops::OperationScope scope("embedding_bag");
  check_bags(indices, weight, options);
  Tensor rows = embedding(indices, weight);
  const bool is_gpu = runtime::Backend::of(weight.device()).capabilities().is_gpu();
  if (!is_gpu && rows.size() > 0 && weight.is_contiguous()) return fold_on_cpu(indices, weight, options);
  rows = ops::widened(rows);
  if (options.per_sample_weights.defined()) rows = rows * expand_dims(options.per_sample_weights, -1);
  return astype(options.offsets.defined() ? fold_ragged_bags(rows, options.offsets, options.mode)
                                          : fold_equal_bags(rows, options.mode),
                weight.dtype());
}

}  // namespace raddle::nn
