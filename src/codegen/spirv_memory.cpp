#include "codegen/spirv_memory.h"

#include <algorithm>
#include <bit>

namespace raddle::codegen::spirv {
namespace {

using ir::Op;
using ir::Space;

constexpr int word_bytes = 4;
constexpr int largest_piece = 16;

int piece_bytes(DType dtype, int lanes) { return std::min(lanes * size_of(dtype), largest_piece); }
int log2_of(int power) { return std::countr_zero(static_cast<unsigned>(power)); }

/// The size of the pieces that an instruction moves.
int piece_bytes(const ir::Kernel& kernel, const ir::Instruction& access) {
  if (access.op == Op::atomic) return word_bytes;
  if (access.op != Op::load && access.op != Op::store) return largest_piece;
  const bool loads = access.op == Op::load;
  const ir::Type type = loads ? access.type : kernel.body[access.operands[1]].type;
  const bool goes_by_lane =
      kernel.body[access.operands[0]].type.lanes > 1 || access.operands[loads ? 1 : 2] != ir::no_value;
  return piece_bytes(type.dtype, goes_by_lane ? 1 : type.lanes);
}

}  // namespace

Memories::Memories(Module& module, Scalars& scalars, Arguments& arguments, const ir::Kernel& kernel,
                   const SpirvTarget& target)
    : module_(module),
      scalars_(scalars),
      kernel_(kernel),
      target_(target),
      shared_offsets_(ir::shared_offsets(kernel)),
      bases_(kernel.memories.size()) {
  std::set<int> shared_pieces;
  const auto declare = [&](int index) {
    const ir::Memory& memory = kernel.memories[index];
    if (bases_[index] != 0 || memory.space == Space::shared) return;
    bases_[index] = memory.space == Space::global
                        ? arguments.binding_address(memory.binding)
                        : module.local_variable(module.type(
                              OpTypeArray, {scalars.type_of(memory.dtype), module.u32(memory.elements)}));
  };
  for (const ir::Instruction& instruction : kernel.body) {
    if (instruction.memory < 0) continue;
    declare(instruction.op == Op::copy_async ? static_cast<int>(instruction.immediate) : instruction.memory);
    if (kernel.memories[instruction.memory].space == Space::shared)
      shared_pieces.insert(piece_bytes(kernel, instruction));
  }
  declare_shared(shared_pieces);
}

/// Arrays of different phases overlap, so all of shared memory is one run of bytes, with a view for each size
/// of piece. A single view is an ordinary array, which needs no extension.
void Memories::declare_shared(const std::set<int>& piece_sizes) {
  for (const int bytes : piece_sizes) {
    const bool is_too_narrow = (bytes == 1 && !target_.shared_8bit) || (bytes == 2 && !target_.shared_16bit);
    shared_views_[is_too_narrow ? word_bytes : bytes] = 0;
  }
  if (!target_.shared_views && shared_views_.size() > 1) shared_views_ = {{word_bytes, 0}};
  const bool is_plain = shared_views_.size() == 1 && shared_views_.begin()->first >= word_bytes;
  for (auto& [unit, view] : shared_views_) {
    const auto count = static_cast<Word>(shared_offsets_.back() / unit);
    if (is_plain) {
      view = module_.global_variable(StorageClassWorkgroup,
                                     module_.type(OpTypeArray, {unit_type(unit), module_.u32(count)}));
      continue;
    }
    module_.require(CapabilityWorkgroupMemoryExplicitLayoutKHR, "SPV_KHR_workgroup_memory_explicit_layout");
    if (unit == 1) module_.require(CapabilityWorkgroupMemoryExplicitLayout8BitAccessKHR);
    if (unit == 2) module_.require(CapabilityWorkgroupMemoryExplicitLayout16BitAccessKHR);
    if (unit < word_bytes) module_.require(unit == 1 ? CapabilityInt8 : CapabilityInt16);
    const Id array = module_.strided_array(unit_type(unit), count, unit);
    const Id variable = module_.global_variable(StorageClassWorkgroup, module_.block({array}, {0}));
    module_.decorate(variable, {DecorationAliased});
    view = module_.emit(OpAccessChain, module_.pointer(StorageClassWorkgroup, array),
                        {variable, module_.u32(0)});
  }
}

int Memories::shared_unit(int bytes) const { return shared_views_.contains(bytes) ? bytes : word_bytes; }

int Memories::unit_for(const Place& place, int bytes) const {
  if (memory_of(place).space == Space::shared) return shared_unit(bytes);
  return (bytes == 1 && !target_.storage_8bit) || (bytes == 2 && !target_.storage_16bit) ? word_bytes : bytes;
}

Id Memories::unit_type(int unit) { return unit < word_bytes ? module_.integer(8 * unit) : piece_type(unit); }

Id Memories::narrow_index(const Place& place) {
  return scalars_.with(OpIAdd, scalars_.cast(place.index_dtype, int32, place.index), place.offset);
}

Id Memories::global_address(const Place& place) {
  const Id wide = module_.integer(64);
  const int size = size_of(memory_of(place).dtype);
  const Id distance =
      module_.emit(OpIMul, wide, {scalars_.cast(place.index_dtype, int64, place.index), module_.u64(size)});
  const Id address = module_.emit(OpIAdd, wide, {bases_[place.memory], distance});
  return place.offset == 0 ? address
                           : module_.emit(OpIAdd, wide, {address, module_.u64(place.offset * size)});
}

Id Memories::pointer_to(const Place& place, int unit, int further) {
  const int size = size_of(memory_of(place).dtype);
  if (memory_of(place).space == Space::global) {
    if (unit < word_bytes)
      module_.require(unit == 1 ? CapabilityStorageBuffer8BitAccess : CapabilityStorageBuffer16BitAccess);
    Id address = global_address(place);
    if (unit == word_bytes && size < word_bytes && unit_for(place, size) != size) {
      address = module_.emit(OpBitwiseAnd, module_.integer(64),
                             {address, module_.u64(~std::uint64_t{word_bytes - 1})});
    }
    return module_.emit(OpConvertUToPtr, module_.pointer(StorageClassPhysicalStorageBuffer, unit_type(unit)),
                        {address});
  }
  // Whole units of the offset are added last, where the driver can fold them.
  const std::int64_t bytes = shared_offsets_[place.memory] + place.offset * size;
  Id index = narrow_index({place.memory, place.index, place.index_dtype, bytes % unit / size});
  if (unit > size) index = scalars_.with(OpShiftRightArithmetic, index, log2_of(unit / size));
  if (unit < size) index = scalars_.with(OpIMul, index, size / unit);
  index = scalars_.with(OpIAdd, index, bytes / unit + further);
  return module_.emit(OpAccessChain, module_.pointer(StorageClassWorkgroup, unit_type(unit)),
                      {shared_views_.at(unit), index});
}

Words Memories::access_operands(const Place& place, int unit, bool writes) {
  if (memory_of(place).space == Space::global) return {MemoryAccessAlignedMask, static_cast<Word>(unit)};
  if (!module_.uses_vulkan_memory_model()) return {};
  return {MemoryAccessNonPrivatePointerMask |
              (writes ? MemoryAccessMakePointerAvailableMask : MemoryAccessMakePointerVisibleMask),
          module_.u32(ScopeWorkgroup)};
}

Id Memories::shift_in_word(const Place& place) {
  const Id byte = memory_of(place).space == Space::global
                      ? scalars_.cast(uint64, uint32, global_address(place))
                      : scalars_.with(OpIMul, narrow_index(place), size_of(memory_of(place).dtype));
  return scalars_.with(OpIMul, scalars_.with(OpBitwiseAnd, byte, word_bytes - 1), 8);
}

Id Memories::load_piece(const Place& place, int bytes) {
  const int unit = unit_for(place, bytes);
  Words units;
  for (int done = 0; done < bytes; done += unit) {
    Words operands = access_operands(place, unit, false);
    operands.insert(operands.begin(), pointer_to(place, unit, done / unit));
    units.push_back(module_.emit(OpLoad, unit_type(unit), operands));
  }
  if (unit < bytes) return module_.emit(OpCompositeConstruct, piece_type(bytes), units);
  if (unit > bytes)
    return module_.emit(OpShiftRightLogical, module_.integer(), {units[0], shift_in_word(place)});
  return unit < word_bytes ? module_.emit(OpUConvert, module_.integer(), units) : units[0];
}

void Memories::store_piece(const Place& place, int bytes, Id piece) {
  const int unit = unit_for(place, bytes);
  if (unit > bytes) return merge_into_word(place, bytes, piece);
  if (unit < word_bytes) piece = module_.emit(OpUConvert, unit_type(unit), {piece});
  for (int i = 0; i < bytes / unit; ++i) {
    const Id part = unit == bytes
                        ? piece
                        : module_.emit(OpCompositeExtract, unit_type(unit), {piece, static_cast<Word>(i)});
    Words operands = access_operands(place, unit, true);
    operands.insert(operands.begin(), {pointer_to(place, unit, i), part});
    module_.effect(OpStore, operands);
  }
}

Id Memories::atomic_scope(const Place& place) {
  const Word everyone = module_.uses_vulkan_memory_model() ? ScopeQueueFamily : ScopeDevice;
  return module_.u32(memory_of(place).space == Space::shared ? ScopeWorkgroup : everyone);
}

void Memories::fold(Op combine, const Place& place, Id value) {
  const Id scope = atomic_scope(place);
  const Id pointer = pointer_to(place, word_bytes);
  module_.emit(combine == Op::add ? OpAtomicIAdd : OpAtomicUMax, module_.integer(),
               {pointer, scope, module_.u32(0), value});
}

/// Other threads may be writing the rest of the word. A clear and a set, unlike a flip, also give the right
/// result when several threads store one value to one place.
void Memories::merge_into_word(const Place& place, int bytes, Id piece) {
  const Id word = module_.integer();
  const Id scope = atomic_scope(place);
  const Id pointer = pointer_to(place, word_bytes);
  const Id shift = shift_in_word(place);
  const Id zeros = module_.emit(OpShiftLeftLogical, word,
                                {scalars_.with(OpBitwiseXor, piece, (1U << 8 * bytes) - 1), shift});
  module_.emit(OpAtomicAnd, word, {pointer, scope, module_.u32(0), module_.emit(OpNot, word, {zeros})});
  module_.emit(OpAtomicOr, word,
               {pointer, scope, module_.u32(0), module_.emit(OpShiftLeftLogical, word, {piece, shift})});
}

Id Memories::local_pointer(const Place& place) {
  const Id type = module_.pointer(StorageClassFunction, scalars_.type_of(memory_of(place).dtype));
  return module_.emit(OpAccessChain, type, {bases_[place.memory], narrow_index(place)});
}

Words Memories::load(const Place& place, int lanes) {
  const DType dtype = memory_of(place).dtype;
  const int bytes = piece_bytes(dtype, lanes);
  Words loaded;
  while (std::ssize(loaded) < lanes) {
    const Place next = place.after(std::ssize(loaded));
    if (memory_of(place).space == Space::local) {
      loaded.push_back(module_.emit(OpLoad, scalars_.type_of(dtype), {local_pointer(next)}));
      continue;
    }
    const Id piece = load_piece(next, bytes);
    Words words((bytes + word_bytes - 1) / word_bytes, piece);
    for (Word i = 0; words.size() > 1 && i < words.size(); ++i)
      words[i] = module_.emit(OpCompositeExtract, module_.integer(), {piece, i});
    for (int lane = 0; lane < bytes / size_of(dtype); ++lane)
      loaded.push_back(scalars_.unpack(dtype, words, lane));
  }
  return loaded;
}

void Memories::store(const Place& place, std::span<const Id> lanes) {
  const DType dtype = memory_of(place).dtype;
  if (memory_of(place).space == Space::local) {
    for (int i = 0; i < std::ssize(lanes); ++i)
      module_.effect(OpStore, {local_pointer(place.after(i)), lanes[i]});
    return;
  }
  const int bytes = piece_bytes(dtype, static_cast<int>(lanes.size()));
  const int step = bytes / size_of(dtype);
  for (int first = 0; first < std::ssize(lanes); first += step) {
    const Words words = scalars_.pack(dtype, lanes.subspan(first, step));
    store_piece(place.after(first), bytes,
                words.size() == 1 ? words[0] : module_.emit(OpCompositeConstruct, piece_type(bytes), words));
  }
}

}  // namespace raddle::codegen::spirv
