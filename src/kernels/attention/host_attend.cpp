#include "kernels/attention/host_attend.h"

#include <array>
#include <numeric>
#include <span>

#include "kernels/contraction/host_work.h"

namespace raddle::kernels {
namespace {

constexpr std::int64_t widest_panel = 4 * widest_lanes;

void start(const AttentionTask& task, float* peaks, float* totals, std::int64_t padded_rows) {
  std::fill_n(peaks, padded_rows, initial_peak);
  std::fill_n(totals, padded_rows, 0.0F);
  if (task.operands.sinks == nullptr || !task.is_first_part) return;
  for (std::int64_t row = 0; row < task.rows; ++row) {
    const float sink = task.operands.sinks[task.head_of(row)];
    if (sink == hidden_score) continue;
    peaks[row] = sink;
    totals[row] = 1;
  }
}

/// Who the queries of at most a panel of rows are.
struct RowLabels {
  void assign(const AttentionTask& task, std::int64_t first_row, std::int64_t count) {
    any = {task.keys, 0};
    all = {0, task.keys};
    task.for_each_head(first_row, count, [&](auto offset, auto head, auto query, auto run) {
      for (std::int64_t i = 0; i < run; ++i) {
        heads[offset + i] = static_cast<std::int32_t>(head);
        queries[offset + i] = static_cast<std::int32_t>(query + i);
        const KeyRange own = windows[offset + i] = task.window(query + i);
        any = {std::min(any.first, own.first), std::max(any.stop, own.stop)};
        all = {std::max(all.first, own.first), std::min(all.stop, own.stop)};
      }
    });
  }

  bool hides_some_of(const KeyRun& run) const {
    return run.first < all.first || run.first + run.count > all.stop;
  }

