#include "runtime/cuda/compiler.h"

#include <memory>
#include <utility>

#include "codegen/c_emitter.h"
#include "core/fail.h"
#include "runtime/disk_cache.h"

namespace raddle::runtime {

CudaCompiler::CudaCompiler(int architecture, int driver_major)
    : nvrtc_(cuda::load_nvrtc(architecture, driver_major)),
      target_(text("sm_{}{}", architecture, architecture == 90 ? "a" : "")),
      options_{"--gpu-architecture=" + target_, "--std=c++17", "--fmad=false", "--ptxas-options=-v"} {
  const std::pair version(nvrtc_.major, nvrtc_.minor);
  // Leaves out the texture and device-runtime declarations, which take most of a small kernel's parsing.
  if (version >= std::pair(12, 4)) options_.emplace_back("--minimal");
  // NVRTC's own cache would repeat ours, and start the driver.
  if (version >= std::pair(12, 9)) options_.emplace_back("--no-cache");
}

std::string CudaCompiler::name() const { return text("NVRTC {}.{}", nvrtc_.major, nvrtc_.minor); }

CudaBinary CudaCompiler::compile(const ir::Kernel& kernel) const {
  return compile_source(kernel.name, codegen::emit_cuda_kernel(kernel));
}

CudaBinary CudaCompiler::compile(const NativeKernel& kernel) const {
  const std::string function = kernel.function ? codegen::emit_cuda_function(*kernel.function) : "";
  return compile_source(kernel.entry, function + kernel.source);
}

CudaBinary CudaCompiler::compile_source(const std::string& entry, const std::string& source) const {
  std::string toolchain = name();
  for (const std::string& option : options_) toolchain += ' ' + option;
  // The log is stored in front of the cubin, so that a cached kernel still has its report.
  const std::string stored = cached_binary(toolchain, source, [&] {
    const CudaBinary binary = run_nvrtc(entry, source);
    return binary.log + '\0' + binary.cubin;
  });
  const std::size_t log_size = stored.find('\0');
  return {.cubin = stored.substr(log_size + 1), .log = stored.substr(0, log_size)};
}

CudaBinary CudaCompiler::run_nvrtc(const std::string& entry, const std::string& source) const {
  cuda::Program program = nullptr;
  nvrtc_.check(nvrtc_.create_program(&program, source.c_str(), (entry + ".cu").c_str(), 0, nullptr, nullptr));
  const std::unique_ptr<cuda::Program, decltype(nvrtc_.destroy_program)> owner(&program,
                                                                               nvrtc_.destroy_program);
  const auto read = [&](auto get_size, auto get_bytes) {
    std::size_t size = 0;
    nvrtc_.check(get_size(program, &size));
    std::string bytes(size, '\0');
    nvrtc_.check(get_bytes(program, bytes.data()));
    return bytes;
  };

  std::vector<const char*> options;
  options.reserve(options_.size());
  for (const std::string& option : options_) options.push_back(option.c_str());
  const cuda::NvrtcResult result =
      nvrtc_.compile_program(program, static_cast<int>(options.size()), options.data());

  std::string log = read(nvrtc_.get_log_size, nvrtc_.get_log);
  std::erase(log, '\0');
  if (result != cuda::NvrtcResult::success) {
    fail<DeviceError>("cuda: {} could not compile {} for {}: {}\n{}", name(), entry, target_,
                      nvrtc_.get_error_string(result), log);
  }
  return {.cubin = read(nvrtc_.get_cubin_size, nvrtc_.get_cubin), .log = std::move(log)};
}

}  // namespace raddle::runtime
