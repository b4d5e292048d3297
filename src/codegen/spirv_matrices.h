#pragma once

#include "codegen/spirv_memory.h"

namespace raddle::codegen::spirv {

/// The elements from one line of a tile to the next: a number, or else an int32 value.
struct Stride {
  std::int64_t elements = 0;
  Id varying = 0;
};

/// The IR's tiles as grids of cooperative matrices, "blocks", listed row by row. A fragment's lanes are the
/// components of its first block, then those of the next.
class Matrices {
 public:
  Matrices(Module& module, Scalars& scalars, Memories& memories, const SpirvTarget& target)
      : module_(module), scalars_(scalars), memories_(memories), target_(target) {}

  /// Whether the matrix instructions take fragments of this type.
  static bool has_blocks(ir::Type type);
  Id block_type(ir::Type type);
  Words blocks_from(ir::Type type, const Words& lanes);
  Words lanes_from(ir::Type type, const Words& blocks);

  Words load(ir::Type type, const Place& place, Stride stride, bool transposed);
  void store(ir::Type type, const Place& place, Stride stride, const Words& blocks);
  Words multiply(const Words& left, const Words& right, Words sums, ir::Type sum_type);

  // These take an accumulator's lanes, and need the target's layout.
  /// Gives blocks.
  Words as_left(ir::Type left, const Words& lanes);
  Words reduce_rows(ir::Op combine, DType dtype, const Words& lanes);
  /// The rows or the columns of the lanes of the thread `thread`.
  Words coordinates(Id thread, bool rows);

 private:
  struct Grid {
    int block_rows;
    int block_columns;

    int columns() const { return ir::tile_size / block_columns; }
    int count() const { return ir::tile_size / block_rows * columns(); }
  };

  Grid grid_of(ir::Role role) const;
  const FragmentLayout& layout() const;
  Id component_type(DType dtype);
  Words assemble(ir::Type type, const Words& components);
  /// For an instruction that loads a block, or that stores `stored` if it is not 0.
  Words transfer_operands(ir::Type type, int block, const Place& place, Stride stride, bool transposed,
                          Id stored);

  Module& module_;
  Scalars& scalars_;
  Memories& memories_;
  const SpirvTarget& target_;
};

}  // namespace raddle::codegen::spirv
