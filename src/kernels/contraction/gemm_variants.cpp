#include <algorithm>
#include <array>
#include <span>

#include "core/arithmetic.h"
#include "core/format.h"
#include "core/numbers.h"
#include "kernels/contraction/gemm_kernels.h"
#include "kernels/contraction/semirings.h"

namespace raddle::kernels {
namespace {

using runtime::Backend;
using runtime::Capabilities;

const Gemm& gemm_of_routine(const Problem& problem) { return routine_of<GemmRoutine>(problem); }

class ReferenceGemm final : public Variant {
 public:
  explicit ReferenceGemm(bool is_gpu) : shape_{.teams = is_gpu ? tasks_per_group : 1} {}

  std::string name() const override { return "portable"; }
  void build(const Problem& problem, Backend& backend) override {
    const Gemm& gemm = gemm_of_routine(problem);
    const DType dtype = gemm.sizes(problem).dtype;
    const Semiring semiring = gemm.sizes(problem).semiring;
    const DType wide = accumulator_of(dtype);
    Builder builder("reference_gemm", shape_.threads());
    FusedCode code(builder, problem);
    const std::unique_ptr<GemmCode> in = gemm.trace(code);
    lang::Team team(builder, backend.capabilities().subgroup_size, shape_, problem.index_dtype);
    team.for_each_task(code.next_argument(), code.index(tasks_per_group), [&](Value task) {
      const GemmTile tile = in->locate_tile(task, 1, 1);
      when_active(tile, [&] {
        const std::array operands = {in->left(tile), in->right(tile)};
        const std::array lines = {operands[0]->locate(tile.row), operands[1]->locate(tile.column)};
        const Variable sum(builder.constant(zero_in(semiring, wide), wide));
        builder.loop(0, tile.k, 1, [&](Value k) {
          const auto read = [&](int i) {
            return cast(cast(operands[i]->decode(lines[i], k, operands[i]->fetch(lines[i], k, 1)), dtype),
                        wide);
          };
          const Value left = read(0);
          const Value right = read(1);
          sum.set(add_product(semiring, sum.get(), left, right));
        });
        team.once([&] { in->finish(tile, tile.row, tile.column, sum.get()); });
      });
    });
    kernel_ = &compile(backend, builder.take());
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    launcher.begin(problem);
    const std::int64_t tasks = gemm_of_routine(problem).prepare_launch(problem, launcher, 1, 1);
    launcher.add({tasks});
    launcher.launch(*kernel_, ceil_div(tasks, tasks_per_group));
  }

 private:
  static constexpr int tasks_per_group = 128;

  lang::TeamShape shape_;
  const runtime::Executable* kernel_ = nullptr;
};

class TiledGemm final : public Variant {
 public:
  TiledGemm(GemmOf gemm_of, const GemmTiling& tiling, bool uses_tensor_cores)
      : gemm_of_(gemm_of), tiling_(tiling), uses_tensor_cores_(uses_tensor_cores) {}

  std::string name() const override {
    return text("{} {}x{}x{} parts {}x{} stages {}{}", uses_tensor_cores_ ? "tensor cores" : "tiled",
                tiling_.rows, tiling_.columns, tiling_.depth, tiling_.row_parts, tiling_.column_parts,
                tiling_.stages, tiling_.prefetches > 0 ? text(" prefetched {}", tiling_.prefetches) : "");
  }
  void build(const Problem& problem, Backend& backend) override {
    const Capabilities& device = backend.capabilities();
    const Gemm& gemm = gemm_of_(problem);
    kernel_ = &compile(
        backend, uses_tensor_cores_ ? trace_tensor_core_gemm(problem, gemm, tiling_, device.subgroup_size)
                 : device.is_gpu()  ? trace_tiled_gemm(problem, gemm, tiling_)
                                    : trace_blocked_gemm(problem, gemm, tiling_, device.vector_lanes));
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    launcher.begin(problem);
    launcher.launch(*kernel_,
                    gemm_of_(problem).prepare_launch(problem, launcher, tiling_.rows, tiling_.columns));
  }

