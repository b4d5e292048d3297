#pragma once

#include <limits>
#include <string>
#include <vector>

#include "ir/ir.h"
#include "runtime/backend.h"
#include "runtime/cuda/nvrtc_library.h"

namespace raddle::runtime {

struct CudaBinary {
  std::string cubin;
  std::string log;  ///< Warnings, and what `ptxas -v` says about registers and spills.
};

/// Turns kernels into machine code for one architecture. It needs NVRTC, but no driver and no GPU. Results go
/// through the disk cache, and any number of threads may compile at once.
class CudaCompiler {
 public:
  /// `architecture` is 80 for sm_80, and so on; 90 means sm_90a. `driver_major` is the newest CUDA release
  /// whose code the driver loads. Throws DeviceError, with the reason, if no NVRTC fits both.
  explicit CudaCompiler(int architecture, int driver_major = std::numeric_limits<int>::max());

  /// For example "NVRTC 13.0".
  std::string name() const;
  /// For example "sm_90a".
  const std::string& target() const { return target_; }

  /// These throw DeviceError, with the compiler's log, if the source does not compile.
  CudaBinary compile(const ir::Kernel& kernel) const;
  CudaBinary compile(const NativeKernel& kernel) const;

 private:
  CudaBinary compile_source(const std::string& entry, const std::string& source) const;
  CudaBinary run_nvrtc(const std::string& entry, const std::string& source) const;

  cuda::Nvrtc nvrtc_;
  std::string target_;
  std::vector<std::string> options_;
};

}  // namespace raddle::runtime
