#include <algorithm>

#include "core/arithmetic.h"
#include "core/counters.h"
#include "core/format.h"
#include "core/numbers.h"
#include "kernels/contraction/contraction_kernels.h"
#include "kernels/contraction/hopper_gemm.h"
#include "kernels/contraction/host_gemm.h"
#include "kernels/epilogue.h"

namespace raddle::kernels {
namespace {

using runtime::Backend;
using runtime::Capabilities;

std::int64_t batches_of(const ContractionGeometry& geometry) {
  return geometry.batches[0] * geometry.batches[1];
}

class PortableContraction final : public Variant {
 public:
  explicit PortableContraction(bool is_gpu) : team_{.teams = is_gpu ? 128 : 1} {}

  std::string name() const override { return "portable"; }
  void build(const Problem& problem, Backend& backend) override {
    kernel_ =
        &compile(backend, trace_portable_contraction(problem, team_, backend.capabilities().subgroup_size));
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    constexpr std::int64_t cpu_group_steps = 16 << 10;
    const ContractionGeometry& geometry = problem.contraction;
    const std::int64_t tasks = batches_of(geometry) * geometry.m * ceil_div(geometry.n, problem.lanes);
    const std::int64_t per_group = team_.teams > 1 ? team_.teams : ceil_div(cpu_group_steps, geometry.k + 16);
    launcher.begin(problem);
    ContractionCode::add_arguments(geometry, launcher);
    launcher.add({tasks, per_group});
    launcher.launch(*kernel_, ceil_div(tasks, per_group));
  }

 private:
  lang::TeamShape team_;
  const runtime::Executable* kernel_ = nullptr;
};

class TiledGemm final : public Variant {
 public:
  TiledGemm(const GemmTiling& tiling, bool uses_tensor_cores)
      : tiling_(tiling), uses_tensor_cores_(uses_tensor_cores) {}

  std::string name() const override {
    return text("{} {}x{}x{} parts {}x{} stages {}", uses_tensor_cores_ ? "tensor cores" : "tiled",
                tiling_.rows, tiling_.columns, tiling_.depth, tiling_.row_parts, tiling_.column_parts,
                tiling_.stages);
  }
  void build(const Problem& problem, Backend& backend) override {
    const int subgroup_size = backend.capabilities().subgroup_size;
    kernel_ = &compile(backend, uses_tensor_cores_ ? trace_tensor_core_gemm(problem, tiling_, subgroup_size)
                                                   : trace_tiled_gemm(problem, tiling_));
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    const ContractionGeometry& geometry = problem.contraction;
    launcher.begin(problem);
    ContractionCode::add_arguments(geometry, launcher);
    launcher.launch(*kernel_, batches_of(geometry) * ceil_div(geometry.m, tiling_.rows) *
                                  ceil_div(geometry.n, tiling_.columns));
  }

 private:
  GemmTiling tiling_;
  bool uses_tensor_cores_;
  const runtime::Executable* kernel_ = nullptr;
};

class HopperGemm final : public Variant {
 public:
  explicit HopperGemm(HopperGemmTiling tiling) : tiling_(tiling) {}

  std::string name() const override {
    return text("hopper {}x{} cluster {} on {} stages {} alternating {}", tiling_.rows, tiling_.columns,
                tiling_.cluster, tiling_.cluster_axis, tiling_.stages, tiling_.alternating);
  }
  void build(const Problem& problem, Backend& backend) override {
    kernel_ = &compile(backend, hopper_gemm_kernel(problem.contraction, tiling_,
                                                   trace_epilogue_function(problem), problem.lanes));
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    launcher.begin(problem);
    launch_hopper_gemm(launcher.backend(), launcher.stream(), *kernel_, problem.contraction, tiling_,
                       problem.bindings[0], problem.bindings[1], launcher.bindings(), launcher.scalars());
    counters.kernels_launched.fetch_add(1, std::memory_order_relaxed);
  }

