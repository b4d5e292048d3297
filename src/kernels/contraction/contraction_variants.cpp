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
    return text("{} {}x{}x{} parts {}x{} stages {}{}", uses_tensor_cores_ ? "tensor cores" : "tiled",
                tiling_.rows, tiling_.columns, tiling_.depth, tiling_.row_parts, tiling_.column_parts,
                tiling_.stages, tiling_.prefetches > 0 ? text(" prefetched {}", tiling_.prefetches) : "");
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

// Each list goes from the largest tile down.
constexpr std::array copied_tilings = {GemmTiling{128, 256, 64, 2, 4, 3}, GemmTiling{128, 256, 32, 2, 4, 3},
                                       GemmTiling{128, 128, 32, 2, 2, 3}, GemmTiling{64, 64, 64, 2, 2, 3},
                                       GemmTiling{16, 64, 64, 1, 4, 4}};
// A load from memory outlasts a block, so the largest tiles, which run alone, keep two on their way. The
// others have one stage, which leaves shared memory for a second workgroup.
constexpr std::array prefetched_tilings = {
    GemmTiling{128, 256, 32, 2, 4, 1, 2}, GemmTiling{128, 256, 32, 2, 8, 1, 2},
    GemmTiling{128, 128, 32, 2, 2, 1, 1}, GemmTiling{64, 64, 32, 2, 2, 2, 1},
    GemmTiling{16, 64, 64, 1, 4, 1, 1}};
constexpr std::array plain_tilings = {GemmTiling{128, 128, 8, 16, 16}, GemmTiling{64, 64, 16, 16, 16},
                                      GemmTiling{64, 64, 8, 8, 16}, GemmTiling{32, 32, 16, 8, 8}};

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
void add_tiled(Variants& variants, const ContractionGeometry& geometry, const Capabilities& capabilities,
               std::span<const GemmTiling> tilings, bool uses_tensor_cores) {
  const std::size_t most_variants = uses_tensor_cores ? 3 : 2;
  const std::int64_t m = power_of_two_above(geometry.m);
  const std::int64_t n = power_of_two_above(geometry.n);
  const GemmTiling* smallest = nullptr;
  for (const GemmTiling& tiling : tilings) {
    if (!fits(tiling, geometry.dtype, capabilities, uses_tensor_cores)) continue;
    smallest = &tiling;
    const std::int64_t tiles =
        power_of_two_above(batches_of(geometry)) * ceil_div(m, tiling.rows) * ceil_div(n, tiling.columns);
    if (tiling.rows <= m && tiling.columns <= n && 2 * tiles >= capabilities.compute_units &&
        variants.size() < most_variants) {
      variants.push_back(std::make_unique<TiledGemm>(tiling, uses_tensor_cores));
    }
  }
  if (variants.empty() && smallest != nullptr)
    variants.push_back(std::make_unique<TiledGemm>(*smallest, uses_tensor_cores));
}

}  // namespace

std::unique_ptr<Variant> portable_contraction(const Capabilities& capabilities) {
  return std::make_unique<PortableContraction>(capabilities.is_gpu());
}

Variants contraction_variants(const Problem& problem, const Capabilities& capabilities) {
  const ContractionGeometry& geometry = problem.contraction;
  Variants variants;
  if (capabilities.native == runtime::NativeTarget::host && accumulator_of(geometry.dtype) == float32) {
    for (int blocking = 0; blocking < host_gemm_blockings(geometry); ++blocking) {
      variants.push_back(std::make_unique<HostGemm>(blocking));
    }
  } else if (capabilities.native == runtime::NativeTarget::hopper && is_narrow_float(geometry.dtype) &&
             hopper_gemm_accepts(geometry, problem.bindings[0], problem.bindings[1])) {
    for (const HopperGemmTiling tiling : hopper_gemm_tilings(geometry, capabilities.compute_units)) {
      variants.push_back(std::make_unique<HopperGemm>(tiling));
    }
  } else if (multiplies_fragments(capabilities, geometry.dtype)) {
    add_tiled(variants, geometry, capabilities,
              capabilities.async_copies ? std::span<const GemmTiling>(copied_tilings) : prefetched_tilings,
              true);
  }
  if (variants.empty() && capabilities.is_gpu())
    add_tiled(variants, geometry, capabilities, plain_tilings, false);
  if (variants.empty()) variants.push_back(portable_contraction(capabilities));
  return variants;
}

}  // namespace raddle::kernels
