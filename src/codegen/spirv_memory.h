#pragma once

#include <map>

#include "codegen/spirv_arguments.h"
#include "codegen/spirv_scalars.h"

namespace raddle::codegen::spirv {

/// An element of one of a kernel's memories, at `index + offset`. The offset is kept apart so that it can end
/// up in the machine's instruction.
struct Place {
  int memory = 0;
  Id index = 0;
  DType index_dtype = int32;
  std::int64_t offset = 0;

  Place after(std::int64_t elements) const { return {memory, index, index_dtype, offset + elements}; }
};

/// Loads and stores. Global and shared memory move in pieces of 1 to 16 bytes, whatever their dtype. Where a
/// device has no access as narrow as a piece, it is cut out of its word, or merged in with atomics.
class Memories {
 public:
  Memories(Module& module, Scalars& scalars, Arguments& arguments, const ir::Kernel& kernel,
           const SpirvTarget& target);

  /// Consecutive lanes, aligned as the IR says.
  Words load(const Place& place, int lanes);
  void store(const Place& place, std::span<const Id> lanes);
  /// An atomic update of a uint32.
  void fold(ir::Op combine, const Place& place, Id value);

  /// A piece as one integer, or as a vector of words.
  Id piece_type(int bytes) { return module_.vector(module_.integer(), (bytes + 3) / 4); }
  Id load_piece(const Place& place, int bytes);
  void store_piece(const Place& place, int bytes, Id piece);

  /// The bytes in one element of the shared array through which pieces of this size are reached.
  int shared_unit(int bytes) const;
  /// The pointer to the `unit` bytes that hold `place`, or in shared memory to a `further` unit.
  Id pointer_to(const Place& place, int unit, int further = 0);
  /// The operands that go last in an instruction that reads or writes such a pointer.
  Words access_operands(const Place& place, int unit, bool writes);

 private:
  const ir::Memory& memory_of(const Place& place) const { return kernel_.memories[place.memory]; }
  void declare_shared(const std::set<int>& piece_sizes);
  int unit_for(const Place& place, int bytes) const;
  Id unit_type(int unit);
  Id narrow_index(const Place& place);
  Id global_address(const Place& place);
  /// How far up in its word a narrow piece lies, in bits.
  Id shift_in_word(const Place& place);
  Id local_pointer(const Place& place);
  Id atomic_scope(const Place& place);
  void merge_into_word(const Place& place, int bytes, Id piece);

  Module& module_;
  Scalars& scalars_;
  const ir::Kernel& kernel_;
  const SpirvTarget& target_;
  std::vector<std::int64_t> shared_offsets_;
  Words bases_;                     ///< For each memory: a global one's address, or a local one's variable.
  std::map<int, Id> shared_views_;  ///< By the bytes in an element.
};

}  // namespace raddle::codegen::spirv
