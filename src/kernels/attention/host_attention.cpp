// Cuts attention into tasks: by set of joined heads, then by rows, and by keys too if threads would otherwise
// be idle.

#include "kernels/attention/host_attention.h"

#include <cmath>

#include "kernels/attention/host_attend.h"
#include "kernels/contraction/host_work.h"

namespace raddle::kernels {
namespace {

class Attention {
 public:
  Attention(const AttentionGeometry& geometry, const HostAttentionOperands& operands,
            const HostOutput& output)
      : geometry_(geometry),
        operands_(operands),
        destination_{output, geometry.is_ragged ? geometry.heads : geometry.queries, geometry.value_size},
        joined_(geometry.joined_heads()) {
    const std::int64_t keys = geometry.typical_keys();
    const std::int64_t rows = geometry.segment_queries() * joined_;
    const std::int64_t segments = ceil_div(geometry.result_rows(), rows);
    const auto elements = static_cast<double>(segments * keys * (geometry.key_size + geometry.value_size));
    team_ = threads_for(elements * (static_cast<double>(rows) + work_per_byte * size_of(geometry.dtype)));
    // Large tasks read the keys less often, but each thread needs several to finish level with the others.
    const std::int64_t panel = register_block().columns;
    const std::int64_t share = geometry.result_rows() / (team_ == 1 ? 1 : 8 * team_);
    const std::int64_t most_panels = std::min(max_task_panels, 256 / panel);
    task_rows_ = std::max(widest_lanes, panel * std::clamp<std::int64_t>(share / panel, 1, most_panels));
    most_rows_ = geometry.is_ragged ? task_rows_ : std::min(task_rows_, rows);
    tiles_ = geometry.tiles(task_rows_);
    tasks_ = geometry.all_tiles(task_rows_);
    // The fewest parts that keep most of the team busy, while a part is still worth its merge.
    const std::int64_t busy = segments * geometry.segment_tiles(task_rows_);
    std::int64_t wanted = 1;
    while (8 * busy * wanted < 7 * round_up(busy * wanted, team_)) ++wanted;
    parts_ = std::clamp<std::int64_t>(keys / 128, 1, wanted);
  }

  void run() const {
    if (parts_ > 1) return run_in_parts();
    run_tasks(tasks_, team_, [this](std::int64_t first, std::int64_t stop) {
      for (std::int64_t index = first; index < stop; ++index) {
        if (const AttentionTask task = task_at(index, 0); task.rows > 0) finish(task, attend(task));
      }
    });
  }

 private:
  std::int64_t entry(std::int64_t batch, SequenceColumn column) const {
    return operands_.sequences[batch * geometry_.sequence_stride + column];
  }
  std::int64_t first_tile_of(std::int64_t batch) const {
    return entry(batch, first_query_column) * joined_ / task_rows_ + batch;
  }
  std::int64_t find_sequence(std::int64_t tile) const {
    std::int64_t found = 0;
    for (std::int64_t step = power_of_two_above(geometry_.batch); step > 0; step /= 2) {
      if (found + step <= geometry_.batch && first_tile_of(found + step) <= tile) found += step;
    }
    return found;
  }

  /// It may have no rows.
  AttentionTask task_at(std::int64_t index, std::int64_t part) const {
    const AttentionGeometry& at = geometry_;
    const std::int64_t head_sets = at.heads / joined_;
    // Causal tiles grow with their position, so late and early ones alternate.
    const std::int64_t turn = index % tiles_;
    std::int64_t tile = turn % 2 == 0 ? tiles_ - 1 - turn / 2 : turn / 2;
    AttentionTask task{.geometry = at,
                       .operands = operands_,
                       .batch = at.is_ragged ? find_sequence(tile) : index / tiles_ / head_sets,
                       .first_head = index / tiles_ % head_sets * joined_,
                       .keys = at.keys,
                       .queries = at.queries,
                       .is_first_part = part == 0};
    if (at.is_ragged) {
      task.query_start = entry(task.batch, first_query_column);
      task.queries = entry(task.batch, queries_column);
    }
    if (operands_.sequences != nullptr) {
      task.key_start = entry(task.batch, first_key_column);
      task.keys = entry(task.batch, keys_column);
    }
    task.shift = task.keys - task.queries;
    if (at.is_ragged) tile -= first_tile_of(task.batch);
    if (at.is_sparse()) {
      const std::int64_t segment = tile / at.segment_tiles(task_rows_);
      tile %= at.segment_tiles(task_rows_);
      task.first_query = segment * at.block_queries;
      task.queries = std::min(task.queries - task.first_query, at.block_queries);
      task.list = operands_.lists + task.batch * at.list_strides[0] +
                  task.first_head / (at.heads / at.list_heads) * at.list_strides[1] +
                  segment * at.list_strides[2];
    }
    task.first_row = tile * task_rows_;
    task.rows = std::min(task_rows_, task.queries * joined_ - task.first_row);
    if (task.rows <= 0) return task;

    const KeyRange all = turns_of(task);
    const std::int64_t length =
        round_up(ceil_div(std::max<std::int64_t>(all.stop - all.first, 0), parts_), 16);
    task.turns = {all.first + part * length, std::min(all.first + (part + 1) * length, all.stop)};
    return task;
  }

