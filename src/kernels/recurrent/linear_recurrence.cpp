#include "kernels/recurrent/linear_kernels.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

/// A GPU's thread takes this many steps in a round.
constexpr int gpu_steps = 8;

class LinearRecurrence final : public Routine {
 public:
  explicit LinearRecurrence(const LinearGeometry& geometry)
      : Routine({.name = "linear_recurrence",
                 .work = geometry.batch * geometry.length * geometry.channels,
                 .own_bindings = 0,
                 .takes_complex = true}),
        geometry_(geometry) {}

  void write_key(const Problem& problem, const Capabilities& capabilities, KeyWriter& key) const override {
    const LinearTiling vectors = vectors_for(problem, capabilities);
    key.fields(geometry_.mode, geometry_.is_time_last(), vectors.lanes, problem.operand_dtypes.size());
    key.fields(vectors.is_consecutive[0], vectors.is_consecutive[1], vectors.is_consecutive[2]);
    for (const std::int64_t size : {rows(), geometry_.part_length, geometry_.channels})
      key.word(power_of_two_above(size));
    key.reach(traits().work);
  }

  Variants variants(const Problem& problem, const Capabilities& capabilities) const override {
    const std::int64_t channels = power_of_two_above(geometry_.channels);
    const std::int64_t row_count = power_of_two_above(rows());
    LinearTiling tiling = vectors_for(problem, capabilities);
    Variants variants;
    if (!capabilities.is_gpu()) {
      if (geometry_.is_time_last()) {
        add_tiling<LinearRecurrence>(variants, tiling);
        return variants;
      }
      for (const int width : task_widths(row_count, channels, tiling.lanes, 1024, capabilities)) {
        tiling.width = width;
        add_tiling<LinearRecurrence>(variants, tiling);
      }
      return variants;
    }
    const std::int64_t useful_slices = ceil_div(power_of_two_above(geometry_.part_length), gpu_steps);
    const auto add = [&](int wanted_threads, int columns) {
      const int threads = std::min(wanted_threads, capabilities.max_threads);
      const std::int64_t across = std::min<std::int64_t>(columns, channels / tiling.lanes);
      tiling.slices = static_cast<int>(std::clamp<std::int64_t>(threads / across, 1, useful_slices));
      tiling.width = threads / tiling.slices * tiling.lanes;
      tiling.steps = gpu_steps;
      add_tiling<LinearRecurrence>(variants, tiling);
    };
    if (geometry_.is_time_last()) {
      add(128, 1);
      add(256, 1);
      add(128, 4);
    } else {
      add(256, 32 / tiling.lanes);
      add(128, 16);
      add(256, 32);
      add(128, 4);
    }
    return variants;
  }

  ir::Kernel trace(const Problem& problem, const Capabilities& capabilities,
                   const LinearTiling& tiling) const {
    return (capabilities.is_gpu() ? trace_linear_on_gpu : trace_linear_on_cpu)(problem, geometry_, tiling);
  }

  std::int64_t prepare_launch(const Problem& /*problem*/, Launcher& launcher,
                              const LinearTiling& tiling) const {
    return prepare_linear_launch(geometry_, tiling, launcher);
  }

 private:
  std::int64_t rows() const { return geometry_.batch * geometry_.parts(); }

  /// What of a tiling follows from the layouts.
  LinearTiling vectors_for(const Problem& problem, const Capabilities& capabilities) const {
    const bool is_time_last = geometry_.is_time_last();
    const int along = is_time_last ? 1 : 2;
    LinearTiling tiling;
    if (!capabilities.is_gpu()) {
      const std::int64_t extent =
          power_of_two_above(is_time_last ? geometry_.part_length : geometry_.channels);
      (is_time_last ? tiling.steps : tiling.lanes) =
          static_cast<int>(std::min<std::int64_t>(capabilities.vector_lanes, extent));
      for (int i = 0; i < 3; ++i) tiling.is_consecutive[i] = geometry_.strides[i][along] == 1;
      return tiling;
    }
    const int lanes = is_time_last ? gpu_steps : 16 / size_of(problem.operand_dtypes[2]);
    const bool has_aligned_start = problem.operand_dtypes.size() < 4 || is_piece_aligned(problem, 3);
    if (!has_aligned_start || (is_time_last ? geometry_.length : geometry_.channels) % lanes != 0)
      return tiling;
    if (!is_time_last) tiling.lanes = lanes;
    for (int i = 0; i < 3; ++i) {
      const Strides3& strides = geometry_.strides[i];
      tiling.is_consecutive[i] =
          strides[along] == 1 && moves_in_vectors(problem, i < 2 ? i : result_binding(problem),
                                                  std::array{strides[0], strides[3 - along]}, lanes);
    }
    return tiling;
  }

  LinearGeometry geometry_;
};

}  // namespace

std::int64_t linear_part_length(const LinearGeometry& geometry, const Capabilities& capabilities) {
  const std::int64_t shortest = capabilities.is_gpu() ? 2048 : 16 << 10;
  const std::int64_t across = capabilities.is_gpu() ? 32 : 16;
  const std::int64_t width = geometry.is_time_last() ? 1 : across;
  const std::int64_t groups = geometry.batch * ceil_div(geometry.channels, width);
  if (4 * groups > capabilities.compute_units || geometry.length < 2 * shortest) return geometry.length;
  return round_up(ceil_div(geometry.length, 4 * (capabilities.compute_units / groups)), shortest);
}

std::shared_ptr<const Routine> linear_recurrence_routine(const LinearGeometry& geometry) {
  return std::make_shared<LinearRecurrence>(geometry);
}

}  // namespace raddle::kernels
