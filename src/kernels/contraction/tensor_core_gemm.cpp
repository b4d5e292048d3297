#include <algorithm>

#include "kernels/contraction/contraction_kernels.h"
#include "kernels/epilogue.h"
#include "lang/staged_tile.h"

namespace raddle::kernels {
namespace {

using ir::Role;
using ir::tile_size;
using lang::StagedTile;

/// An operand's blocks on their way through shared memory, kept in the orientation that they have in global
/// memory.
class StagedOperand {
 public:
  StagedOperand(const OperandCode& operand, Value origin, Value first, Value k, int extent,
                const GemmTiling& tiling)
      : operand_(operand),
        origin_(origin + first * operand.outer_stride),
        outer_left_(operand.outer_extent - first),
        k_(k),
        tile_(operand.array, operand.along_k ? extent : tiling.depth, operand.along_k ? tiling.depth : extent,
              tiling.stages) {}

  void fill(lang::Term stage, Value first_k) const {
    const bool along_k = operand_.along_k;
    const Value origin = origin_ + first_k * operand_.k_stride;
    const Value k_left = k_ - first_k;
    const auto locate = [&](Value narrow_line) {
      const Value line = cast(narrow_line, k_.dtype());
      return StagedTile::Line{origin + line * (along_k ? operand_.outer_stride : operand_.k_stride),
                              line < (along_k ? outer_left_ : k_left)};
    };
    const Value step = along_k ? operand_.k_stride : operand_.outer_stride;
    tile_.fill(stage, locate, along_k ? k_left : outer_left_, operand_.aligned ? Value() : step);
  }

  Value fragment(const lang::Fragments& fragments, Role role, Value stage, Value outer, int depth) const {
    const bool transposed = operand_.along_k == (role == Role::right);
    return operand_.along_k ? tile_.fragment(fragments, role, stage, outer, depth, transposed)
                            : tile_.fragment(fragments, role, stage, depth, outer, transposed);
  }

 private:
  OperandCode operand_;
  Value origin_;
  Value outer_left_;
  Value k_;
  StagedTile tile_;
};

}  // namespace

std::int64_t tensor_core_gemm_shared_bytes(const GemmTiling& tiling) {
  const auto staged = [&](int extent) {
    return std::max(StagedTile::bytes(extent, tiling.depth, tiling.stages),
                    StagedTile::bytes(tiling.depth, extent, tiling.stages));
  };
  return std::max(staged(tiling.rows) + staged(tiling.columns),
                  SharedResult::bytes(float32, tiling.rows, tiling.columns));
}

ir::Kernel trace_tensor_core_gemm(const Problem& problem, const GemmTiling& tiling, int subgroup_size) {
  Builder builder("tensor_core_gemm", tiling.row_parts * tiling.column_parts * subgroup_size);
  FusedCode code(builder, problem);
  const ContractionCode in(code);
  const lang::Fragments fragments(builder, subgroup_size);
  const ContractionCode::Tile tile = in.locate_tile(tiling.rows, tiling.columns);
  const StagedOperand a(in.a, in.batch_offset(in.a, tile.batch), tile.row, in.k, tiling.rows, tiling);
  const StagedOperand b(in.b, in.batch_offset(in.b, tile.batch), tile.column, in.k, tiling.columns, tiling);

  const int row_tiles = tiling.rows / tiling.row_parts / tile_size;
  const int column_tiles = tiling.columns / tiling.column_parts / tile_size;
  const Value subgroup = builder.thread_id() / subgroup_size;
  const auto row_of = [&](int i) {
    return subgroup / tiling.column_parts * (row_tiles * tile_size) + i * tile_size;
  };
  const auto column_of = [&](int j) {
    return subgroup % tiling.column_parts * (column_tiles * tile_size) + j * tile_size;
  };
  std::vector<Variable> sums(row_tiles * column_tiles);
  for (Variable& sum : sums) sum = Variable(fragments.filled(0));

  const auto fill = [&](lang::Term stage, Value k) {
    a.fill(stage, k);
    b.fill(stage, k);
    lang::copy_commit(builder);
  };
  const int ahead = tiling.stages - 1;
  for (int stage = 0; stage < ahead; ++stage) fill(stage, code.index(stage * tiling.depth));
  const Variable next_stage(builder.constant(0, int32));
  builder.loop(0, in.k, tiling.depth, [&](Value k) {
    const Value stage = next_stage.get();
    next_stage.set(select(stage == ahead, 0, stage + 1));
    lang::copy_wait(builder, ahead - 1);
    lang::barrier(builder);
    // The barrier also means that everyone has finished with the stage before this one.
    fill(select(stage == 0, ahead, stage - 1), k + ahead * tiling.depth);
    for (int depth = 0; depth < tiling.depth; depth += tile_size) {
      std::vector<Value> right(column_tiles);
      for (int j = 0; j < column_tiles; ++j)
        right[j] = b.fragment(fragments, Role::right, stage, column_of(j), depth);
      for (int i = 0; i < row_tiles; ++i) {
        const Value left = a.fragment(fragments, Role::left, stage, row_of(i), depth);
        for (int j = 0; j < column_tiles; ++j) {
          const Variable& sum = sums[i * column_tiles + j];
          sum.set(fragments.multiply_add(left, right[j], sum.get()));
        }
      }
    }
  });
  lang::copy_wait(builder, 0);
  lang::barrier(builder);

  const SharedResult result(builder, float32, tiling.rows, tiling.columns);
  for (int at = 0; at < std::ssize(sums); ++at) {
    fragments.store(result.array(),
                    row_of(at / column_tiles) * result.stride() + column_of(at % column_tiles),
                    result.stride(), sums[at].get());
  }
  result.for_each_run(in.a.outer_extent - tile.row, in.b.outer_extent - tile.column, problem.lanes,
                      [&](Value row, Value column, Value values) {
                        finish_run(code, tile.batch, tile.row + row, tile.column + column, values);
                      });
  return builder.take();
}

}  // namespace raddle::kernels
