#pragma once

#include <utility>
#include <vector>

#include "codegen/wgsl_emitter.h"
#include "runtime/backend.h"
#include "runtime/webgpu/batcher.h"

namespace raddle::runtime::webgpu {

inline Buffer& buffer_of(const Binding& binding) { return *static_cast<Buffer*>(binding.memory); }

/// The kernel for the usual layout, in which each binding has a buffer of its own.
std::string usual_wgsl(const ir::Kernel& kernel, const codegen::WgslTarget& target);

/// A kernel, and a pipeline for each layout of buffers that it has met. Nearly all meet one or two.
class Shader final : public Executable {
 public:
  Shader(ir::Kernel kernel, const codegen::WgslTarget& target);
  /// Compiles it now. A launch binds whole buffers of one window each, and none that it writes twice.
  Shader(Context& context, const codegen::HandWritten& kernel);

  /// Not thread-safe.
  void launch(Context& context, Batcher& batcher, const Launch& launch) const;

 private:
  void lay_out(std::span<const Binding> bindings) const;
  const Pipeline& find_pipeline(Context& context) const;

  ir::Kernel kernel_;
  codegen::WgslTarget target_;
  std::vector<codegen::BindingUse> uses_;
  mutable std::vector<std::pair<codegen::WgslLayout, const Pipeline*>> pipelines_;
  const Pipeline* hand_written_ = nullptr;

  // Of the current launch. They are members so that a warm launch allocates nothing.
  mutable codegen::WgslLayout layout_;
  mutable std::vector<Buffer*> buffers_;
  mutable std::vector<std::uint64_t> arguments_;
};

}  // namespace raddle::runtime::webgpu
