#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "ir/ir.h"
#include "runtime/cpu/block_loops.h"

namespace raddle::runtime {

/// The unit of a register file.
struct alignas(block_padding_bytes) BlockLine {
  std::array<std::byte, block_padding_bytes> bytes;
};

/// Where a value is: a byte offset into the thread's registers, or into the program's constants.
struct BlockPlace {
  std::uint32_t offset : 31;
  std::uint32_t is_constant : 1;
};

struct BlockStep {
  enum class Kind : std::uint8_t {
    loop,      ///< Calls `loop`.
    evaluate,  ///< Works out `op` lane by lane, where the build has no loop for it.
    copy,      ///< `lanes` elements of the first operand.
    argument,
    group_id,
    load,   ///< index, count.
    store,  ///< index, count, value.
    jump,
    jump_unless,  ///< A bool.
  };

  Kind kind = Kind::loop;
  std::uint8_t element_size = 0;
  std::uint8_t index_size = 0;
  std::uint8_t count_size = 0;  ///< 0 if an access has no count.
  bool is_indexed = false;      ///< Whether an access has an index for each lane.
  bool is_local = false;
  ir::Op op = ir::Op::cast;
  DType operand_dtype = float32;
  DType result_dtype = float32;
  int lanes = 1;
  /// The step to jump to, the scalar's slot, the binding, or the offset of a local array among the registers.
  int target = 0;
  BlockPlace result = {};
  std::array<BlockPlace, 3> operands = {};
  BlockLoop* loop = nullptr;
};

/// A kernel with every choice that depends on opcodes and dtypes already made.
struct BlockProgram {
  std::vector<BlockStep> steps;
  std::vector<BlockLine> constants;
  std::size_t register_lines = 0;
};

/// Takes a finalized kernel of one thread.
BlockProgram decode_block_program(const ir::Kernel& kernel);

}  // namespace raddle::runtime
