#include "runtime/outside/outside_kernel.h"

#include <algorithm>

#include "core/fail.h"
#include "ir/rewrite.h"

namespace raddle::runtime::outside {
namespace {

using enum ir::Op;

/// By their published numbers.
constexpr std::array opcodes = {
    constant,   argument, group_id,   thread_id, iota,    splat,       extract,    reduce_lanes, shift_lanes,
    cast,       bitcast,  select,     negate,    abs,     add,         subtract,   multiply,     divide,
    modulo,     minimum,  maximum,    fma,       sqrt,    floor,       ceil,       trunc,        round,
    reciprocal, exp,      exp2,       expm1,     log,     log1p,       sin,        cos,          tanh,
    erf,        pow,      bit_not,    bit_and,   bit_or,  bit_xor,     shift_left, shift_right,  equal,
    not_equal,  less,     less_equal, load,      store,   variable,    get,        set,          begin_for,
    end_for,    begin_if, begin_else, end_if,    barrier, shuffle_xor, atomic};
static_assert(opcodes.size() == RADDLE_IR_ATOMIC + 1);

raddle_opcode published(ir::Op op) {
  const auto* found = std::find(opcodes.begin(), opcodes.end(), op);
  if (found == opcodes.end()) fail<DeviceError>("an outside runtime has no {}.", ir::info(op).name);
  return static_cast<raddle_opcode>(found - opcodes.begin());
}

std::uint64_t immediate_of(const ir::Instruction& at) {
  if (at.op == reduce_lanes || at.op == atomic) return published(static_cast<ir::Op>(at.immediate));
  return at.op == load || at.op == store ? 0 : at.immediate;
}

}  // namespace

PublishedKernel::PublishedKernel(const ir::Kernel& kernel) : name_(kernel.name) {
  const ir::Kernel lowered = ir::lower_narrow_floats(kernel, false);
  const std::vector<std::int64_t> offsets = ir::shared_offsets(lowered);
  for (const ir::Memory& memory : lowered.memories) {
    memories_.push_back({static_cast<std::int32_t>(memory.space), static_cast<raddle_dtype>(memory.dtype),
                         memory.binding, memory.elements, offsets[memories_.size()]});
  }
  for (const ir::Instruction& at : lowered.body) {
    instructions_.push_back({published(at.op),
                             static_cast<raddle_dtype>(at.type.dtype),
                             at.type.lanes,
                             {at.operands[0], at.operands[1], at.operands[2]},
                             at.memory,
                             immediate_of(at)});
  }
  kernel_ = {.name = name_.c_str(),
             .threads = lowered.threads,
             .binding_count = lowered.binding_count,
             .scalar_count = lowered.scalar_count,
             .memory_count = static_cast<std::int32_t>(memories_.size()),
             .instruction_count = static_cast<std::int32_t>(instructions_.size()),
             .shared_bytes = offsets.back(),
             .memories = memories_.data(),
             .instructions = instructions_.data()};
}

std::string PublishedKernel::fingerprint() const {
  std::vector<std::int64_t> words = {kernel_.threads, kernel_.binding_count, kernel_.scalar_count,
                                     kernel_.memory_count};
  for (const raddle_memory& at : memories_)
    words.insert(words.end(), {at.space, at.dtype, at.binding, at.elements, at.offset});
  for (const raddle_instruction& at : instructions_) {
    words.insert(words.end(), {at.opcode, at.dtype, at.lanes, at.operands[0], at.operands[1], at.operands[2],
                               at.memory, static_cast<std::int64_t>(at.immediate)});
  }
  return (name_ + '\n').append(reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]);
}

}  // namespace raddle::runtime::outside
