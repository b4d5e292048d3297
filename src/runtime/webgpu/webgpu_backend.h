#pragma once

#include <exception>
#include <mutex>

#include "runtime/backend.h"
#include "runtime/webgpu/adapter.h"
#include "runtime/webgpu/gpu.h"

namespace raddle::runtime::webgpu {

class WebGpuBackend final : public Backend {
 public:
  /// Makes its device at first use. With `baseline`, that has only what WebGPU promises.
  WebGpuBackend(int index, Adapter adapter, bool baseline);
  /// On a device that exists.
  WebGpuBackend(Adapter adapter, Owned<DeviceHandle> device);

  /// Throws DeviceError if the device could not be opened.
  Gpu& gpu() const;

  const Capabilities& capabilities() const override;
  DeviceInfo info() const override;
  void* allocate(std::int64_t bytes) override;
  void free(void* memory, std::int64_t bytes) noexcept override;
  SharedWords allocate_shared_words(int count) override;
  std::unique_ptr<CommandStream> create_stream(bool is_default) override;
  std::unique_ptr<Executable> build(const ir::Kernel& kernel) override;
  std::unique_ptr<Executable> build_hand_written(const codegen::HandWritten& kernel) override;
  std::string_view language() const override { return "wgsl"; }
  std::string source_of(const ir::Kernel& kernel) override;

 private:
  void open(Owned<DeviceHandle> device) const;
  void open_once() const;

  Adapter adapter_;
  bool baseline_ = false;
  std::vector<std::unique_ptr<Buffer>> shared_words_;
  mutable std::once_flag opened_;
  mutable std::unique_ptr<Gpu> gpu_;
  mutable std::exception_ptr failure_;
  mutable Capabilities capabilities_;
};

}  // namespace raddle::runtime::webgpu
