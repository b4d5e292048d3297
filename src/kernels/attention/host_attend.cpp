#include "kernels/attention/host_attend.h"

#include <array>
#include <span>

#include "kernels/contraction/host_work.h"

namespace raddle::kernels {
namespace {

constexpr std::int64_t widest_panel = 4 * widest_lanes;

void start(float* peaks, float* totals, std::int64_t rows) {
  std::fill_n(peaks, rows, initial_peak);
  std::fill_n(totals, rows, 0.0F);
}

/// A panel of a task's rows, with one in each column.
struct QueryPanel {
  std::int64_t first_row;
  HostRows queries;
  SoftmaxState state;
  std::array<std::int64_t, widest_panel> visible;
  std::int64_t least_visible;
  std::int64_t most_visible;
};

void load_queries(const AttentionTask& task, QueryPanel& panel) {
  const std::int64_t size = task.geometry.key_size * panel.queries.stride;
  const std::int64_t rows = panel.state.queries;
  if (rows < panel.queries.stride) std::fill_n(panel.queries.data, size, 0.0F);
  task.for_each_head(panel.first_row, rows, [&](auto offset, auto head, auto query, auto count) {
    pack(task.queries_from(head, query).transposed(), task.geometry.key_size, count,
         panel.queries.from(0, offset));
  });
  scale_all(panel.queries.data, size, static_cast<float>(task.geometry.scale));
  for (std::int64_t row = 0; row < rows; ++row) panel.visible[row] = task.visible_keys(panel.first_row + row);
  const auto [least, most] = std::minmax_element(panel.visible.begin(), panel.visible.begin() + rows);
  panel.least_visible = *least;
  panel.most_visible = *most;
}

/// Some keys and their values, as float32.
struct KeyBlock {
  std::int64_t first;
  std::int64_t count;
  HostMatrix keys;
  HostMatrix values;
};

void attend_panel(const AttentionTask& task, const QueryPanel& panel, const KeyBlock& block, HostRows scores,
                  HostRows mask) {
  const AttentionGeometry& geometry = task.geometry;
  const std::int64_t keys = std::min(block.count, panel.most_visible - block.first);
  if (keys <= 0) return;
  const std::int64_t rows = panel.state.queries;
  const std::int64_t columns = std::min(round_up(rows, widest_lanes), scores.stride);
  multiply({block.keys, panel.queries.view(), scores, keys, columns, geometry.key_size, false}, 0);
  if (geometry.mask != MaskKind::none) {
    task.for_each_head(panel.first_row, rows, [&](auto offset, auto head, auto query, auto count) {
      pack(task.mask_from(head, query, block.first).transposed(), keys, count, mask.from(0, offset));
    });
    apply_mask(geometry.mask, mask.data, scores.data, keys * scores.stride);
  }
  if (panel.least_visible < block.first + keys)
    hide_future(scores.data, keys, rows, panel.visible.data(), block.first);
  weigh_columns(panel.state, scores.data, keys);
  multiply(
      {block.values.transposed(), scores.view(), panel.state.sums, geometry.value_size, columns, keys, true},
      0);
}

}  // namespace

SoftmaxState attend_streaming(const AttentionTask& task) {
  constexpr std::int64_t block_keys = 256;
  const AttentionGeometry& geometry = task.geometry;
  const std::int64_t rows = task.rows;
  const std::int64_t query_stride = spread_stride(geometry.key_size);
  const std::int64_t sums_stride = spread_stride(geometry.value_size);
  const auto [peaks, totals, sums, query_data, score_data, mask_data] = task_arrays(
      {rows, rows, rows * sums_stride, rows * query_stride, rows * block_keys, rows * block_keys});
  const SoftmaxState state = {peaks, totals, {sums, sums_stride}, rows, geometry.value_size};
  const HostRows queries = {query_data, query_stride};
  const HostRows scores = {score_data, block_keys};
  const HostRows mask = {mask_data, block_keys};
  start(peaks, totals, rows);
  std::fill_n(sums, rows * sums_stride, 0.0F);
  task.for_each_head(0, rows, [&](auto offset, auto head, auto query, auto count) {
    pack(task.queries_from(head, query), count, geometry.key_size, queries.from(offset, 0));
  });
  scale_all(queries.data, rows * query_stride, static_cast<float>(geometry.scale));

  for (std::int64_t key = task.first_key; key < task.stop_key; key += block_keys) {
    const std::int64_t keys = std::min(block_keys, task.stop_key - key);
    multiply_streaming(
        {queries.view(), task.k.from(key, 0).transposed(), scores, rows, keys, geometry.key_size, false});
    if (geometry.mask != MaskKind::none) {
      task.for_each_head(0, rows, [&](auto offset, auto head, auto query, auto count) {
        pack(task.mask_from(head, query, key), count, keys, mask.from(offset, 0));
      });
    }
    for (std::int64_t row = 0; row < rows; ++row) {
      if (geometry.mask != MaskKind::none) apply_mask(geometry.mask, mask.row(row), scores.row(row), keys);
      const std::int64_t visible = std::clamp<std::int64_t>(task.visible_keys(row) - key, 0, keys);
      std::fill(scores.row(row) + visible, scores.row(row) + keys, hidden_score);
    }
    weigh_rows(state, scores, keys);
    multiply_streaming(
        {scores.view(), task.v.from(key, 0), state.sums, rows, geometry.value_size, keys, true});
  }
  return state;
}

SoftmaxState attend_blocked(const AttentionTask& task) {
  constexpr std::int64_t block_keys = 96;
  const AttentionGeometry& geometry = task.geometry;
  const std::int64_t width = register_block().columns;
  const std::int64_t padded_rows = round_up(task.rows, width);
  const std::int64_t key_stride = spread_stride(geometry.key_size);
  const std::int64_t value_stride = spread_stride(geometry.value_size);
  const auto [peaks, totals, sums, queries, scores, mask, keys, values, result] =
      task_arrays({padded_rows, padded_rows, padded_rows * geometry.value_size,
                   padded_rows * geometry.key_size, block_keys * width, block_keys * width,
                   block_keys * key_stride, block_keys * value_stride, task.rows * value_stride});
  start(peaks, totals, padded_rows);
  std::fill_n(sums, padded_rows * geometry.value_size, 0.0F);
  if (geometry.mask != MaskKind::none) std::fill_n(mask, block_keys * width, 0.0F);

  std::array<QueryPanel, max_task_panels> storage;
  const std::span panels(storage.data(), padded_rows / width);
  std::int64_t stop_key = 0;
  for (std::int64_t row = 0; QueryPanel & panel : panels) {
    panel.first_row = row;
    panel.queries = {queries + row * geometry.key_size, width};
    panel.state = {peaks + row,
                   totals + row,
                   {sums + row * geometry.value_size, width},
                   std::min(width, task.rows - row),
                   geometry.value_size};
    load_queries(task, panel);
    stop_key = std::max(stop_key, panel.most_visible);
    row += width;
  }
  for (std::int64_t key = task.first_key; key < stop_key; key += block_keys) {
    const std::int64_t count = std::min(block_keys, stop_key - key);
    KeyBlock block = {key, count, task.k.from(key, 0), task.v.from(key, 0)};
    block.keys = as_float_rows(block.keys, count, geometry.key_size, {keys, key_stride});
    // Values are read down their columns, which at such strides crowd into a few of the cache's sets.
    if (geometry.dtype != float32 || block.values.row_stride % 128 == 0) {
      pack(block.values, count, geometry.value_size, {values, value_stride});
      block.values = HostRows{values, value_stride}.view();
    }
    for (const QueryPanel& panel : panels) attend_panel(task, panel, block, {scores, width}, {mask, width});
  }
  const HostRows rows = {result, value_stride};
  for (const QueryPanel& panel : panels) {
    pack(panel.state.sums.view().transposed(), panel.state.queries, geometry.value_size,
         rows.from(panel.first_row, 0));
  }
  return {peaks, totals, rows, task.rows, geometry.value_size};
}

}  // namespace raddle::kernels
