#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <string>

#include "codegen/hand_written.h"
#include "core/fail.h"
#include "runtime/backend.h"
#include "runtime/driver/context.h"

namespace raddle::runtime::driver {

/// What every launch of a kernel has in common.
struct KernelShape {
  static KernelShape of(const ir::Kernel& kernel) {
    return {kernel.threads, ir::shared_offsets(kernel).back(), kernel.binding_count, kernel.scalar_count};
  }
  static KernelShape of(const codegen::HandWritten& kernel) {
    return {kernel.threads, kernel.shared_bytes, kernel.binding_count(), kernel.scalar_count()};
  }

  int threads = 1;
  std::int64_t shared_bytes = 0;
  int binding_count = 0;
  int scalar_count = 0;
};

/// Machine code that is loaded on a device.
class LoadedKernel : public Executable {
 public:
  virtual void launch(StreamHandle stream, const Launch& launch) const = 0;

 protected:
  /// Every driver takes 4 KiB of kernel parameters.
  static constexpr int max_argument_words = 512;
  using Arguments = std::array<std::uint64_t, max_argument_words>;

  /// `other_words` is how much of the parameters' space goes to things besides the `Arguments`.
  LoadedKernel(const Context& context, const void* code, const std::string& entry, const KernelShape& shape,
               int other_words);

  const KernelShape& shape() const { return shape_; }
  FunctionHandle function() const { return function_; }

  /// The driver reads only as many bytes as the kernel declares, so the rest gets no value.
  void pack(const Launch& launch, Arguments& arguments) const {
    expect(std::ssize(launch.bindings) >= shape_.binding_count &&
               std::ssize(launch.scalars) >= shape_.scalar_count,
           "a launch has all of its kernel's arguments");
    arguments[0] = 0;
    for (int i = 0; i < shape_.binding_count; ++i) arguments[i] = address_of(launch.bindings[i].address());
    std::copy_n(launch.scalars.data(), shape_.scalar_count, arguments.data() + shape_.binding_count);
  }

 private:
  struct Unload {
    const Context* context;
    void operator()(ModuleHandle module) const noexcept;
  };

  KernelShape shape_;
  std::unique_ptr<OpaqueModule, Unload> module_;
  FunctionHandle function_ = nullptr;
};

}  // namespace raddle::runtime::driver
