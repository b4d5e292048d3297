// Cuts attention into tasks: by key head, then by rows, and by keys too if threads would otherwise be idle.

#include "kernels/attention/host_attention.h"

#include <cmath>

#include "kernels/attention/host_attend.h"
#include "kernels/contraction/host_work.h"

namespace raddle::kernels {
namespace {

class Attention {
 public:
  Attention(const AttentionGeometry& geometry, const void* q, const void* k, const void* v, const void* mask,
            const HostOutput& output)
      : geometry_(geometry),
        q_{q, geometry.dtype, geometry.q_strides[2], 1},
        k_{k, geometry.dtype, geometry.k_strides[2], 1},
        v_{v, geometry.dtype, geometry.v_strides[2], 1},
        mask_{mask, geometry.mask == MaskKind::keep ? bool_ : float32, geometry.mask_strides[2],
              geometry.mask_strides[3]},
        destination_{output, geometry.queries, geometry.value_size},
        group_(geometry.heads / geometry.key_heads),
        rows_(group_ * geometry.queries) {
    const std::int64_t key_heads = geometry.batch * geometry.key_heads;
    const auto elements =
        static_cast<double>(key_heads * geometry.keys * (geometry.key_size + geometry.value_size));
    team_ = threads_for(elements * (static_cast<double>(rows_) + work_per_byte * size_of(geometry.dtype)));
    // Large tasks read the keys less often, but each thread needs several to finish level with the others.
    const std::int64_t panel = register_block().columns;
    const std::int64_t share = key_heads * rows_ / (team_ == 1 ? 1 : 8 * team_);
    const std::int64_t most_panels = std::min(max_task_panels, 256 / panel);
    task_rows_ = std::max(widest_lanes, panel * std::clamp<std::int64_t>(share / panel, 1, most_panels));
    blocks_ = ceil_div(rows_, task_rows_);
    tasks_ = key_heads * blocks_;
    // The fewest parts that keep most of the team busy, while a part is still worth its merge.
    std::int64_t wanted = 1;
    while (8 * tasks_ * wanted < 7 * round_up(tasks_ * wanted, team_)) ++wanted;
    part_keys_ = ceil_div(geometry.keys, std::clamp<std::int64_t>(geometry.keys / 128, 1, wanted));
    parts_ = ceil_div(geometry.keys, part_keys_);
  }

  void run() const {
    if (parts_ > 1) return run_in_parts();
    run_tasks(tasks_, team_, [this](std::int64_t first, std::int64_t stop) {
      for (std::int64_t index = first; index < stop; ++index) finish(index, attend(task_at(index, 0)));
    });
  }

 private:
  AttentionTask task_at(std::int64_t index, std::int64_t part) const {
    const std::int64_t batch = index / blocks_ / geometry_.key_heads;
    const std::int64_t key_head = index / blocks_ % geometry_.key_heads;
    const auto at = [batch](const HostMatrix& matrix, const auto& strides, std::int64_t head) {
      return matrix.data == nullptr ? matrix : matrix.advanced(batch * strides[0] + head * strides[1]);
    };
    // Causal blocks grow with their position, so late and early ones alternate.
    const std::int64_t turn = index % blocks_;
    const std::int64_t first_row = (turn % 2 == 0 ? blocks_ - 1 - turn / 2 : turn / 2) * task_rows_;
    return {geometry_,
            at(q_, geometry_.q_strides, key_head * group_),
            at(k_, geometry_.k_strides, key_head),
            at(v_, geometry_.v_strides, key_head),
            at(mask_, geometry_.mask_strides, key_head * group_),
            first_row,
            std::min(task_rows_, rows_ - first_row),
            part * part_keys_,
            std::min((part + 1) * part_keys_, geometry_.keys)};
  }

  SoftmaxState attend(const AttentionTask& task) const {
    // More rows than this fill enough of a vector to run across it.
    const std::int64_t few = std::max<std::int64_t>(8, register_block().lanes);
    return rows_ <= few ? attend_streaming(task) : attend_blocked(task);
  }

  void finish(std::int64_t index, const SoftmaxState& state) const {
    normalize_rows(state);
    task_at(index, 0).for_each_head(0, state.queries, [&](auto offset, auto head, auto query, auto count) {
      destination_.deliver({index / blocks_ * group_ + head, query, 0}, state.sums.from(offset, 0).view(),
                           count, geometry_.value_size);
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
    const std::int64_t padded_rows = round_up(std::min(task_rows_, rows_), widest_lanes);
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
        const SoftmaxState state = attend(task_at(slot / parts_, slot % parts_));
        const SoftmaxState copy = kept(slot, state.queries);
        std::copy_n(state.peaks, state.queries, copy.peaks);
        std::copy_n(state.totals, state.queries, copy.totals);
        pack(state.sums.view(), state.queries, state.value_size, copy.sums);
      }
    });
    constexpr double work_per_merge = 4000;
    const double merges = static_cast<double>(tasks_ * parts_ * std::min(task_rows_, rows_));
    run_tasks(tasks_, threads_for(merges * work_per_merge), [&](std::int64_t first, std::int64_t stop) {
      for (std::int64_t index = first; index < stop; ++index) {
        const SoftmaxState whole = kept(index * parts_, task_at(index, 0).rows);
        for (std::int64_t part = 1; part < parts_; ++part)
          merge(whole, kept(index * parts_ + part, whole.queries));
        finish(index, whole);
      }
    });
  }

  const AttentionGeometry& geometry_;
  HostMatrix q_;
  HostMatrix k_;
  HostMatrix v_;
  HostMatrix mask_;
  Destination destination_;
  std::int64_t group_;  ///< Query heads to a key head.
  std::int64_t rows_;   ///< Of a key head.
  std::int64_t team_;
  std::int64_t task_rows_;
  std::int64_t blocks_;  ///< Tasks to a key head.
  std::int64_t tasks_;
  std::int64_t part_keys_;
  std::int64_t parts_;
};

}  // namespace

void host_attention(const AttentionGeometry& geometry, const void* q, const void* k, const void* v,
                    const void* mask, const HostOutput& output) {
  Attention(geometry, q, k, v, mask, output).run();
}

}  // namespace raddle::kernels
