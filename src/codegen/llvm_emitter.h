#pragma once

#include <cstdint>
#include <string>

#include "ir/ir.h"

namespace raddle::codegen {

/// What the processor does in one instruction.
struct LlvmTarget {
  bool float16_conversions = false;
  bool masked_memory = false;  ///< Loads and stores of any dtype under a mask.
};

/// LLVM IR as text, already vectorised, for LLVM 15 and later.
struct LlvmModule {
  /// `void(const runtime::Binding*, const uint64_t* scalars, int64_t first_group, int64_t stop_group)`. Two
  /// modules have the same entry only if they have the same text.
  std::string entry;
  /// It may call the C library's math functions.
  std::string text;
};

/// The most that one local array may take of a thread's stack.
inline constexpr std::int64_t max_local_array_bytes = 128 << 10;

/// Takes a finalized kernel of one thread. Math opcodes that `lower_math` did not expand call the C library.
LlvmModule emit_llvm(const ir::Kernel& kernel, const LlvmTarget& target);

}  // namespace raddle::codegen