  std::array<std::int32_t, widest_panel> heads;
  std::array<std::int32_t, widest_panel> queries;
  std::array<KeyRange, widest_panel> windows;
  KeyRange any;  ///< The keys that some row sees.
  KeyRange all;  ///< Those that every row sees.
};

void rescore(const AttentionTask& task, const RowLabels& labels, std::int64_t rows, const KeyBlock& block,
             std::int64_t keys, HostRows scores, bool is_transposed) {
  if (!task.operands.rescore) return;
  (*task.operands.rescore)({scores, is_transposed, task.batch, task.shift, rows, labels.heads.data(),
                            labels.queries.data(), keys, block.indices.data()});
}

/// A panel of a task's rows, with one in each column.
struct QueryPanel {
  std::int64_t first_row;
  HostRows queries;
  SoftmaxState state;
  RowLabels labels;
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
  panel.labels.assign(task, panel.first_row, rows);
}

/// `key_rows` and `value_rows` are the block's, as float32.
void attend_panel(const AttentionTask& task, const QueryPanel& panel, const KeyBlock& block,
                  const HostMatrix& key_rows, const HostMatrix& value_rows, HostRows scores, HostRows mask) {
  const AttentionGeometry& geometry = task.geometry;
  const RowLabels& labels = panel.labels;
  std::int64_t keys = 0;
  for (const KeyRun& run : block.runs()) {
    const KeyRange seen = labels.any.within(run.first, run.count);
    if (seen.first < seen.stop) keys = run.offset + seen.stop;
  }
  if (keys == 0) return;
  const std::int64_t rows = panel.state.queries;
  const std::int64_t columns = std::min(round_up(rows, widest_lanes), scores.stride);
  multiply({key_rows, panel.queries.view(), scores, keys, columns, geometry.key_size, false}, 0);
  for (const KeyRun& run : block.runs()) {
    const std::int64_t used = std::min(run.count, keys - run.offset);
    if (used <= 0) break;
    if (labels.hides_some_of(run))
      hide_outside(scores.row(run.offset), used, rows, labels.windows.data(), run.first);
    if (geometry.mask == MaskKind::none) continue;
    task.for_each_head(panel.first_row, rows, [&](auto offset, auto head, auto query, auto count) {
      pack(task.mask_from(head, query, run.first).transposed(), used, count, mask.from(run.offset, offset));
    });
  }
  rescore(task, labels, rows, block, keys, scores, true);
  if (geometry.mask != MaskKind::none)
    apply_mask(geometry.mask, mask.data, scores.data, keys * scores.stride);
  weigh_columns(panel.state, scores.data, keys);
  multiply(
      {value_rows.transposed(), scores.view(), panel.state.sums, geometry.value_size, columns, keys, true},
      0);
}

}  // namespace

void AttentionTask::find_keys(std::int64_t first, std::int64_t count, KeyBlock& block) const {
  const std::int64_t key_head = first_head / (geometry.heads / geometry.key_heads);
  block.count = 0;
  block.run_count = 0;
  for (std::int64_t turn = first; turn < first + count;) {
    std::int64_t key = turn;
    std::int64_t length = first + count - turn;
    if (list != nullptr) {
      key = list[1 + turn / geometry.block_keys] * geometry.block_keys + turn % geometry.block_keys;
      length = std::min(length, geometry.block_keys - turn % geometry.block_keys);
    }
    if (key < 0 || key >= keys) {
      turn += length;
      continue;
    }
    length = std::min(length, keys - key);
    std::int64_t outer = batch;
    std::int64_t place = key_start + key;
    if (const std::int64_t size = geometry.page_size; size > 0) {
      outer =
          std::max(operands.sequences[batch * geometry.sequence_stride + first_page_column + key / size], 0);
      place = key % size;
      length = std::min(length, size - place);
    }
    block.run_storage[block.run_count++] = {
        block.count, key, length, matrix(operands.k, geometry.k_strides, outer, key_head).from(place, 0),
        matrix(operands.v, geometry.v_strides, outer, key_head).from(place, 0)};
    if (operands.rescore)
      std::iota(&block.indices[block.count], &block.indices[block.count] + length,
                static_cast<std::int32_t>(key));
    block.count += length;
    turn += length;
  }
}

SoftmaxState attend_streaming(const AttentionTask& task) {
  constexpr std::int64_t block_keys = KeyBlock::capacity;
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
  start(task, peaks, totals, rows);
  std::fill_n(sums, rows * sums_stride, 0.0F);
  task.for_each_head(0, rows, [&](auto offset, auto head, auto query, auto count) {
    pack(task.queries_from(head, query), count, geometry.key_size, queries.from(offset, 0));
  });
  scale_all(queries.data, rows * query_stride, static_cast<float>(geometry.scale));

  RowLabels labels;
  labels.assign(task, 0, rows);

  KeyBlock block;
  for (std::int64_t turn = task.turns.first; turn < task.turns.stop; turn += block_keys) {
    task.find_keys(turn, std::min(block_keys, task.turns.stop - turn), block);
    for (const KeyRun& run : block.runs()) {
      const HostRows own = scores.from(0, run.offset);
      multiply_streaming(
          {queries.view(), run.keys.transposed(), own, rows, run.count, geometry.key_size, false});
      for (std::int64_t row = 0; labels.hides_some_of(run) && row < rows; ++row) {
        const KeyRange seen = labels.windows[row].within(run.first, run.count);
        std::fill(own.row(row), own.row(row) + seen.first, hidden_score);
        std::fill(own.row(row) + seen.stop, own.row(row) + run.count, hidden_score);
      }
      if (geometry.mask == MaskKind::none) continue;
      task.for_each_head(0, rows, [&](auto offset, auto head, auto query, auto count) {
        pack(task.mask_from(head, query, run.first), count, run.count, mask.from(offset, run.offset));
      });
    }
    rescore(task, labels, rows, block, block.count, scores, false);
    for (std::int64_t row = 0; geometry.mask != MaskKind::none && row < rows; ++row)
      apply_mask(geometry.mask, mask.row(row), scores.row(row), block.count);
    weigh_rows(state, scores, block.count);
    for (const KeyRun& run : block.runs()) {
      multiply_streaming({scores.from(0, run.offset).view(), run.values, state.sums, rows,
                          geometry.value_size, run.count, true});
    }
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
  start(task, peaks, totals, padded_rows);
  std::fill_n(sums, padded_rows * geometry.value_size, 0.0F);
  if (geometry.mask != MaskKind::none) std::fill_n(mask, block_keys * width, 0.0F);

  std::array<QueryPanel, max_task_panels> storage;
  const std::span panels(storage.data(), padded_rows / width);
  for (std::int64_t row = 0; QueryPanel & panel : panels) {
    panel.first_row = row;
    panel.queries = {queries + row * geometry.key_size, width};
    panel.state = {peaks + row,
                   totals + row,
                   {sums + row * geometry.value_size, width},
                   std::min(width, task.rows - row),
                   geometry.value_size};
    load_queries(task, panel);
    row += width;
  }
  KeyBlock block;
  // Values are read down their columns, which at some strides crowd into a few of the cache's sets.
  const bool packs_values = geometry.dtype != float32 || geometry.v_strides[2] % 128 == 0;
  const auto float_rows = [&](HostMatrix KeyRun::*source, std::int64_t size, bool packs, HostRows spare) {
    if (block.run_count == 1 && !packs) return block.runs()[0].*source;
    for (const KeyRun& run : block.runs()) pack(run.*source, run.count, size, spare.from(run.offset, 0));
    return spare.view();
  };
  for (std::int64_t turn = task.turns.first; turn < task.turns.stop; turn += block_keys) {
    task.find_keys(turn, std::min(block_keys, task.turns.stop - turn), block);
    const HostMatrix key_rows =
        float_rows(&KeyRun::keys, geometry.key_size, geometry.dtype != float32, {keys, key_stride});
    const HostMatrix value_rows =
        float_rows(&KeyRun::values, geometry.value_size, packs_values, {values, value_stride});
    for (const QueryPanel& panel : panels)
      attend_panel(task, panel, block, key_rows, value_rows, {scores, width}, {mask, width});
  }
  const HostRows rows = {result, value_stride};
  for (const QueryPanel& panel : panels) {
    pack(panel.state.sums.view().transposed(), panel.state.queries, geometry.value_size,
         rows.from(panel.first_row, 0));
  }
  return {peaks, totals, rows, task.rows, geometry.value_size};
}

}  // namespace raddle::kernels
