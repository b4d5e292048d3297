#pragma once

#include "runtime/backend.h"
#include "runtime/metal/compiler.h"

namespace raddle::runtime::metal {

// The same on every Apple GPU.
inline constexpr int simd_width = 32;
inline constexpr int max_threads = 1024;

/// A compiled kernel.
class Pipeline final : public Executable {
 public:
  /// Throws DeviceError if the device cannot run it.
  Pipeline(const Compiler& compiler, const ir::Kernel& kernel);
  Pipeline(const Compiler& compiler, const codegen::HandWritten& kernel);

  /// Throws if `launch` does not suit the kernel.
  void check(const Launch& launch) const;
  /// Needs a pool.
  void encode(Id encoder, const Launch& launch) const;

 private:
  void compile(const Compiler& compiler, const std::string& name, FunctionRef<std::string()> emit);

  Owned state_;
  int threads_;
  int binding_count_;
  int scalar_count_;
  std::int64_t shared_bytes_;
};

}  // namespace raddle::runtime::metal
