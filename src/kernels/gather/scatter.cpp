#include <algorithm>
#include <optional>
#include <utility>

#include "core/arithmetic.h"
#include "kernels/gather/scatter_kernel.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

/// What a CPU workgroup should have to do, so that handing it to another thread pays.
constexpr std::int64_t cpu_group_elements = 16 << 10;
constexpr int gpu_threads = 128;

class Scatter final : public SingleKernelRoutine {
 public:
  Scatter(ScatterGeometry geometry, bool folds_blocks)
      : SingleKernelRoutine({.name = folds_blocks ? "fold_blocks" : "scatter",
                             .checked_extent = folds_blocks ? std::nullopt : std::optional(geometry.extent),
                             .takes_complex = true}),
        geometry_(std::move(geometry)),
        folds_blocks_(folds_blocks) {}

  void write_key(const Problem& problem, const Capabilities& capabilities, KeyWriter& key) const override {
    const ScatterTiling tiling = tiling_for(problem, capabilities);
    key.fields(geometry_.shape.size(), geometry_.axis, geometry_.reduce, geometry_.method);
    key.fields(tiling.team.size, tiling.team.unroll, tiling.lanes, tiling.is_split);
    key.fields(geometry_.block > 0, geometry_.shape.back() == 1, tiling.shares_targets, geometry_.copies);
    if (geometry_.method == ScatterMethod::in_shared) key.word(power_of_two_above(geometry_.extent));
    for (int i = 0; i < geometry_.shape.size(); ++i) {
      key.fields(stride_class(geometry_.values[i]), stride_class(geometry_.indices[i]),
                 stride_class(geometry_.target[i]), stride_class(geometry_.table[i]));
    }
    key.reach(std::max(element_count(geometry_.shape), geometry_.extent));
  }

  ir::Kernel trace(const Problem& problem, const Capabilities& capabilities) const override {
    return trace_scatter(problem, geometry_, tiling_for(problem, capabilities), folds_blocks_,
                         capabilities.subgroup_size);
  }

  std::int64_t prepare_launch(const Problem& problem, Launcher& launcher) const override {
    const Capabilities& capabilities = launcher.backend().capabilities();
    const ScatterGeometry& at = geometry_;
    const ScatterTiling tiling = tiling_for(problem, capabilities);
    const bool walks_axis = at.method == ScatterMethod::in_order;
    const std::int64_t row = at.shape.back();
    const std::int64_t steps = at.shape[at.axis];
    const std::int64_t parts = ceil_div(row, part_length(capabilities));
    std::int64_t tasks = element_count(at.shape) / row / steps * parts;
    std::int64_t work = std::min(row, part_length(capabilities)) + 4;
    std::int64_t owners = 1;
    if (walks_axis) {
      work *= steps;
      if (tiling.shares_targets)
        owners = power_of_two_above(
            std::min(ceil_div(capabilities.compute_units, tasks), ceil_div(work, cpu_group_elements)));
      tasks *= owners;
    } else if (at.method != ScatterMethod::in_shared) {
      tasks *= folds_blocks_ ? steps / at.block : at.copies ? at.extent : steps;
      work *= folds_blocks_ ? at.block : 1;
    }
    const std::int64_t per_group =
        capabilities.is_gpu() ? tiling.team.teams : ceil_div(cpu_group_elements, work);
    launcher.add(
        {tasks, per_group, part_length(capabilities), parts, owners, at.target_offset, at.extent, at.block});
    for (const Shape* numbers : {&at.shape, &at.values, &at.indices, &at.target, &at.table})
      launcher.add(*numbers);
    return ceil_div(tasks, per_group);
  }

 private:
  std::int64_t part_length(const Capabilities& capabilities) const {
    // Where each column has indices of its own, columns are all that a CPU's threads can share out.
    return !capabilities.is_gpu() && geometry_.indices.back() != 0 ? 64 : 8192;
  }

  int lanes_for(const Problem& problem, const Capabilities& capabilities) const {
    const ScatterGeometry& at = geometry_;
    const std::int64_t row = at.shape.back();
    const bool has_vectors =
        at.indices.back() == 0 && at.target.back() == 1 && stride_class(at.values.back()) <= 1;
    if (!has_vectors || at.method == ScatterMethod::atomic || at.method == ScatterMethod::claiming) return 1;
    if (!capabilities.is_gpu()) {
      const int widest = std::max(capabilities.vector_lanes, at.method == ScatterMethod::sorted ? 64 : 1);
      return static_cast<int>(std::min<std::int64_t>(widest, power_of_two_above(row)));
    }
    const int size = size_of(problem.operand_dtypes[0]);
    std::int64_t elements = row | at.target_offset;
    for (int i = 0; i + 1 < at.shape.size(); ++i)
      elements |= at.target[i] | (at.values[i] * at.values.back());
    std::int64_t bytes = (elements * size) | problem.bindings[result_binding(problem)].offset |
                         (problem.bindings[0].offset * at.values.back()) | piece_bytes;
    if (at.copies) bytes |= problem.bindings[old_values_operand(at)].offset;
    return static_cast<int>(std::max<std::int64_t>((bytes & -bytes) / size, 1));
  }

  ScatterTiling tiling_for(const Problem& problem, const Capabilities& capabilities) const {
    const std::int64_t row = geometry_.shape.back();
    ScatterTiling tiling{
        .team = {}, .lanes = lanes_for(problem, capabilities), .is_split = row > part_length(capabilities)};
    // Each owner reads every index, which only long rows make up for.
    tiling.shares_targets = geometry_.method == ScatterMethod::in_order && geometry_.indices.back() == 0 &&
                            row * size_of(problem.operand_dtypes[0]) >= 64;
    if (!capabilities.is_gpu()) return tiling;
    if (geometry_.method == ScatterMethod::in_shared) {
      tiling.team = {.size = 256, .unroll = 8};
      return tiling;
    }
    const std::int64_t spans = power_of_two_above(row / tiling.lanes);
    // A small scatter finishes sooner spread thin over many threads.
    const bool fills_device =
        element_count(geometry_.shape) / tiling.lanes >= std::int64_t{4096} * capabilities.compute_units;
    const int unroll = fills_device && geometry_.method != ScatterMethod::sorted
                           ? static_cast<int>(std::clamp<std::int64_t>(spans / 8, 1, 4))
                           : 1;
    const int size = static_cast<int>(std::min<std::int64_t>(spans / unroll, gpu_threads));
    tiling.team = {.size = size, .teams = gpu_threads / size, .unroll = unroll};
    return tiling;
  }

  ScatterGeometry geometry_;
  bool folds_blocks_;
};

}  // namespace

std::shared_ptr<const Routine> scatter_routine(const ScatterGeometry& geometry) {
  return std::make_shared<Scatter>(geometry, false);
}

std::shared_ptr<const Routine> fold_blocks(const ScatterGeometry& geometry) {
  return std::make_shared<Scatter>(geometry, true);
}

}  // namespace raddle::kernels
