#include "runtime/cpu/block_program.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "ir/analysis.h"
#include "ir/passes.h"
#include "ir/rewrite.h"

namespace raddle::runtime {
namespace {

using ir::Instruction;
using ir::Op;
using ir::Type;
using Kind = BlockStep::Kind;

constexpr std::int64_t max_register_bytes = std::int64_t{1} << 30;

std::int64_t padded_bytes(Type type) {
  if (type.lanes == 1) return block_padding_bytes;
  return std::max<int>(type.lanes, block_padding_lanes) * size_of(type.dtype);
}

/// Whether the value is known before any launch.
bool is_fixed(Op op) { return op == Op::constant || op == Op::iota || op == Op::thread_id; }

BlockPlace in_registers(std::int64_t offset) { return {static_cast<std::uint32_t>(offset), 0}; }

BlockPlace advanced(BlockPlace place, std::int64_t bytes) {
  place.offset += bytes;
  return place;
}

class Decoder {
 public:
  explicit Decoder(const ir::Kernel& kernel)
      : kernel_(kernel), registers_(ir::assign_registers(kernel, [](const Instruction& value) {
          return is_fixed(value.op) ? 0 : padded_bytes(value.type);
        })) {}

  BlockProgram run() {
    for (const ir::Memory& memory : kernel_.memories) {
      const bool is_global = memory.space == ir::Space::global;
      arrays_.push_back(is_global ? memory.binding : reserve(memory.elements * size_of(memory.dtype)));
    }
    std::int64_t widest = 0;
    for (const Instruction& instruction : kernel_.body)
      widest = std::max(widest, padded_bytes(instruction.type));
    // Folding reads a padded vector from the middle of another, which may run on into what follows it.
    for (BlockPlace& scratch : scratch_) scratch = in_registers(reserve(2 * widest));

    for (const Instruction& instruction : kernel_.body) {
      const bool fixed = is_fixed(instruction.op);
      places_.push_back(fixed ? fix(instruction) : in_registers(registers_.offsets[places_.size()]));
      if (!fixed) decode(instruction, places_.back());
    }
    program_.constants.resize(program_.constants.size() + widest / sizeof(BlockLine));
    program_.register_lines = registers_.size / sizeof(BlockLine);
    return std::move(program_);
  }

 private:
  struct OpenBlock {
    const Instruction* opener;
    BlockPlace counter;
    int jump;  ///< The step that goes to the block's end.
  };

  int reserve(std::int64_t bytes) {
    if (bytes > max_register_bytes - registers_.size) {
      fail<DeviceError>("cpu: {} needs more than {} bytes for each thread.", kernel_.name,
                        max_register_bytes);
    }
    const std::int64_t offset = registers_.size;
    registers_.size += round_up(bytes, sizeof(BlockLine));
    return static_cast<int>(offset);
  }

  BlockPlace fix(const Instruction& value) {
    const auto offset = static_cast<std::uint32_t>(program_.constants.size() * sizeof(BlockLine));
    const auto [known, is_new] = fixed_.try_emplace(
        {value.op, value.type.dtype, value.type.lanes, value.immediate}, BlockPlace{offset, 1});
    if (!is_new) return known->second;
    program_.constants.resize((offset + padded_bytes(value.type)) / sizeof(BlockLine));
    auto* bytes = reinterpret_cast<std::byte*>(program_.constants.data()) + offset;
    const int size = size_of(value.type.dtype);
    for (std::uint64_t lane = 0; lane < value.type.lanes; ++lane) {
      std::memcpy(bytes + lane * size, value.op == Op::iota ? &lane : &value.immediate, size);
    }
    return known->second;
  }

  BlockPlace place(const Instruction& instruction, int slot) const {
    return instruction.operands[slot] == ir::no_value ? BlockPlace{} : places_[instruction.operands[slot]];
  }
  Type type_of(const Instruction& instruction, int slot) const {
    return kernel_.body[instruction.operands[slot]].type;
  }

  int add(const BlockStep& step) {
    program_.steps.push_back(step);
    return static_cast<int>(program_.steps.size()) - 1;
  }

  /// `dtype` is the last operand's, and `type` the result's.
  void add_loop(Op op, DType dtype, Type type, BlockPlace result, std::array<BlockPlace, 3> operands) {
    BlockLoop* loop = op == Op::cast ? find_cast_loop(dtype, type.dtype) : find_block_loop(op, dtype);
    add({.kind = loop != nullptr ? Kind::loop : Kind::evaluate,
         .op = op,
         .operand_dtype = dtype,
         .result_dtype = type.dtype,
         .lanes = type.lanes,
         .result = result,
         .operands = operands,
         .loop = loop});
  }

  void add_copy(Type type, BlockPlace result, BlockPlace source) {
    add({.kind = Kind::copy,
         .element_size = byte_size(type),
         .lanes = type.lanes,
         .result = result,
         .operands = {source}});
  }

  static std::uint8_t byte_size(Type type) { return static_cast<std::uint8_t>(size_of(type.dtype)); }

  /// Adds a step that reads from outside, where a bool is any byte.
  void add_read(BlockStep step, Type type, BlockPlace result) {
    step.result = type.dtype == bool_ ? scratch_[0] : result;
    add(step);
    if (type.dtype == bool_) add_loop(Op::cast, uint8, type, result, {scratch_[0]});
  }