 private:
  GemmOf gemm_of_;
  GemmTiling tiling_;
  bool uses_tensor_cores_;
  const runtime::Executable* kernel_ = nullptr;
};

// Each list goes from the largest tile down.
constexpr std::array copied_tilings = {GemmTiling{128, 256, 64, 2, 4, 3}, GemmTiling{128, 256, 32, 2, 4, 3},
                                       GemmTiling{128, 128, 32, 2, 2, 3}, GemmTiling{64, 64, 64, 2, 2, 3},
                                       GemmTiling{16, 64, 64, 1, 4, 4}};
// For a result that is one tile wide, or high, and very long.
constexpr std::array narrow_tilings = {GemmTiling{256, 64, 32, 4, 1, 3}, GemmTiling{64, 256, 32, 1, 4, 3}};
// A load from memory outlasts a block, so the largest tiles, which run alone, keep two on their way. The
// others have one stage, which leaves shared memory for a second workgroup.
constexpr std::array prefetched_tilings = {
    GemmTiling{128, 256, 32, 2, 4, 1, 2}, GemmTiling{128, 256, 32, 2, 8, 1, 2},
    GemmTiling{128, 128, 32, 2, 2, 1, 1}, GemmTiling{64, 64, 32, 2, 2, 2, 1},
    GemmTiling{16, 64, 64, 1, 4, 1, 1}};
constexpr std::array plain_tilings = {GemmTiling{128, 128, 8, 16, 16}, GemmTiling{64, 64, 16, 16, 16},
                                      GemmTiling{64, 64, 8, 8, 16}, GemmTiling{32, 32, 16, 8, 8}};

constexpr std::array cpu_tilings = {GemmTiling{192, 128}, GemmTiling{96, 128}, GemmTiling{48, 64}};

bool fits(const GemmTiling& tiling, DType dtype, const Capabilities& capabilities, bool uses_tensor_cores) {
  const int threads =
      tiling.row_parts * tiling.column_parts * (uses_tensor_cores ? capabilities.subgroup_size : 1);
  const std::int64_t shared_bytes =
      uses_tensor_cores ? tensor_core_gemm_shared_bytes(tiling) : tiled_gemm_shared_bytes(dtype, tiling);
  // The sums must leave a thread some registers.
  const int most_sum_bytes = uses_tensor_cores ? 512 : 256;
  constexpr int most_threads = 512;
  return threads <= std::min(capabilities.max_threads, most_threads) &&
         shared_bytes <= capabilities.shared_bytes &&
         tiling.rows * tiling.columns / threads * size_of(accumulator_of(dtype)) <= most_sum_bytes;
}

/// A tile is passed over if it leaves most of the device, or of its own rows, idle.
Variants choose_tilings(GemmOf gemm_of, const GemmSizes& sizes, const Capabilities& capabilities,
                        std::span<const GemmTiling> tilings, bool uses_tensor_cores) {
  const std::size_t most_variants = uses_tensor_cores ? 3 : 2;
  GemmSizes rounded = sizes.rounded();
  rounded.n = std::max<std::int64_t>(rounded.n, tilings.back().columns);
  Variants variants;
  const GemmTiling* smallest = nullptr;
  for (const GemmTiling& tiling : tilings) {
    if (!fits(tiling, sizes.dtype, capabilities, uses_tensor_cores)) continue;
    smallest = &tiling;
    if (tiling.rows <= rounded.m && tiling.columns <= rounded.n &&
        2 * rounded.tiles(tiling.rows, tiling.columns) >= capabilities.compute_units &&
        variants.size() < most_variants) {
      variants.push_back(std::make_unique<TiledGemm>(gemm_of, tiling, uses_tensor_cores));
    }
  }
  if (variants.empty() && smallest != nullptr)
    variants.push_back(std::make_unique<TiledGemm>(gemm_of, *smallest, uses_tensor_cores));
  return variants;
}

void add_narrow_tiling(Variants& variants, GemmOf gemm_of, const GemmSizes& sizes,
                       const Capabilities& capabilities) {
  const GemmSizes rounded = sizes.rounded();
  const GemmTiling& tiling = narrow_tilings[rounded.m >= rounded.n ? 0 : 1];
  const std::int64_t width = std::min(rounded.m, rounded.n);
  if (width > ir::tile_size && width <= std::min(tiling.rows, tiling.columns) &&
      fits(tiling, sizes.dtype, capabilities, true) &&
      std::max(rounded.m, rounded.n) >= std::max(tiling.rows, tiling.columns) &&
      rounded.tiles(tiling.rows, tiling.columns) >= 2 * capabilities.compute_units) {
    variants.push_back(std::make_unique<TiledGemm>(gemm_of, tiling, true));
  }
}

/// Copying pays once each element is used a few times. Without a compiler, vectors are wider than any
/// register.
Variants choose_cpu_tilings(GemmOf gemm_of, const GemmSizes& sizes, const Capabilities& capabilities) {
  const GemmSizes rounded = sizes.rounded();
  Variants variants;
  if (capabilities.vector_lanes > 16 || std::min(rounded.m, rounded.n) < 8) return variants;
  for (const GemmTiling& tiling : cpu_tilings) {
    const bool is_last_resort = variants.empty() && &tiling == &cpu_tilings.back();
    if (is_last_resort || (variants.size() < 2 && tiling.rows <= rounded.m &&
                           rounded.tiles(tiling.rows, tiling.columns) >= 4 * capabilities.compute_units))
      variants.push_back(std::make_unique<TiledGemm>(gemm_of, tiling, false));
  }
  return variants;
}

}  // namespace

Variants tiled_variants(const Problem& problem, const Capabilities& capabilities, GemmOf gemm_of) {
  const GemmSizes sizes = gemm_of(problem).sizes(problem);
  if (!capabilities.is_gpu()) return choose_cpu_tilings(gemm_of, sizes, capabilities);
  Variants variants;
  if (multiplies_fragments(capabilities, sizes.dtype) && sizes.semiring == Semiring::plus_times) {
    variants = choose_tilings(
        gemm_of, sizes, capabilities,
        capabilities.async_copies ? std::span<const GemmTiling>(copied_tilings) : prefetched_tilings, true);
    if (capabilities.async_copies) add_narrow_tiling(variants, gemm_of, sizes, capabilities);
  }
  if (variants.empty()) variants = choose_tilings(gemm_of, sizes, capabilities, plain_tilings, false);
  return variants;
}

Variants GemmRoutine::variants(const Problem& problem, const Capabilities& capabilities) const {
  Variants variants = tiled_variants(problem, capabilities, gemm_of_routine);
  if (variants.empty()) variants.push_back(reference(capabilities));
  return variants;
}

std::unique_ptr<Variant> GemmRoutine::reference(const Capabilities& capabilities) const {
  return std::make_unique<ReferenceGemm>(capabilities.is_gpu());
}

}  // namespace raddle::kernels
