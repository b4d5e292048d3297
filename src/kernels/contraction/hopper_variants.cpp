#include "kernels/contraction/hopper_variants.h"

#include "core/counters.h"
#include "kernels/epilogue.h"

namespace raddle::kernels {
namespace {

class HopperGemm final : public Variant {
 public:
  HopperGemm(GeometryOf geometry_of, HopperGemmTiling tiling) : geometry_of_(geometry_of), tiling_(tiling) {}

  std::string name() const override { return name_of(tiling_); }
  void build(const Problem& problem, runtime::Backend& backend) override {
    kernel_ = &compile(backend, hopper_gemm_kernel(geometry_of_(problem), tiling_,
                                                   trace_epilogue_function(problem), problem.lanes));
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    launcher.begin(problem);
    launch_hopper_gemm(launcher.backend(), launcher.stream(), *kernel_, geometry_of_(problem), tiling_,
                       problem.bindings[0], problem.bindings[1], launcher.bindings(), launcher.scalars(),
                       tiling_.ragged != 0 ? problem.bindings[2] : runtime::Binding());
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