 private:
  HopperGemmTiling tiling_;
  const runtime::Executable* kernel_ = nullptr;
};

class HostGemm final : public Variant {
 public:
  explicit HostGemm(int blocking) : blocking_(blocking) {}

  std::string name() const override { return text("packed blocking {}", blocking_); }
  void build(const Problem& problem, Backend& backend) override { epilogue_.build(problem, backend); }
  void launch(const Problem& problem, Launcher& launcher) const override {
    epilogue_.run(problem, launcher, [&](const HostOutput& output) {
      host_gemm(problem.contraction, problem.bindings[0].address(), problem.bindings[1].address(), output,
                blocking_);
    });
  }

 private:
  int blocking_;
  HostEpilogue epilogue_;
};

/// From the largest tile down. A tile is passed over if it leaves most of the device, or of its own rows,
/// idle.
void add_tiled(Variants& variants, const ContractionGeometry& geometry, const Capabilities& capabilities,
               std::span<const GemmTiling> tilings, bool uses_tensor_cores) {
  constexpr std::size_t most_variants = 2;
  const std::int64_t m = power_of_two_above(geometry.m);
  const std::int64_t n = power_of_two_above(geometry.n);
  for (const GemmTiling& tiling : tilings) {
    const std::int64_t shared_bytes = uses_tensor_cores ? tensor_core_gemm_shared_bytes(tiling)
                                                        : tiled_gemm_shared_bytes(geometry.dtype, tiling);
    const std::int64_t tiles =
        power_of_two_above(batches_of(geometry)) * ceil_div(m, tiling.rows) * ceil_div(n, tiling.columns);
    const bool suits = tiling.rows <= m && tiling.columns <= n && 2 * tiles >= capabilities.compute_units &&
                       shared_bytes <= capabilities.shared_bytes;
    const bool is_last_resort = &tiling == &tilings.back() && variants.empty();
    if ((suits && variants.size() < most_variants) || is_last_resort) {
      variants.push_back(std::make_unique<TiledGemm>(tiling, uses_tensor_cores));
    }
  }
}

}  // namespace

std::unique_ptr<Variant> portable_contraction(const Capabilities& capabilities) {
  return std::make_unique<PortableContraction>(capabilities.is_gpu());
}

Variants contraction_variants(const Problem& problem, const Capabilities& capabilities) {
  static constexpr std::array tensor_core_tilings = {
      GemmTiling{128, 256, 32, 2, 4, 4}, GemmTiling{128, 128, 32, 2, 2, 3}, GemmTiling{64, 64, 64, 2, 2, 3},
      GemmTiling{16, 64, 64, 1, 4, 4}};
  static constexpr std::array plain_tilings = {GemmTiling{128, 128, 8, 16, 16},
                                               GemmTiling{64, 64, 16, 16, 16}, GemmTiling{32, 32, 16, 8, 8}};
  const ContractionGeometry& geometry = problem.contraction;
  Variants variants;
  if (capabilities.native == runtime::NativeTarget::host && accumulator_of(geometry.dtype) == float32) {
    for (int blocking = 0; blocking < host_gemm_blockings(geometry); ++blocking) {
      variants.push_back(std::make_unique<HostGemm>(blocking));
    }
  } else if (!capabilities.is_gpu()) {
    variants.push_back(portable_contraction(capabilities));
  } else if (!is_narrow_float(geometry.dtype) || !capabilities.matrix_fragments) {
    // The largest tile has no registers to spare for 8-byte sums.
    add_tiled(variants, geometry, capabilities, std::span(plain_tilings).subspan(size_of(geometry.dtype) / 8),
              false);
  } else if (capabilities.native == runtime::NativeTarget::hopper &&
             hopper_gemm_accepts(geometry, problem.bindings[0], problem.bindings[1])) {
    for (const HopperGemmTiling tiling : hopper_gemm_tilings(geometry, capabilities.compute_units)) {
      variants.push_back(std::make_unique<HopperGemm>(tiling));
    }
  } else {
    add_tiled(variants, geometry, capabilities, tensor_core_tilings, true);
  }
  return variants;
}

}  // namespace raddle::kernels
