#pragma once

#include <string_view>

#include "codegen/hip_target.h"
#include "ir/ir.h"
#include "runtime/backend.h"
#include "runtime/hip/hiprtc_library.h"

namespace raddle::runtime {

/// Turns kernels into code objects for one architecture, with hiprtc.
class HipCompiler : public driver::SourceCompiler {
 public:
  /// `architecture` is a name like "gfx942". Modes after a colon are dropped: the code runs in all of them.
  /// Throws DeviceError, with the reason, if hiprtc does not know it.
  explicit HipCompiler(std::string_view architecture, const hip::Hiprtc& hiprtc = hip::load_hiprtc());

  /// The same, or one that serves from the loaded bundles if `folder` and the usual places have no such
  /// hiprtc.
  static HipCompiler installed_or_bundled(std::string_view architecture, const std::string& folder);

  const codegen::HipTarget& traits() const { return traits_; }
  driver::Binary compile(const ir::Kernel& kernel) const;

 private:
  HipCompiler(const hip::Hiprtc& hiprtc, const codegen::HipTarget& target);
  HipCompiler(const codegen::HipTarget& target, const std::string& absence);
  static Options options_for(const codegen::HipTarget& target);

  codegen::HipTarget traits_;
};

/// What follows from the architecture alone, with the sizes that all of AMD's cards have at least.
Capabilities capabilities_of(const codegen::HipTarget& target);

}  // namespace raddle::runtime
