#include "runtime/cuda/compiler.h"

#include <utility>

#include "codegen/c_emitter.h"
#include "core/format.h"

namespace raddle::runtime {
namespace {

std::vector<std::string> options_for(const cuda::Nvrtc& nvrtc, const std::string& target) {
  std::vector<std::string> options = {"--gpu-architecture=" + target, "--std=c++17", "--fmad=false",
                                      "--ptxas-options=-v"};
  const std::pair version(nvrtc.major, nvrtc.minor);
  // Leaves out the texture and device-runtime declarations, which take most of a small kernel's parsing.
  if (version >= std::pair(12, 4)) options.emplace_back("--minimal");
  // NVRTC's own cache would repeat ours, and start the driver.
  if (version >= std::pair(12, 9)) options.emplace_back("--no-cache");
  return options;
}

}  // namespace

CudaCompiler::CudaCompiler(int architecture, int driver_major)
    : CudaCompiler(cuda::load_nvrtc(architecture, driver_major),
                   text("sm_{}{}", architecture, architecture == 90 ? "a" : "")) {}

CudaCompiler::CudaCompiler(const cuda::Nvrtc& nvrtc, const std::string& target)
    : SourceCompiler(nvrtc, target, options_for(nvrtc, target)) {}

driver::Binary CudaCompiler::compile(const ir::Kernel& kernel) const {
  return compile_source(kernel.name, codegen::emit_cuda_kernel(kernel));
}

driver::Binary CudaCompiler::compile(const NativeKernel& kernel) const {
  const std::string function = kernel.function ? codegen::emit_cuda_function(*kernel.function) : "";
  return compile_source(kernel.entry, function + kernel.source);
}

}  // namespace raddle::runtime
