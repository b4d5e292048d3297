#include <algorithm>

#include "core/arithmetic.h"
#include "core/format.h"
#include "core/numbers.h"
#include "kernels/attention/attention_kernels.h"
#include "kernels/attention/blocked_attention.h"
#include "kernels/attention/hopper_attention.h"

namespace raddle::kernels {
namespace {

using runtime::Backend;
using runtime::Capabilities;

/// What the kernels that may split their keys have in common.
class SplittingAttention : public Variant {
 public:
  void build(const Problem& problem, Backend& backend) final {
    const Capabilities& capabilities = backend.capabilities();
    compute_units_ = capabilities.compute_units;
    kernel_ = &compile(backend, trace(problem, capabilities.subgroup_size));
    if (!splits_keys_) return;
    // A thread takes several parts, so that few parts leave none idle.
    const std::int64_t parts = parts_to_fill(power_of_two_above(busy_tasks(attention_of(problem))));
    const auto size = static_cast<int>(power_of_two_above(ceil_div(parts, 8)));
    merge_team_ = {.size = size, .teams = 128 / size, .unroll = 4};
    merge_ = &compile(backend, trace_attention_merge(problem, merge_team_, capabilities.subgroup_size));
  }

  void launch(const Problem& problem, Launcher& launcher) const final {
    const AttentionGeometry& geometry = attention_of(problem);
    std::int64_t parts = 1;
    if (splits_keys_) {
      const std::int64_t steps = ceil_div(geometry.typical_keys(), key_step_);
      parts = ceil_div(steps, ceil_div(steps, parts_to_fill(busy_tasks(geometry))));
    }

    runtime::Block workspace;
    if (splits_keys_) {
      // Few distinct sizes, so that a growing cache keeps reusing the same blocks.
      const std::int64_t rows = geometry.result_rows() * power_of_two_above(parts);
      workspace = launcher.allocator().allocate(rows * AttentionCode::workspace_row_length(geometry) *
                                                size_of(accumulator_of(geometry.dtype)));
    }
    const auto begin = [&] {
      launcher.begin(problem);
      AttentionCode::add_arguments(problem, parts, workspace, launcher);
    };
    begin();
    launcher.launch(*kernel_, prepare_launch(geometry, parts, launcher));
    if (!splits_keys_) return;
    begin();
    const std::int64_t runs = geometry.result_rows() * (geometry.value_size / problem.lanes);
    launcher.add({runs, merge_team_.teams});
    launcher.launch(*merge_, ceil_div(runs, merge_team_.teams));
  }

 protected:
  /// `tasks_to_fill` keep one compute unit busy, and a part is a multiple of `key_step` keys.
  SplittingAttention(bool splits_keys, int tasks_to_fill, int key_step)
      : splits_keys_(splits_keys), tasks_to_fill_(tasks_to_fill), key_step_(key_step) {}

  bool splits_keys() const { return splits_keys_; }
  virtual ir::Kernel trace(const Problem& problem, int subgroup_size) const = 0;
  /// About how many tasks one part has that are not empty.
  virtual std::int64_t busy_tasks(const AttentionGeometry& geometry) const = 0;
  /// Adds the kernel's further arguments, and returns the number of workgroups.
  virtual std::int64_t prepare_launch(const AttentionGeometry& geometry, std::int64_t parts,
                                      Launcher& launcher) const = 0;

 private:
  std::int64_t parts_to_fill(std::int64_t tasks) const {
    constexpr std::int64_t most_parts = 128;
    return std::clamp<std::int64_t>(tasks_to_fill_ * compute_units_ / tasks, 1, most_parts);
  }

  bool splits_keys_;
  int tasks_to_fill_;
  int key_step_;
  int compute_units_ = 1;
  lang::TeamShape merge_team_;
  const runtime::Executable* kernel_ = nullptr;
  const runtime::Executable* merge_ = nullptr;
};

class PortableAttention final : public SplittingAttention {
 public:
  PortableAttention(lang::TeamShape team, bool splits_keys)
      : SplittingAttention(splits_keys, 32, 16), team_(team) {}

  std::string name() const override { return "portable"; }

