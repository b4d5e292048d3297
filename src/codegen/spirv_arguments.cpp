#include "codegen/spirv_arguments.h"

#include <algorithm>
#include <cstddef>

namespace raddle::codegen::spirv {
namespace {

using Header = ArgumentLayout::Header;
using Slot = ArgumentLayout::Slot;

/// The push constants' members: the header's, and then a slot each.
enum Member : std::uint8_t { first_group_member, zero_member, overflow_member, first_slot_member };

}  // namespace

Arguments::Arguments(Module& module, const ir::Kernel& kernel, int push_constant_bytes) : module_(module) {
  for (const ir::Instruction& instruction : kernel.body) {
    const auto immediate = static_cast<int>(instruction.immediate);
    if (instruction.op == ir::Op::argument)
      note({.index = immediate, .bytes = std::max(size_of(instruction.type.dtype), 4)});
    const int memory = instruction.op == ir::Op::copy_async ? immediate : instruction.memory;
    if (memory < 0 || kernel.memories[memory].space != ir::Space::global) continue;
    note({.is_binding = true,
          .is_written = instruction.op == ir::Op::store || instruction.op == ir::Op::atomic,
          .index = kernel.memories[memory].binding,
          .bytes = 8});
  }
  // Wide slots go first, which leaves no gaps.
  std::stable_partition(layout_.slots.begin(), layout_.slots.end(),
                        [](const Slot& slot) { return slot.bytes == 8; });

  Words members = {module.integer(), module.integer(), module.integer(64)};
  Words offsets = {offsetof(Header, first_group), offsetof(Header, zero), offsetof(Header, overflow)};
  layout_.total_bytes = sizeof(Header);
  for (Slot& slot : layout_.slots) {
    slot.offset = layout_.total_bytes;
    layout_.total_bytes += slot.bytes;
    if (layout_.total_bytes > push_constant_bytes / 8 * 8) continue;
    members.push_back(module.integer(8 * slot.bytes));
    offsets.push_back(slot.offset);
  }
  layout_.pushed_bytes = std::min(layout_.total_bytes, push_constant_bytes / 8 * 8);
  pushed_ = module.global_variable(StorageClassPushConstant, module.block(members, offsets));
}

void Arguments::note(Slot use) {
  const int position = find(use.is_binding, use.index);
  if (position == std::ssize(layout_.slots)) return layout_.slots.push_back(use);
  Slot& slot = layout_.slots[position];
  slot.is_written |= use.is_written;
  slot.bytes = std::max(slot.bytes, use.bytes);
}

int Arguments::find(bool is_binding, int index) const {
  const auto matches = [&](const Slot& slot) { return slot.is_binding == is_binding && slot.index == index; };
  return static_cast<int>(std::find_if(layout_.slots.begin(), layout_.slots.end(), matches) -
                          layout_.slots.begin());
}

Id Arguments::read_pushed(Word member, int bytes) {
  const Id type = module_.integer(8 * bytes);
  const Id place = module_.emit(OpAccessChain, module_.pointer(StorageClassPushConstant, type),
                                {pushed_, module_.u32(member)});
  return module_.emit(OpLoad, type, {place});
}

Id Arguments::read(int position) {
  const Slot& slot = layout_.slots[position];
  if (slot.offset < layout_.pushed_bytes) return read_pushed(first_slot_member + position, slot.bytes);
  const Id type = module_.integer(8 * slot.bytes);
  const Id address =
      module_.emit(OpIAdd, module_.integer(64),
                   {read_pushed(overflow_member, 8), module_.u64(slot.offset - layout_.pushed_bytes)});
  const Id place =
      module_.emit(OpConvertUToPtr, module_.pointer(StorageClassPhysicalStorageBuffer, type), {address});
  return module_.emit(OpLoad, type, {place, MemoryAccessAlignedMask, static_cast<Word>(slot.bytes)});
}

Id Arguments::first_group() { return read_pushed(first_group_member, 4); }
Id Arguments::opaque_zero() { return read_pushed(zero_member, 4); }

Id Arguments::scalar(int index, bool is_wide) {
  const int position = find(false, index);
  const Id value = read(position);
  return is_wide || layout_.slots[position].bytes == 4 ? value
                                                       : module_.emit(OpUConvert, module_.integer(), {value});
}

}  // namespace raddle::codegen::spirv
