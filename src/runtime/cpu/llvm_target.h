#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "codegen/llvm_emitter.h"
#include "runtime/backend.h"

namespace raddle::runtime {

/// This processor as generated code sees it, with the instruction set in use. It needs no LLVM.
struct HostTarget {
  HostTarget();

  codegen::LlvmModule emit(const ir::Kernel& kernel) const;

  std::string name;  ///< The same on processors that have the same instructions.
  int vector_lanes;
  codegen::LlvmTarget traits;
};

/// All that generated code may call. The host may have loaded Raddle with local symbols, so they are given by
/// address.
std::vector<std::pair<const char*, std::uint64_t>> library_functions();

/// The machine code of an `LlvmModule`, which stays where it is.
std::unique_ptr<HostExecutable> executable_at(std::uint64_t address);

}  // namespace raddle::runtime
