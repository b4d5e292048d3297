#pragma once

#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/cpu/host_compiler.h"
#include "runtime/cpu/llvm_api.h"
#include "runtime/cpu/llvm_target.h"
#include "runtime/stored_entries.h"

namespace raddle::runtime {

/// Compiles kernels to machine code with a libLLVM that is loaded at run time. Any number of threads may
/// compile at once.
class LlvmCompiler final : public HostCompiler {
 public:
  /// Throws DeviceError with the reason if none of `libraries` can be used.
  explicit LlvmCompiler(const std::vector<std::string>& libraries = llvm::library_candidates());

  std::string description() const override { return "LLVM " + api_.version; }
  int vector_lanes() const override { return target_.vector_lanes; }
  std::string source_of(const ir::Kernel& kernel) const override { return target_.emit(kernel).text; }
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

  struct Linked {
    std::mutex building;
    std::uint64_t address = 0;
  };

  using Machine = std::unique_ptr<llvm::Machine, void (*)(llvm::Machine*)>;

  void start_jit();
  /// A spare one, or a new one. A target machine serves one thread at a time.
  Machine take_machine();
  std::string compile(const codegen::LlvmModule& module, llvm::FileType type);
  /// Needs the lock.
  void check(llvm::Failure* failure, std::string_view step);

  llvm::Api api_;
  HostTarget target_;
  std::string processor_;
  std::string features_;
  std::string module_header_;
  Toolchain toolchain_;

  std::mutex mutex_;
  std::string diagnostics_;  ///< What the linker reported through its callback during the current step.
  std::unique_ptr<llvm::Jit, DisposeJit> jit_;
  std::vector<Machine> spare_machines_;
  std::unordered_map<std::string, Linked> linked_;
};

}  // namespace raddle::runtime