 private:
  ir::Kernel trace(const Problem& problem, int subgroup_size) const override {
    return trace_portable_attention(problem, team_, subgroup_size, splits_keys());
  }
  std::int64_t busy_tasks(const AttentionGeometry& geometry) const override { return geometry.result_rows(); }
  std::int64_t prepare_launch(const AttentionGeometry& geometry, std::int64_t parts,
                              Launcher& launcher) const override {
    launcher.add({geometry.result_rows() * parts, team_.teams});
    return ceil_div(geometry.result_rows() * parts, team_.teams);
  }

  lang::TeamShape team_;
};

/// A workgroup takes a tile of `rows`: see `AttentionCode::locate_tile`.
class AttentionOnTiles : public SplittingAttention {
 protected:
  AttentionOnTiles(int rows, bool splits_keys, int tasks_to_fill, int key_step)
      : SplittingAttention(splits_keys, tasks_to_fill, key_step), rows_(rows) {}

 private:
  std::int64_t busy_tasks(const AttentionGeometry& geometry) const final {
    if (!geometry.is_ragged) return geometry.all_tiles(rows_);
    return geometry.batch * geometry.key_heads * geometry.segment_tiles(rows_);
  }
  std::int64_t prepare_launch(const AttentionGeometry& geometry, std::int64_t parts,
                              Launcher& launcher) const final {
    launcher.add({geometry.tiles(rows_), geometry.segment_tiles(rows_), geometry.segment_queries()});
    return geometry.all_tiles(rows_) * parts;
  }

  int rows_;
};

class FlashAttention final : public AttentionOnTiles {
 public:
  FlashAttention(const FlashTiling& tiling, int tasks_to_fill)
      : AttentionOnTiles(tiling.rows(), tiling.splits_keys, tasks_to_fill, tiling.keys), tiling_(tiling) {}

  std::string name() const override {
    return text("flash {} subgroups {}x{} stages {}", tiling_.subgroups, tiling_.rows(), tiling_.keys,
                tiling_.stages);
  }

 private:
  ir::Kernel trace(const Problem& problem, int subgroup_size) const override {
    return trace_flash_attention(problem, tiling_, subgroup_size);
  }

  FlashTiling tiling_;
};

class TiledAttention final : public AttentionOnTiles {
 public:
  explicit TiledAttention(const AttentionTiling& tiling)
      : AttentionOnTiles(tiling.rows(), false, 1, tiling.keys), tiling_(tiling) {}

  std::string name() const override { return text("tiled {}x{}", tiling_.rows(), tiling_.keys); }

 private:
  ir::Kernel trace(const Problem& problem, int subgroup_size) const override {
    return trace_tiled_attention(problem, tiling_, subgroup_size);
  }

  AttentionTiling tiling_;
};

/// The sizes that the heuristics go by, which the key has.
struct SizeClasses {
  explicit SizeClasses(const AttentionGeometry& geometry)
      : queries(power_of_two_above(geometry.is_sparse() ? geometry.queries : geometry.segment_queries())),
        segment_rows(power_of_two_above(geometry.segment_queries()) * geometry.joined_heads()),
        all_rows(power_of_two_above(geometry.queries) *
                 power_of_two_above(geometry.result_rows() / geometry.queries)) {}