  static KeyRange turns_of(const AttentionTask& task) {
    if (task.list != nullptr) return {0, task.list[0]};
    KeyRange all = {task.keys, 0};
    task.for_each_head(0, task.rows, [&](auto /*offset*/, auto /*head*/, auto query, auto count) {
      all = {std::min(all.first, task.window(query).first),
             std::max(all.stop, task.window(query + count - 1).stop)};
    });
    return all;
  }

  static SoftmaxState attend(const AttentionTask& task) {
    // More rows than this fill enough of a vector to run across it.
    const std::int64_t few = std::max<std::int64_t>(8, register_block().lanes);
    return task.rows <= few ? attend_streaming(task) : attend_blocked(task);
  }

  void finish(const AttentionTask& task, const SoftmaxState& state) const {
    const auto corner_of = [&](std::int64_t head, std::int64_t query) {
      return geometry_.is_ragged ? Corner{task.query_start + query, head, 0}
                                 : Corner{task.batch * geometry_.heads + head, query, 0};
    };
    for (std::int64_t row = 0; operands_.log_sum_exp != nullptr && row < task.rows; ++row) {
      const Corner corner = corner_of(task.head_of(row), task.query_of(row));
      operands_.log_sum_exp[corner.batch * destination_.rows + corner.row] =
          state.peaks[row] + std::log(state.totals[row]);
    }
    normalize_rows(state);
    task.for_each_head(0, task.rows, [&](auto offset, auto head, auto query, auto count) {
      // The queries of a ragged result are not neighbours.
      const std::int64_t run = geometry_.is_ragged ? 1 : count;
      for (std::int64_t i = 0; i < count; i += run) {
        destination_.deliver(corner_of(head, query + i), state.sums.from(offset + i, 0).view(), run,
                             geometry_.value_size);
      }
    });
  }

  /// Adds `part` to `whole`, under the larger of their peaks.
  static void merge(const SoftmaxState& whole, const SoftmaxState& part) {
    for (std::int64_t row = 0; row < whole.queries; ++row) {
      const float peak = std::max(whole.peaks[row], part.peaks[row]);
      const float keep = std::exp(whole.peaks[row] - peak);
      const float add = std::exp(part.peaks[row] - peak);
      whole.peaks[row] = peak;
      whole.totals[row] = whole.totals[row] * keep + part.totals[row] * add;
      scale_all(whole.sums.row(row), whole.value_size, keep);
      multiply({{&add, float32, 0, 0},
                part.sums.from(row, 0).view(),
                whole.sums.from(row, 0),
                1,
                whole.value_size,
                1,
                true},
               register_block().columns);
    }
  }

  void run_in_parts() const {
    const std::int64_t padded_rows = round_up(most_rows_, widest_lanes);
    const std::int64_t stride = round_up(geometry_.value_size, widest_lanes);
    const std::int64_t size = padded_rows * (2 + stride);
    float* partials = scratch(Scratch::partials, tasks_ * parts_ * size);
    const auto kept = [&](std::int64_t slot, std::int64_t rows) {
      float* data = partials + slot * size;
      return SoftmaxState{
          data, data + padded_rows, {data + 2 * padded_rows, stride}, rows, geometry_.value_size};
    };
    run_tasks(tasks_ * parts_, team_, [&](std::int64_t first, std::int64_t stop) {
      for (std::int64_t slot = first; slot < stop; ++slot) {
        const AttentionTask task = task_at(slot / parts_, slot % parts_);
        if (task.rows <= 0) continue;
        const SoftmaxState state = attend(task);
        const SoftmaxState copy = kept(slot, state.queries);
        std::copy_n(state.peaks, state.queries, copy.peaks);
        std::copy_n(state.totals, state.queries, copy.totals);
        pack(state.sums.view(), state.queries, state.value_size, copy.sums);
      }
    });
    constexpr double work_per_merge = 4000;
    const double merges = static_cast<double>(tasks_ * parts_ * most_rows_);
    run_tasks(tasks_, threads_for(merges * work_per_merge), [&](std::int64_t first, std::int64_t stop) {
      for (std::int64_t index = first; index < stop; ++index) {
        const AttentionTask task = task_at(index, 0);
        if (task.rows <= 0) continue;
        const SoftmaxState whole = kept(index * parts_, task.rows);
        for (std::int64_t part = 1; part < parts_; ++part)
          merge(whole, kept(index * parts_ + part, whole.queries));
        finish(task, whole);
      }
    });
  }

  const AttentionGeometry& geometry_;
  const HostAttentionOperands& operands_;
  Destination destination_;
  std::int64_t joined_;
  std::int64_t team_;
  std::int64_t task_rows_;
  std::int64_t most_rows_;  ///< That a task has.
  std::int64_t tiles_;
  std::int64_t tasks_;
  std::int64_t parts_;
};

}  // namespace

void host_attention(const AttentionGeometry& geometry, const HostAttentionOperands& operands,
                    const HostOutput& output) {
  Attention(geometry, operands, output).run();
}

}  // namespace raddle::kernels
