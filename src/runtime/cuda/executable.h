#pragma once

#include <array>
#include <string>

#include "runtime/cuda/context.h"
#include "runtime/driver/kernel.h"

namespace raddle::runtime::cuda {

/// How a kernel is launched, beyond its shape.
struct LaunchMode {
  int cluster_size = 1;
  bool native = false;  ///< It takes `Launch::native_parameter` before its `Arguments`.
  /// It may start while the stream's previous kernel still runs, and waits for that one by itself.
  bool starts_early = false;
};

class CudaExecutable final : public driver::LoadedKernel {
 public:
  CudaExecutable(const PrimaryContext& context, const std::string& cubin, const std::string& entry,
                 const driver::KernelShape& shape, const LaunchMode& mode);

  void launch(StreamHandle stream, const Launch& launch) const override;

 private:
  const PrimaryContext& context_;
  bool native_;
  std::array<LaunchAttribute, 2> attributes_;
  unsigned attribute_count_ = 0;
};

}  // namespace raddle::runtime::cuda
