#pragma once

#include <limits>

#include "ir/ir.h"
#include "runtime/backend.h"
#include "runtime/cuda/nvrtc_library.h"

namespace raddle::runtime {

/// Turns kernels into cubins for one architecture, with NVRTC.
class CudaCompiler : public driver::SourceCompiler {
 public:
  /// `architecture` is 80 for sm_80, and so on; 90 means sm_90a. `driver_major` is the newest CUDA release
  /// whose code the driver loads. Throws DeviceError, with the reason, if no NVRTC fits both.
  explicit CudaCompiler(int architecture, int driver_major = std::numeric_limits<int>::max());

  /// The same, or one that serves from the loaded bundles if there is no such NVRTC.
  static CudaCompiler installed_or_bundled(int architecture, int driver_major);

  driver::Binary compile(const ir::Kernel& kernel) const;
  driver::Binary compile(const NativeKernel& kernel) const;

 private:
  CudaCompiler(const cuda::Nvrtc& nvrtc, const std::string& target, int driver_major);
  CudaCompiler(const std::string& target, int driver_major, const std::string& absence);
  static Options options_for(const cuda::Nvrtc& nvrtc, const std::string& target);
};

}  // namespace raddle::runtime
