#include "runtime/hip/compiler.h"

#include <algorithm>

#include "codegen/c_emitter.h"
#include "core/fail.h"

namespace raddle::runtime {
namespace {

codegen::HipTarget target_of(std::string_view architecture) {
  return codegen::HipTarget(architecture.substr(0, architecture.find(':')));
}

}  // namespace

HipCompiler::Options HipCompiler::options_for(const codegen::HipTarget& target) {
  return {
      {"--offload-arch=" + target.name, target.wave_size == 64 ? "-mwavefrontsize64" : "-mno-wavefrontsize64",
       "-std=c++17", "-O3", "-fno-strict-aliasing"},
      // Parsing that header takes 300 ms, ten times the rest of a small kernel.
      {"--hiprtc-no-builtin-header", "-ffp-contract=off", "-Rpass-analysis=kernel-resource-usage",
       "-fno-caret-diagnostics"}};
}

HipCompiler::HipCompiler(std::string_view architecture, const hip::Hiprtc& hiprtc)
    : HipCompiler(hiprtc, target_of(architecture)) {}

HipCompiler::HipCompiler(const codegen::HipTarget& target, const std::string& absence)
    : SourceCompiler("hip", target.name, 0, absence), traits_(target) {}

HipCompiler HipCompiler::installed_or_bundled(std::string_view architecture, const std::string& folder) {
  try {
    return HipCompiler(architecture, hip::load_hiprtc(folder));
  } catch (const DeviceError& error) {
    return {target_of(architecture), error.what()};
  }
}

HipCompiler::HipCompiler(const hip::Hiprtc& hiprtc, const codegen::HipTarget& target)
    : SourceCompiler(hiprtc, target.name, options_for(target)), traits_(target) {
  if (std::find(hiprtc.targets.begin(), hiprtc.targets.end(), target.name) == hiprtc.targets.end()) {
    fail<DeviceError>("{} cannot compile for {}. Install a ROCm release that supports this card.", name(),
                      target.name);
  }
}

driver::Binary HipCompiler::compile(const ir::Kernel& kernel) const {
  return compile_source(kernel.name, codegen::emit_hip_kernel(kernel, traits_));
}

Capabilities capabilities_of(const codegen::HipTarget& target) {
  const bool has_matrices = target.matrix_unit != codegen::MatrixUnit::none;
  return {.subgroup_size = target.wave_size,
          .max_threads = 1024,
          .shared_bytes = codegen::HipTarget::shared_bytes,
          .matrix_fragments = has_matrices,
          .matrix_bfloat16 = has_matrices,
          .matrix_rows = has_matrices,
          .unverified = true};
}

}  // namespace raddle::runtime