  void decode(const Instruction& instruction, BlockPlace result) {
    const Op op = instruction.op;
    const Type type = instruction.type;
    const std::array operands = {place(instruction, 0), place(instruction, 1), place(instruction, 2)};
    if (ir::opens_block(op) || ir::closes_block(op)) return decode_control(instruction, result);
    const ir::Form form = ir::info(op).form;
    if ((form != ir::Form::special && form != ir::Form::effect) || op == Op::splat || op == Op::select) {
      const DType dtype = type_of(instruction, ir::info(op).operands - 1).dtype;
      return add_loop(op, dtype, type, result, operands);
    }
    switch (op) {
      case Op::argument:
        return add_read({.kind = Kind::argument, .target = static_cast<int>(instruction.immediate)}, type,
                        result);
      case Op::group_id: return add_read({.kind = Kind::group_id}, type, result);
      case Op::cast: return add_loop(op, type_of(instruction, 0).dtype, type, result, operands);
      case Op::extract:
        return add_copy(type, result,
                        advanced(operands[0], static_cast<int>(instruction.immediate) * byte_size(type)));
      case Op::reduce_lanes: return decode_fold(instruction, result);
      case Op::shift_lanes: return decode_shift(instruction, result);
      case Op::bitcast:
      case Op::variable:
      case Op::get: return add_copy(type, result, operands[0]);
      case Op::set: return add_copy(type_of(instruction, 0), operands[0], operands[1]);
      case Op::load: return add_read(access(instruction, type), type, result);
      case Op::store: add(access(instruction, type_of(instruction, 1))); return;
      case Op::barrier: return;
      default: fail<DeviceError>("cpu: {}: {} needs a GPU.", kernel_.name, ir::info(op).name);
    }
  }

  /// Combines the two halves of a vector until one lane is left.
  void decode_fold(const Instruction& instruction, BlockPlace result) {
    const Type type = instruction.type;
    const auto combine = static_cast<Op>(instruction.immediate);
    BlockPlace source = place(instruction, 0);
    for (int half = type_of(instruction, 0).lanes / 2; half >= 1; half /= 2) {
      add_loop(combine, type.dtype, {type.dtype, static_cast<std::uint16_t>(half)}, scratch_[0],
               {source, advanced(source, half * size_of(type.dtype))});
      source = scratch_[0];
      std::swap(scratch_[0], scratch_[1]);
    }
    add_copy(type, result, source);
  }

  void decode_shift(const Instruction& instruction, BlockPlace result) {
    const DType dtype = instruction.type.dtype;
    const auto gap = static_cast<std::uint16_t>(instruction.immediate);
    const auto rest = static_cast<std::uint16_t>(instruction.type.lanes - gap);
    add_copy({dtype, gap}, result, advanced(place(instruction, 1), rest * size_of(dtype)));
    add_copy({dtype, rest}, advanced(result, gap * size_of(dtype)), place(instruction, 0));
  }

  BlockStep access(const Instruction& instruction, Type value) const {
    const int count_slot = ir::info(instruction.op).operands;
    const bool has_count = instruction.operands[count_slot] != ir::no_value;
    return {.kind = instruction.op == Op::load ? Kind::load : Kind::store,
            .element_size = byte_size(value),
            .index_size = byte_size(type_of(instruction, 0)),
            .count_size = has_count ? byte_size(type_of(instruction, count_slot)) : std::uint8_t{0},
            .is_indexed = type_of(instruction, 0).lanes > 1,
            .is_local = kernel_.memories[instruction.memory].space != ir::Space::global,
            .lanes = value.lanes,
            .target = arrays_[instruction.memory],
            .operands = {place(instruction, 0), place(instruction, count_slot), place(instruction, 1)}};
  }

  void decode_control(const Instruction& instruction, BlockPlace counter) {
    if (instruction.op == Op::begin_for) {
      add_copy(instruction.type, counter, place(instruction, 0));
      add_loop(Op::less, instruction.type.dtype, {bool_}, scratch_[0], {counter, place(instruction, 1)});
    }
    if (instruction.op == Op::begin_for || instruction.op == Op::begin_if) {
      const BlockPlace condition = instruction.op == Op::begin_if ? place(instruction, 0) : scratch_[0];
      return open_.push_back(
          {&instruction, counter, add({.kind = Kind::jump_unless, .operands = {condition}})});
    }
    const OpenBlock block = open_.back();
    open_.pop_back();
    if (instruction.op == Op::end_for) {
      const Type type = block.opener->type;
      add_loop(Op::add, type.dtype, type, scratch_[0], {block.counter, place(*block.opener, 2)});
      add_copy(type, block.counter, scratch_[0]);
      add({.kind = Kind::jump, .target = block.jump - 1});
    }
    if (instruction.op == Op::begin_else) open_.push_back({&instruction, {}, add({.kind = Kind::jump})});
    program_.steps[block.jump].target = static_cast<int>(program_.steps.size());
  }

  const ir::Kernel& kernel_;
  ir::RegisterFile registers_;  ///< In bytes.
  BlockProgram program_;
  std::vector<int> arrays_;
  std::vector<BlockPlace> places_;
  std::array<BlockPlace, 2> scratch_ = {};
  std::map<std::tuple<Op, DType, int, std::uint64_t>, BlockPlace> fixed_;
  std::vector<OpenBlock> open_;
};

}  // namespace

BlockProgram decode_block_program(const ir::Kernel& kernel) {
  const bool has_float16_loops = find_cast_loop(float16, float32) != nullptr;
  const ir::Kernel lowered = ir::lower_narrow_floats(ir::lower_math(kernel), has_float16_loops);
  return Decoder(lowered).run();
}

}  // namespace raddle::runtime
