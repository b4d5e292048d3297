#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "codegen/wgsl_emitter.h"

namespace raddle::codegen {

/// One WGSL array that holds global or shared memories of any dtypes. WGSL cannot view memory as a second
/// type, so the array is made of words, in the widest vectors that all of its accesses allow.
struct Arena {
  enum class Kind : std::uint8_t {
    words,
    atomic_words,  ///< It takes atomics, or a store covers part of a word whose rest is another thread's.
    halves,        ///< Lone float16 elements.
  };

  std::string name;
  Kind kind = Kind::words;
  int width = 1;  ///< Words in each of the array's elements.
  int windows = 1;

  /// An expression for the array's element `index`, and a statement that stores one.
  std::string get(const std::string& index) const;
  std::string put(const std::string& index, const std::string& value) const;
  /// A statement that stores `bits` under `mask` in one atomic word.
  std::string patch(const std::string& index, const std::string& mask, const std::string& bits) const;
  /// A statement that combines `value` into one atomic word.
  std::string fold(ir::Op combine, const std::string& index, const std::string& value) const;
};

struct Arenas {
  std::vector<Arena> arenas;
  std::vector<int> arena_of;                 ///< For each memory; -1 if it is local or unused.
  std::vector<std::int64_t> shared_offsets;  ///< For each shared memory, in bytes within its arena.
  std::string declarations;
};

/// The bytes that a load or a store moves at once.
int piece_bytes(const ir::Kernel& kernel, const ir::Instruction& access);

Arenas plan_arenas(const ir::Kernel& kernel, const WgslTarget& target, const WgslLayout& layout);

}  // namespace raddle::codegen
