// Runs a bundle's machine code where there is no LLVM.

#include "core/log.h"
#include "raddle/error.h"
#include "runtime/cpu/host_compiler.h"
#include "runtime/cpu/llvm_object.h"
#include "runtime/cpu/llvm_target.h"
#include "runtime/stored_entries.h"

namespace raddle::runtime {
namespace {

class BundledCompiler final : public HostCompiler {
 public:
  std::string description() const override { return "a bundle"; }
  int vector_lanes() const override { return target_.vector_lanes; }
  bool can_compile() const override { return false; }
  std::string source_of(const ir::Kernel& kernel) const override { return target_.emit(kernel).text; }

  std::unique_ptr<HostExecutable> build(const ir::Kernel& kernel) override {
    const codegen::LlvmModule module = target_.emit(kernel);
    std::string cause = "it is not in the bundle.";
    try {
      if (const auto object = EntrySlot(EntryKind::binary, {target_.name}, module.text).find_bundled())
        return executable_at(link_object(*object, module.entry));
    } catch (const DeviceError& error) {
      cause = error.what();
    }
    note(LogLevel::warning, "cpu: {} runs on precompiled loops, which is slow: {}", kernel.name, cause);
    return loops_->build(kernel);
  }

 private:
  HostTarget target_;
  std::unique_ptr<HostCompiler> loops_ = make_block_compiler();
};

}  // namespace

std::unique_ptr<HostCompiler> make_bundled_compiler() {
#ifdef __linux__
  if (has_bundled_binaries({HostTarget().name})) return std::make_unique<BundledCompiler>();
#endif
  return nullptr;
}

}  // namespace raddle::runtime
