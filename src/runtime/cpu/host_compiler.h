#pragma once

#include <memory>
#include <string>

#include "runtime/backend.h"

namespace raddle::runtime {

/// One of the two ways in which the CPU runs kernels. It is made for the instruction set in use at the time.
class HostCompiler {
 public:
  virtual ~HostCompiler() = default;

  virtual std::string description() const = 0;
  /// See `Capabilities::vector_lanes`.
  virtual int vector_lanes() const = 0;
  /// Takes a finalized kernel of one thread. The result must not outlive the compiler.
  virtual std::unique_ptr<HostExecutable> build(const ir::Kernel& kernel) = 0;
  // As in `Backend`.
  virtual std::string source_of(const ir::Kernel& /*kernel*/) const { return {}; }
  virtual bool can_compile() const { return true; }
};

/// Runs kernels an instruction at a time, over precompiled loops. It works everywhere.
std::unique_ptr<HostCompiler> make_block_compiler();
/// Runs the machine code in the loaded bundles, with no LLVM. Null if they have none for this processor.
std::unique_ptr<HostCompiler> make_bundled_compiler();

}  // namespace raddle::runtime
