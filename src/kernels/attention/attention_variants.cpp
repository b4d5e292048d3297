#include <algorithm>

#include "core/arithmetic.h"
#include "core/format.h"
#include "core/numbers.h"
#include "kernels/attention/attention_kernels.h"
#include "kernels/attention/host_attention.h"
#include "kernels/epilogue.h"

namespace raddle::kernels {
namespace {

using runtime::Backend;
using runtime::Capabilities;

std::int64_t rows_of(const AttentionGeometry& geometry) {
  return geometry.batch * geometry.heads * geometry.queries;
}

/// What the kernels that may split their keys have in common.
class SplittingAttention : public Variant {
 public:
  void build(const Problem& problem, Backend& backend) final {
    const Capabilities& capabilities = backend.capabilities();
    compute_units_ = capabilities.compute_units;
    kernel_ = &compile(backend, trace(problem, capabilities.subgroup_size));
    if (splits_keys_)
      merge_ = &compile(backend, trace_attention_merge(problem, merge_team, capabilities.subgroup_size));
  }

  void launch(const Problem& problem, Launcher& launcher) const final {
    constexpr std::int64_t most_parts = 128;
    const AttentionGeometry& geometry = attention_of(problem);
    std::int64_t parts = 1;
    if (splits_keys_)
      parts = std::clamp<std::int64_t>(tasks_to_fill_ * compute_units_ / tasks(geometry), 1, most_parts);
    const std::int64_t part_length = round_up(ceil_div(geometry.keys, parts), key_step_);
    parts = ceil_div(geometry.keys, part_length);

    runtime::Block workspace;
    if (splits_keys_) {
      // Few distinct sizes, so that a growing cache keeps reusing the same blocks.
      const std::int64_t rows = rows_of(geometry) * power_of_two_above(parts);
      workspace = launcher.allocator().allocate(rows * AttentionCode::workspace_row_length(geometry) *
                                                size_of(accumulator_of(geometry.dtype)));
    }
    const auto run = [&](const runtime::Executable& kernel, std::int64_t count, std::int64_t per_group) {
      launcher.begin(problem);
      AttentionCode::add_arguments(geometry, part_length, workspace, launcher);
      launcher.add({count, per_group});
      launcher.launch(kernel, ceil_div(count, per_group));
    };
    run(*kernel_, tasks(geometry) * parts, tasks_per_group_);
    if (splits_keys_)
      run(*merge_, rows_of(geometry) * (geometry.value_size / problem.lanes), merge_team.teams);
  }

 protected:
  /// `tasks_to_fill` keep one compute unit busy, and a part is a multiple of `key_step` keys.
  SplittingAttention(bool splits_keys, int tasks_per_group, int tasks_to_fill, int key_step)
      : splits_keys_(splits_keys),
        tasks_per_group_(tasks_per_group),
        tasks_to_fill_(tasks_to_fill),
        key_step_(key_step) {}

  bool splits_keys() const { return splits_keys_; }
  virtual ir::Kernel trace(const Problem& problem, int subgroup_size) const = 0;
  /// For one part.
  virtual std::int64_t tasks(const AttentionGeometry& geometry) const = 0;

 private:
  static constexpr lang::TeamShape merge_team{.size = 16, .teams = 8, .unroll = 2};

  bool splits_keys_;
  int tasks_per_group_;
  int tasks_to_fill_;
  int key_step_;
  int compute_units_ = 1;
  const runtime::Executable* kernel_ = nullptr;
  const runtime::Executable* merge_ = nullptr;
};

class PortableAttention final : public SplittingAttention {
 public:
  PortableAttention(lang::TeamShape team, bool splits_keys)
      : SplittingAttention(splits_keys, team.teams, 32, 16), team_(team) {}

  std::string name() const override { return "portable"; }

 private:
  ir::Kernel trace(const Problem& problem, int subgroup_size) const override {
    return trace_portable_attention(problem, team_, subgroup_size, splits_keys());
  }
  std::int64_t tasks(const AttentionGeometry& geometry) const override { return rows_of(geometry); }

  lang::TeamShape team_;
};

class FlashAttention final : public SplittingAttention {
 public:
  explicit FlashAttention(const FlashTiling& tiling)
      : SplittingAttention(tiling.splits_keys, 1, tiling.subgroups == 1 ? 5 : 2, tiling.keys),
        tiling_(tiling) {}

  std::string name() const override {
    return text("flash {} subgroups {}x{}", tiling_.subgroups, tiling_.rows(), tiling_.keys);
  }

 private:
  ir::Kernel trace(const Problem& problem, int subgroup_size) const override {
    return trace_flash_attention(problem, tiling_, subgroup_size);
  }
  std::int64_t tasks(const AttentionGeometry& geometry) const override {
    const std::int64_t rows = geometry.queries * (geometry.heads / geometry.key_heads);
    return geometry.batch * geometry.key_heads * ceil_div(rows, tiling_.rows());
  }

