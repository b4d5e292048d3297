#include "kernels/contraction/hopper_variants.h"

#include "core/counters.h"
#include "kernels/contraction/hopper_results.h"
#include "kernels/contraction/pair.h"

namespace raddle::kernels {
namespace {

class HopperGemm final : public Variant {
 public:
  HopperGemm(GeometryOf geometry_of, HopperGemmTiling tiling) : geometry_of_(geometry_of), tiling_(tiling) {}

  std::string name() const override { return name_of(tiling_); }
  void build(const Problem& problem, runtime::Backend& backend) override {
    const ContractionGeometry& geometry = geometry_of_(problem);
    tiling_ = fitted_to(problem, geometry.dtype, tiling_);
    kernel_ = &compile(backend, fused_hopper_gemm(problem, geometry, tiling_));
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    runtime::Backend& backend = launcher.backend();
    const ContractionGeometry& geometry = geometry_of_(problem);
    const std::array rights = {problem.bindings[1], problem.bindings[last_right_operand(problem)]};
    HopperLoads loads = hopper_loads(backend, geometry, tiling_, problem.bindings[0], rights);
    if (tiling_.ragged != 0) loads.group_starts = problem.bindings[2].address();
    if (tiling_.gathers != 0) {
      loads.gather = {problem.bindings[3].address(), problem.bindings[0].address(),
                      static_cast<std::uint32_t>(geometry.a_strides[2] * size_of(geometry.dtype))};
    }
    launcher.begin(problem);
    launch_hopper_gemm(backend, launcher.stream(), *kernel_, geometry, tiling_, loads, launcher.bindings(),
                       launcher.scalars(),
                       tiling_.stores_boxes != 0 ? hopper_result_of(problem, backend) : HopperResult());
    counters.kernels_launched.fetch_add(1, std::memory_order_relaxed);
  }

 private:
  GeometryOf geometry_of_;
  HopperGemmTiling tiling_;
  const runtime::Executable* kernel_ = nullptr;
};

}  // namespace

Variants hopper_variants(const Problem& problem, GeometryOf geometry_of,
                         std::span<const HopperGemmTiling> tilings, Variants tiled) {
  Variants variants;
  for (const HopperGemmTiling& tiling : tilings)
    variants.push_back(std::make_unique<HopperGemm>(geometry_of, tiling));
  // Some Hoppers have hardly any float64 units, so float32 takes them only after a trial.
  const DType dtype = geometry_of(problem).dtype;
  if (dtype == float32) variants.insert(variants.begin(), std::move(tiled.front()));
  if (dtype == float64) variants.push_back(std::move(tiled.front()));
  return variants;
}

}  // namespace raddle::kernels
