#include "kernels/manipulation/remap.h"

#include <algorithm>
#include <bit>

#include "core/arithmetic.h"
#include "core/format.h"
#include "kernels/divider.h"
#include "kernels/manipulation/remap_kernel.h"
#include "kernels/manipulation/words.h"

namespace raddle::kernels {
namespace {

using Rule = AxisMap::Rule;
using runtime::Capabilities;

/// What a CPU workgroup should have to do, so that handing it to another thread pays.
constexpr std::int64_t cpu_group_elements = 32 << 10;
constexpr int gpu_threads = 128;

std::int64_t count_of(const std::vector<AxisMap>& axes) {
  std::int64_t count = 1;
  for (const AxisMap& axis : axes) count *= axis.extent;
  return count;
}

RemapTiling tiling_for(const Problem& problem, const Capabilities& capabilities) {
  const std::vector<AxisMap>& axes = routine_of<Remap>(problem).axes();
  RemapTiling tiling{.lanes = capabilities.vector_lanes};
  tiling.has_long_axes = std::any_of(axes.begin(), axes.end(), [](const AxisMap& axis) {
    return std::max(axis.size, axis.extent) >= std::int64_t{1} << 30;
  });
  tiling.divides_quickly = Divider::is_quick_for(routine_of<Remap>(problem).count());
  if (!capabilities.is_gpu()) return tiling;

  const AxisMap& last = axes.back();
  tiling.threads = gpu_threads;
  tiling.lanes = widest_move(problem.operand_dtypes[0]);
  while (tiling.lanes > last.extent) tiling.lanes /= 2;
  tiling.straddles_rows = last.extent % tiling.lanes != 0;
  std::int64_t bits = last.size | last.extent | last.shift;
  for (std::size_t i = 0; i + 1 < axes.size(); ++i) bits |= axes[i].stride;
  const bool keeps_runs = last.rule == Rule::same || last.rule == Rule::constant || last.rule == Rule::wrap;
  tiling.reads_vectors = keeps_runs && bits % tiling.lanes == 0 && is_piece_aligned(problem, 0);
  return tiling;
}

/// Whether stores that bypass a CPU's caches may pay. Without a compiler the hint is ignored.
bool may_stream(const Problem& problem, const Capabilities& capabilities) {
  const auto& remap = routine_of<Remap>(problem);
  const int size = size_of(problem.operand_dtypes[0]);
  return !capabilities.is_gpu() && capabilities.vector_lanes <= 16 && remap.count() * size >= 8 << 20 &&
         remap.axes().back().extent * size >= 1 << 10;
}

class RemapVariant final : public Variant {
 public:
  explicit RemapVariant(const RemapTiling& tiling) : tiling_(tiling) {}

  std::string name() const override {
    return text("remap items {}{}", tiling_.items, tiling_.streams ? " streaming" : "");
  }
  void build(const Problem& problem, runtime::Backend& backend) override {
    kernel_ = &compile(backend, trace_remap(problem, tiling_));
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    const auto& remap = routine_of<Remap>(problem);
    const std::int64_t length = remap.axes().back().extent;
    const std::int64_t rows = remap.count() / length;
    launcher.begin(problem);
    const DType dtype = problem.operand_dtypes[0];
    const std::uint64_t fill = to_bits(remap.fill(), dtype == complex128 ? float64 : dtype);
    launcher.add({static_cast<std::int64_t>(fill), std::bit_cast<std::int64_t>(remap.fill().imag()), rows});
    for (const AxisMap& axis : remap.axes()) {
      launcher.add({axis.size, axis.stride, axis.shift});
      Divider::add_arguments(axis.extent, launcher);
    }
    if (tiling_.threads > 1) {
      const std::int64_t reach = std::int64_t{tiling_.threads} * tiling_.items * tiling_.lanes;
      return launcher.launch(*kernel_, ceil_div(remap.count(), reach));
    }
    const std::int64_t parts = ceil_div(length, cpu_group_elements);
    const std::int64_t part_length = round_up(ceil_div(length, parts), 64);
    const std::int64_t per_group = ceil_div(cpu_group_elements, part_length);
    launcher.add({parts, part_length, per_group});
    launcher.launch(*kernel_, ceil_div(rows * parts, per_group));
  }

 private:
  RemapTiling tiling_;
  const runtime::Executable* kernel_ = nullptr;
};

}  // namespace

bool AxisMap::goes_far() const {
  const std::int64_t reach = rule == Rule::wrap ? size : size - 1;
  return (rule == Rule::wrap || rule == Rule::reflect) && std::max(shift, extent - shift - size) > reach;
}

std::vector<AxisMap> collapse(const std::vector<AxisMap>& axes) {
  std::vector<AxisMap> merged;
  for (AxisMap axis : axes) {
    if (axis.shift == 0 && axis.extent == axis.size) axis.rule = Rule::same;
    if (axis.rule == Rule::same && axis.size == 1) continue;
    if (axis.rule == Rule::reflect && axis.size == 1) axis.rule = Rule::edge;
    AxisMap* outer = merged.empty() ? nullptr : &merged.back();
    const bool follows = outer != nullptr && (outer->size == 1 || outer->stride == axis.size * axis.stride);
    if (follows && axis.rule == Rule::same &&
        (outer->rule == Rule::same || outer->rule == Rule::constant || outer->rule == Rule::wrap)) {
      *outer = {outer->rule, outer->size * axis.size, axis.stride, outer->extent * axis.size,
                outer->shift * axis.size};
    } else if (follows && axis.rule == Rule::stretch && outer->rule == Rule::same) {
      *outer = {axis.rule, outer->size * axis.size, axis.stride, outer->size * axis.extent};
    } else {
      merged.push_back(axis);
    }
  }
  if (merged.empty()) merged.emplace_back();
  if (merged.back().size == 1) merged.back().stride = 1;
  return merged;
}

Remap::Remap(std::vector<AxisMap> axes, Scalar fill)
    : Routine({.name = "remap", .work = count_of(axes), .own_bindings = 0, .takes_complex = true}),
      axes_(std::move(axes)),
      fill_(fill) {}

void Remap::write_key(const Problem& problem, const Capabilities& capabilities, KeyWriter& key) const {
  const RemapTiling tiling = tiling_for(problem, capabilities);
  key.fields(tiling.lanes, tiling.straddles_rows, tiling.reads_vectors, tiling.has_long_axes);
  key.fields(axes_.size(), may_stream(problem, capabilities), tiling.divides_quickly);
  for (const AxisMap& axis : axes_) {
    key.fields(axis.rule, axis.goes_far());
    if (axis.rule == Rule::stretch) key.word(axis.extent / axis.size);
    key.reach(axis.size);
  }
}

Variants Remap::variants(const Problem& problem, const Capabilities& capabilities) const {
  RemapTiling tiling = tiling_for(problem, capabilities);
  Variants variants;
  const auto add = [&] { variants.push_back(std::make_unique<RemapVariant>(tiling)); };
  if (may_stream(problem, capabilities)) {
    tiling.streams = true;
    add();
    tiling.streams = false;
  }
  // Enough bytes in flight to cover the latency of memory, once there is work for every thread.
  if (capabilities.is_gpu() &&
      power_of_two_above(count()) >= std::int64_t{4096} * tiling.lanes * capabilities.compute_units) {
    // Vectors that straddle rows take many registers each.
    tiling.items = tiling.straddles_rows ? 1 : 2;
    add();
    tiling.items *= 2;
  }
  add();
  return variants;
}

}  // namespace raddle::kernels