  FlashTiling tiling_;
};

class HostAttention final : public Variant {
 public:
  std::string name() const override { return "blocked"; }
  void build(const Problem& problem, Backend& backend) override { epilogue_.build(problem, backend); }
  void launch(const Problem& problem, Launcher& launcher) const override {
    const auto operand = [&](int binding) { return problem.bindings[binding].address(); };
    const void* mask = attention_of(problem).mask == MaskKind::none ? nullptr : operand(3);
    epilogue_.run(problem, launcher, [&](const HostOutput& output) {
      host_attention(attention_of(problem), operand(0), operand(1), operand(2), mask, output);
    });
  }

 private:
  HostEpilogue epilogue_;
};

std::vector<FlashTiling> flash_tilings(const AttentionGeometry& geometry, const Capabilities& capabilities) {
  const std::int64_t size = std::max(geometry.key_size, geometry.value_size);
  const std::int64_t rows = power_of_two_above(geometry.queries) * (geometry.heads / geometry.key_heads);
  const std::int64_t all_rows =
      power_of_two_above(geometry.queries) * power_of_two_above(geometry.batch * geometry.heads);
  // Wide heads leave fewer registers for scores.
  const int keys = size <= 128 && geometry.mask == MaskKind::none ? 64 : 32;
  if (rows <= 16) return {{1, 1, keys, true}};
  if (rows <= 64) return {{4, 1, keys, true}};
  if (keys < 64 || all_rows < 128 * capabilities.compute_units) return {{4, 1, keys}};
  if (size <= 64) return {{4, 2, 64}, {4, 2, 128}, {4, 1, 128}};
  return {{4, 2, 64}, {4, 2, 32}, {4, 1, 64}};
}

std::unique_ptr<Variant> portable_attention(const Capabilities& capabilities, bool splits_keys) {
  // Teams loop over different numbers of keys, so none can be wider than a subgroup.
  const int size = capabilities.subgroup_size;
  const lang::TeamShape team{.size = size,
                             .teams = capabilities.is_gpu() ? std::clamp(128 / size, 1, 64) : 1};
  return std::make_unique<PortableAttention>(team, splits_keys);
}

/// Whether q, k and v can all be read 16 bytes at a time.
bool is_aligned(const Problem& problem) {
  const AttentionGeometry& at = attention_of(problem);
  std::int64_t bits = at.key_size | at.value_size;
  for (const auto& strides : {at.q_strides, at.k_strides, at.v_strides})
    bits |= strides[0] | strides[1] | strides[2];
  return bits * size_of(at.dtype) % piece_bytes == 0 && is_piece_aligned(problem, 0) &&
         is_piece_aligned(problem, 1) && is_piece_aligned(problem, 2);
}

}  // namespace

AttentionRoutine::AttentionRoutine(const AttentionGeometry& geometry)
    : Routine(
          {.name = "attention",
           .epilogue_space = Shape{geometry.batch * geometry.heads, geometry.queries, geometry.value_size},
           .work = rows_of(geometry) * geometry.value_size * 64}),
      geometry_(geometry) {}

void AttentionRoutine::write_key(const Problem& problem, const Capabilities& /*capabilities*/,
                                 KeyWriter& key) const {
  const AttentionGeometry& at = geometry_;
  key.reach(at.keys);
  key.word(at.key_size);
  key.word(at.value_size);
  key.word(at.heads / at.key_heads);
  // The count of keys is left out, so that a growing cache keeps its plan.
  key.fields(is_aligned(problem), at.mask, at.causal, at.scale > 0);
}

std::unique_ptr<Variant> AttentionRoutine::reference(const Capabilities& capabilities) const {
  return portable_attention(capabilities, false);
}

Variants AttentionRoutine::variants(const Problem& problem, const Capabilities& capabilities) const {
  constexpr std::int64_t largest_flash_size = 256;
  const AttentionGeometry& geometry = attention_of(problem);
  Variants variants;
  if (capabilities.native == runtime::NativeTarget::host && accumulator_of(geometry.dtype) == float32) {
    variants.push_back(std::make_unique<HostAttention>());
  } else if (multiplies_fragments(capabilities, geometry.dtype) && capabilities.matrix_rows &&
             is_aligned(problem) && std::max(geometry.key_size, geometry.value_size) <= largest_flash_size) {
    const auto fits = [&](const FlashTiling& tiling) {
      return flash_attention_shared_bytes(geometry, tiling) <= capabilities.shared_bytes &&
             tiling.subgroups * capabilities.subgroup_size <= capabilities.max_threads;
    };
    const std::vector<FlashTiling> tilings = flash_tilings(geometry, capabilities);
    for (const FlashTiling& tiling : tilings) {
      if (fits(tiling)) variants.push_back(std::make_unique<FlashAttention>(tiling));
    }
    // Smaller steps, for a device with little shared memory.
    for (const auto& [subgroups, keys] : {std::pair{4, 32}, {2, 32}, {1, 32}, {1, 16}}) {
      const FlashTiling tiling{std::min(subgroups, tilings[0].subgroups), 1, keys, tilings[0].splits_keys};
      if (variants.empty() && fits(tiling)) variants.push_back(std::make_unique<FlashAttention>(tiling));
    }
  }
  if (variants.empty()) {
    const bool is_decode = capabilities.is_gpu() && geometry.queries <= 16;
    variants.push_back(portable_attention(capabilities, is_decode));
  }
  return variants;
}

}  // namespace raddle::kernels