  std::int64_t queries;  ///< Of a sequence.
  std::int64_t segment_rows;
  std::int64_t all_rows;
};

constexpr std::int64_t widest_in_one_subgroup = 256;

std::vector<FlashTiling> flash_tilings(const Problem& problem, const Capabilities& capabilities,
                                       bool may_split) {
  const AttentionGeometry& geometry = attention_of(problem);
  const SizeClasses sizes(geometry);
  const std::int64_t rows = sizes.segment_rows;
  const bool splits = may_split && (sizes.queries <= 16 || sizes.queries * geometry.joined_heads() <= 64);
  if (geometry.value_size > widest_in_one_subgroup) {
    const auto staged = [&](int column_groups, int stages) {
      const bool splits_scores = ceil_div(geometry.key_size, ir::tile_size) % column_groups == 0;
      return FlashTiling{4, 1, 32, splits, column_groups, stages, splits_scores};
    };
    if (rows <= 16) return {staged(4, 3), staged(4, 2)};
    if (rows <= 32) return {staged(2, 4), staged(2, 2)};
    return {{8, 1, 32, splits, 2}, {8, 1, 64, splits, 2}};
  }
  const std::int64_t size = std::max(geometry.key_size, geometry.value_size);
  // Wide heads leave fewer registers for scores, and short blocks of keys would need a gather.
  const bool has_short_blocks = geometry.is_sparse() && geometry.block_keys % 64 == 32;
  const int keys = size <= 128 && geometry.mask == MaskKind::none && !has_short_blocks ? 64 : 32;
  if (rows <= 16 && geometry.page_size > 0) {
    // Further stages keep loads in flight while the next pages are looked up.
    if (capabilities.async_copies) return {{1, 1, keys / 2, splits, 1, 3}, {1, 1, keys, splits}};
    return {{1, 1, keys, splits}, {1, 1, keys / 2, splits}};
  }
  if (rows <= 16) return {{1, 1, keys, splits}};
  if (rows <= 64 || splits) return {{4, 1, keys, splits}};
  if (keys < 64 || sizes.all_rows < 128 * capabilities.compute_units) return {{4, 1, keys}};
  if (size <= 64) return {{4, 2, 64}, {4, 2, 128}, {4, 1, 128}};
  if (!program_of(problem).empty()) return {{4, 2, 32}, {4, 1, 64}, {8, 1, 64}};
  return {{4, 2, 64}, {4, 2, 32}, {4, 1, 64}};
}

/// The keys are split among as many workgroups as the device holds at once. With fewer, some compute units
/// get more than their share.
std::unique_ptr<Variant> flash_attention(const Problem& problem, const Capabilities& capabilities,
                                         const FlashTiling& tiling) {
  // A compute unit has registers for this many subgroups.
  constexpr int most_subgroups = 8;
  std::int64_t resident = most_subgroups / tiling.subgroups;
  if (tiling.stages > 1) {
    resident = std::min(resident, capabilities.shared_bytes / flash_attention_shared_bytes(problem, tiling));
  } else if (tiling.subgroups == 1) {
    resident = 5;
  }
  return std::make_unique<FlashAttention>(tiling, static_cast<int>(resident));
}

/// The largest tile that fits, and one of half as many rows, which may fill the device better.
Variants tiled_variants(const Problem& problem, const Capabilities& capabilities) {
  const AttentionGeometry& geometry = attention_of(problem);
  // A thread has at most 16 columns of each row's sums.
  const int team =
      static_cast<int>(std::clamp<std::int64_t>(power_of_two_above(geometry.value_size) / 16, 8, 64));
  // A software GPU spends its time compiling, so it gets one short kernel.
  const int thread_rows = capabilities.software ? 1 : geometry.dtype == float64 ? 2 : 4;
  const std::size_t wanted = capabilities.software ? 1 : 2;
  Variants variants;
  for (const int teams : {16, 8, 4}) {
    for (const auto& [keys, value_keys] : {std::pair{64, 32}, {64, 16}, {32, 16}, {32, 8}}) {
      const AttentionTiling tiling{team, teams, thread_rows, keys, value_keys};
      if (variants.size() == wanted || geometry.value_size > 16 * team || keys < team ||
          tiling.threads() > std::min(capabilities.max_threads, 256) ||
          tiled_attention_shared_bytes(problem, tiling, capabilities.subgroup_size) >
              capabilities.shared_bytes) {
        continue;
      }
      variants.push_back(std::make_unique<TiledAttention>(tiling));
      break;
    }
  }
  return variants;
}

bool suits_hopper(const Problem& problem, const Capabilities& capabilities) {
  return capabilities.native == runtime::NativeTarget::hopper && hopper_attention_accepts(problem);
}

std::unique_ptr<Variant> portable_attention(const Capabilities& capabilities, bool splits_keys) {
  // Teams loop over different numbers of keys, so none can be wider than a subgroup.
  const int size = capabilities.subgroup_size;
  const lang::TeamShape team{.size = size,
                             .teams = capabilities.is_gpu() ? std::clamp(128 / size, 1, 64) : 1};
  return std::make_unique<PortableAttention>(team, splits_keys);
}

/// How many keys a query sees, on average, through the window.
std::int64_t usual_keys(const AttentionGeometry& at) {
  const std::int64_t earlier = std::max<std::int64_t>(at.keys - at.queries / 2, 0);
  return std::min(earlier, at.before.value_or(at.keys) + 1) +
         std::min(at.keys - earlier, at.after.value_or(at.keys));
}

}  // namespace

AttentionRoutine::AttentionRoutine(const AttentionGeometry& geometry, ScoreProgram program,
                                   bool may_split_keys, std::optional<std::int64_t> checked_extent)
    : Routine(
          {.name = "attention",
           .epilogue_space = geometry.is_ragged ? Shape{geometry.queries, geometry.heads, geometry.value_size}
                                                : Shape{geometry.batch * geometry.heads, geometry.queries,
                                                        geometry.value_size},
           .checked_extent = checked_extent,
           .work = geometry.result_rows() * geometry.value_size * 64,
           .own_bindings = static_cast<int>(may_split_keys) + static_cast<int>(checked_extent.has_value()),
           .multiplications = product_of(
               {geometry.result_rows(), usual_keys(geometry), geometry.key_size + geometry.value_size})}),
      geometry_(geometry),
      program_(std::move(program)),
      may_split_keys_(may_split_keys) {}

void AttentionRoutine::write_key(const Problem& problem, const Capabilities& capabilities,
                                 KeyWriter& key) const {
  const AttentionGeometry& at = geometry_;
  const SizeClasses sizes(at);
  key.reach(std::max(2 * (at.queries + at.keys), at.result_rows() * AttentionCode::workspace_row_length(at)));
  // The count of keys is left out, so that a growing cache keeps its plan.
  for (const std::int64_t size : {at.key_size, at.value_size, at.heads / at.key_heads, at.joined_heads(),
                                  at.page_size, at.block_keys, sizes.queries, sizes.segment_rows}) {
    key.word(size);
  }
  key.fields(has_aligned_operands(problem), has_values_in_keys(problem), at.mask, at.scale > 0);
  key.fields(at.before.has_value(), at.after.has_value(), at.is_ragged, at.has_ragged_keys);
  key.fields(at.operands.mask, at.operands.sequences, at.operands.lists, at.operands.sinks);
  key.fields(at.operands.log_sum_exp, may_split_keys_, suits_hopper(problem, capabilities));
  program_.write_key(key);
}

std::unique_ptr<Variant> AttentionRoutine::reference(const Capabilities& capabilities) const {
  return portable_attention(capabilities, false);
}

Variants AttentionRoutine::variants(const Problem& problem, const Capabilities& capabilities) const {
  Variants variants;
  if (capabilities.native == runtime::NativeTarget::host && accumulator_of(geometry_.dtype) == float32) {
    variants.push_back(blocked_attention());
  } else if (multiplies_fragments(capabilities, geometry_.dtype) && capabilities.matrix_rows &&
             has_aligned_operands(problem) && geometry_.value_size <= 2 * widest_in_one_subgroup) {
    const auto fits = [&](const FlashTiling& tiling) {
      return flash_attention_shared_bytes(problem, tiling) <= capabilities.shared_bytes &&
             tiling.subgroups * capabilities.subgroup_size <= capabilities.max_threads;
    };
    const std::vector<FlashTiling> tilings = flash_tilings(problem, capabilities, may_split_keys_);
    for (const FlashTiling& tiling : tilings) {
      if (fits(tiling)) variants.push_back(flash_attention(problem, capabilities, tiling));
    }
    // Smaller steps, for a device with little shared memory.
    const FlashTiling& first = tilings[0];
    for (const auto& [row_groups, keys] : {std::pair{4, 32}, {2, 32}, {1, 32}, {1, 16}}) {
      const FlashTiling tiling{std::min(row_groups * first.column_groups, first.subgroups), 1, keys,
                               first.splits_keys, first.column_groups};
      if (variants.empty() && fits(tiling))
        variants.push_back(flash_attention(problem, capabilities, tiling));
    }
  }
  if (suits_hopper(problem, capabilities)) {
    // Smaller tiles may still win where Hopper's are few or half empty.
    Variants native = hopper_attention_variants(problem);
    if (!variants.empty()) native.push_back(std::move(variants[0]));
    return native;
  }
  const SizeClasses sizes(geometry_);
  const bool is_decode = capabilities.is_gpu() && sizes.queries <= 16;
  if (variants.empty() && capabilities.is_gpu() && !is_decode && sizes.segment_rows >= 16)
    variants = tiled_variants(problem, capabilities);
  if (variants.empty()) variants.push_back(portable_attention(capabilities, is_decode && may_split_keys_));
  return variants;
}

}  // namespace raddle::kernels
