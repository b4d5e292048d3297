#pragma once

#include "codegen/spirv_emitter.h"
#include "codegen/spirv_module.h"

namespace raddle::codegen::spirv {

/// Lays a kernel's arguments out, and reads them in the shader.
class Arguments {
 public:
  Arguments(Module& module, const ir::Kernel& kernel, int push_constant_bytes);

  const ArgumentLayout& layout() const { return layout_; }
  Id first_group();
  Id opaque_zero();
  Id binding_address(int binding) { return read(find(true, binding)); }
  /// A 64-bit integer if `is_wide`, and otherwise a 32-bit one.
  Id scalar(int index, bool is_wide);

 private:
  void note(ArgumentLayout::Slot use);
  int find(bool is_binding, int index) const;
  Id read(int slot);
  Id read_pushed(Word member, int bytes);

  Module& module_;
  ArgumentLayout layout_;
  Id pushed_ = 0;
};

}  // namespace raddle::codegen::spirv
