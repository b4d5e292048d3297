#include "core/arithmetic.h"
#include "core/format.h"
#include "core/numbers.h"
#include "kernels/contraction/contraction_kernels.h"
#include "kernels/contraction/gemm_kernels.h"
#include "kernels/contraction/hopper_variants.h"
#include "kernels/contraction/host_gemm.h"
#include "kernels/contraction/pair.h"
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

class PlainGemm final : public Gemm {
 public:
  static const Gemm& of(const Problem& /*problem*/) {
    static const PlainGemm gemm;
    return gemm;
  }

  GemmSizes sizes(const Problem& problem) const override {
    const ContractionGeometry& geometry = problem.contraction;
    return {geometry.dtype, batches_of(geometry), geometry.m, geometry.n};
  }
  std::unique_ptr<GemmCode> trace(FusedCode& code) const override {
    return std::make_unique<ContractionCode>(code);
  }
  std::int64_t prepare_launch(const Problem& problem, Launcher& launcher, int rows,
                              int columns) const override {
    ContractionCode::add_arguments(problem.contraction, launcher);
    return sizes(problem).tiles(rows, columns);
  }
};

const ContractionGeometry& geometry_of(const Problem& problem) { return problem.contraction; }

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

}  // namespace

std::unique_ptr<Variant> portable_contraction(const Capabilities& capabilities) {
  return with_pairs(std::make_unique<PortableContraction>(capabilities.is_gpu()));
}

Variants contraction_variants(const Problem& problem, const Capabilities& capabilities) {
  const ContractionGeometry& geometry = problem.contraction;
  Variants variants;
  if (is_pair(problem)) {
    variants.push_back(portable_contraction(capabilities));
  } else if (capabilities.native == runtime::NativeTarget::host && suits_host_gemm(geometry)) {
    for (int blocking = 0; blocking < host_gemm_blockings(geometry); ++blocking) {
      variants.push_back(std::make_unique<HostGemm>(blocking));
    }
  } else {
    variants = tiled_variants(problem, capabilities, PlainGemm::of);
  }
  if (capabilities.native == runtime::NativeTarget::hopper &&
      hopper_gemm_accepts(geometry, problem.bindings[0], problem.bindings[1])) {
    return hopper_variants(
        problem, geometry_of,
        hopper_gemm_tilings(geometry, capabilities.compute_units, is_pair(problem) ? 2 : 1),
        std::move(variants));
  }
  if (variants.empty()) variants.push_back(portable_contraction(capabilities));
  return variants;
}

}  // namespace raddle::kernels
