#pragma once

#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "codegen/llvm_emitter.h"
#include "runtime/cpu/host_compiler.h"
#include "runtime/cpu/llvm_api.h"

namespace raddle::runtime {

/// Compiles kernels to machine code with a libLLVM that is loaded at run time.
class LlvmCompiler final : public HostCompiler {
 public:
  /// Throws DeviceError with the reason if none of `libraries` can be used.
  explicit LlvmCompiler(const std::vector<std::string>& libraries = llvm::library_candidates());

  std::string description() const override { return "LLVM " + api_.version; }
  int vector_lanes() const override { return vector_lanes_; }
  std::unique_ptr<HostExecutable> build(const ir::Kernel& kernel) override;

  /// Compiles and links a module, unless it has done so before.
  std::unique_ptr<HostExecutable> load(const codegen::LlvmModule& module);
  /// The code that `build` makes, for people.
  std::string assembly(const ir::Kernel& kernel);

 private:
  struct DisposeJit {
    const llvm::Api* api;
    void operator()(llvm::Jit* jit) const { api->take(api->OrcDisposeLLJIT(jit)); }
  };

  void start_jit();
  void create_machine();
  codegen::LlvmModule emit(const ir::Kernel& kernel) const;
  std::string compile(const codegen::LlvmModule& module, llvm::FileType type);
  void check(llvm::Failure* failure, std::string_view step);

  llvm::Api api_;
  int vector_lanes_ = 0;
  codegen::LlvmTarget target_;
  std::string module_header_;
  std::string toolchain_;

  std::mutex mutex_;         ///< A target machine serves one thread at a time.
  std::string diagnostics_;  ///< What LLVM reported through its callbacks during the current step.
  std::unique_ptr<llvm::Jit, DisposeJit> jit_;
  std::unique_ptr<llvm::Machine, void (*)(llvm::Machine*)> machine_;
  std::unordered_map<std::string, std::uint64_t> addresses_;
};

}  // namespace raddle::runtime
