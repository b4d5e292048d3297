#pragma once

#include <array>
#include <memory>
#include <string>

#include "runtime/backend.h"
#include "runtime/cuda/context.h"

namespace raddle::runtime::cuda {

/// All that is the same in every launch of a kernel.
struct LaunchShape {
  int threads = 1;
  int cluster_size = 1;
  std::int64_t shared_bytes = 0;
  int binding_count = 0;
  int scalar_count = 0;
  bool native = false;  ///< It takes `Launch::native_parameter` before its `Arguments`.
  /// It may start while the stream's previous kernel still runs, and waits for that one by itself.
  bool starts_early = false;
};

class CudaExecutable final : public Executable {
 public:
  CudaExecutable(const Context& context, const std::string& cubin, const std::string& entry,
                 const LaunchShape& shape);

  void launch(StreamHandle stream, const Launch& launch) const;

 private:
  struct Unload {
    const Context* context;
    void operator()(ModuleHandle module) const noexcept;
  };

  const Context& context_;
  LaunchShape shape_;
  std::unique_ptr<OpaqueModule, Unload> module_;
  FunctionHandle function_ = nullptr;
  std::array<LaunchAttribute, 2> attributes_;
  unsigned attribute_count_ = 0;
};

}  // namespace raddle::runtime::cuda
