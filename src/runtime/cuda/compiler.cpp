#include "runtime/cuda/compiler.h"

#include <utility>

#include "codegen/c_emitter.h"
#include "core/fail.h"

namespace raddle::runtime {
namespace {

std::string target_of(int architecture) {
  return text("sm_{}{}", architecture, architecture == 90 ? "a" : "");
}

}  // namespace

CudaCompiler::Options CudaCompiler::options_for(const cuda::Nvrtc& nvrtc, const std::string& target) {
  Options options = {{"--gpu-architecture=" + target, "--std=c++17", "--ptxas-options=-v"}, {"--fmad=false"}};
  const std::pair version(nvrtc.major, nvrtc.minor);
  // Leaves out the texture and device-runtime declarations, which take most of a small kernel's parsing.
  if (version >= std::pair(12, 4)) options.for_emitted.emplace_back("--minimal");
  // NVRTC's own cache would repeat ours, and start the driver.
  if (version >= std::pair(12, 9)) options.common.emplace_back("--no-cache");
  return options;
}

CudaCompiler::CudaCompiler(int architecture, int driver_major)
    : CudaCompiler(cuda::load_nvrtc(architecture, driver_major), target_of(architecture), driver_major) {}

CudaCompiler::CudaCompiler(const cuda::Nvrtc& nvrtc, const std::string& target, int driver_major)
    : SourceCompiler(nvrtc, target, options_for(nvrtc, target), nvrtc.major, driver_major) {}

CudaCompiler::CudaCompiler(const std::string& target, int driver_major, const std::string& absence)
    : SourceCompiler("cuda", target, driver_major, absence) {}

CudaCompiler CudaCompiler::installed_or_bundled(int architecture, int driver_major) {
  try {
    return CudaCompiler(architecture, driver_major);
  } catch (const DeviceError& error) {
    return {target_of(architecture), driver_major, error.what()};
  }
}

driver::Binary CudaCompiler::compile(const ir::Kernel& kernel) const {
  return compile_source(kernel.name, codegen::emit_cuda_kernel(kernel));
}

driver::Binary CudaCompiler::compile(const NativeKernel& kernel) const {
  const std::string function = kernel.function ? codegen::emit_cuda_function(*kernel.function) : "";
  return compile_source(kernel.entry, function + kernel.source);
}

}  // namespace raddle::runtime
