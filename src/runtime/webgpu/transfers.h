#pragma once

#include <map>

#include "runtime/webgpu/shader.h"

namespace raddle::runtime::webgpu {

/// What a tensor's buffer can be used for.
inline constexpr Flags tensor_usage =
    usage::storage | usage::copy_source | usage::copy_destination | usage::vertex | usage::index;

/// Moves bytes as `CommandStream` does. WebGPU copies only whole words, and only between different buffers
/// that were made for it; kernels do the rest. Not thread-safe.
class Transfers {
 public:
  Transfers(Context& context, Batcher& batcher, const codegen::WgslTarget& target)
      : context_(context), batcher_(batcher), target_(target) {}

  void upload(const Binding& destination, const void* source, std::int64_t bytes);
  void download(void* destination, const Binding& source, std::int64_t bytes);
  /// `reader` gets the bytes when the open batch has finished.
  void start_download(const Binding& source, std::int64_t bytes, Readback::Reader reader);
  void copy(const Binding& destination, const Binding& source, std::int64_t bytes);
  void fill(const Binding& destination, std::uint8_t byte, std::int64_t bytes);

 private:
  /// Copies from `source`, or with none repeats `byte`.
  void run_kernel(const Binding& destination, const Binding* source, std::uint8_t byte, std::int64_t bytes);
  void with_temporary(std::int64_t bytes, FunctionRef<void(const Binding&)> use);

  Context& context_;
  Batcher& batcher_;
  codegen::WgslTarget target_;
  std::map<std::pair<DType, bool>, Shader> kernels_;  ///< By element, and by whether it copies.
};

}  // namespace raddle::runtime::webgpu
