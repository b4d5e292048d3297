#include <algorithm>

#include "kernels/contraction/gemm_kernels.h"
#include "kernels/contraction/staged_operand.h"

namespace raddle::kernels {
namespace {

using ir::Role;
using ir::tile_size;
using lang::StagedTile;

/// The fragments for each 16 steps of k, a "slice", are loaded while the slice before is multiplied. The
/// barriers between two blocks then fall among products that need nothing from them.
class TensorCoreTracer {
 public:
  TensorCoreTracer(const GemmCode& in, const GemmTile& tile, DType dtype, const GemmTiling& tiling,
                   int subgroup_size)
      : tiling_(tiling),
        row_tiles_(tiling.rows / tiling.row_parts / tile_size),
        column_tiles_(tiling.columns / tiling.column_parts / tile_size),
        builder_(in.code.builder()),
        code_(in.code),
        in_(in),
        fragments_(builder_, subgroup_size),
        tile_(tile),
        a_(in.left(tile), dtype, tile.row, tile.row_stop, tile.k, tiling.rows, tiling),
        b_(in.right(tile), dtype, tile.column, tile.column_stop, tile.k, tiling.columns, tiling),
        subgroup_(builder_.thread_id() / subgroup_size) {}

  void trace() {
    for (int at = 0; at < row_tiles_ * column_tiles_; ++at) sums_.emplace_back(fragments_.filled(0));
    copies() ? start_copies() : start_prefetches();
    lang::barrier(builder_);
    const Variable current_stage(builder_.constant(0, int32));
    std::vector<Variable> first_slice;
    for (const Value fragment : load_slice(current_stage.get(), 0)) first_slice.emplace_back(fragment);

    // Registers cannot be indexed, so each set has its own copy of the body. Blocks past the end are zeros.
    const int sets = std::max(tiling_.prefetches, 1);
    builder_.loop(0, tile_.k, sets * tiling_.depth, [&](Value k) {
      Slice slice;
      for (const Variable& fragment : first_slice) slice.push_back(fragment.get());
      for (int block = 0; block < sets; ++block)
        slice =
            multiply_block(std::move(slice), k + block * tiling_.depth, current_stage, (block + 1) % sets);
      for (std::size_t at = 0; at < slice.size(); ++at) first_slice[at].set(slice[at]);
    });
    if (copies()) lang::copy_wait(builder_, 0);
    write_result();
  }

 private:
  /// The left fragments, then the right ones.
  using Slice = std::vector<Value>;

  bool copies() const { return tiling_.prefetches == 0; }

  /// Takes the first slice of the block at `k`, and returns that of the next, which may be waiting in
  /// `next_set`.
  Slice multiply_block(Slice slice, Value k, const Variable& current_stage, int next_set) {
    const Value stage = tiling_.stages == 1 ? builder_.constant(0, int32) : current_stage.get();
    const Value next_stage = select(stage == tiling_.stages - 1, 0, stage + 1);
    current_stage.set(next_stage);
    for (int depth = tile_size; depth < tiling_.depth; depth += tile_size) {
      Slice next = load_slice(stage, depth);
      multiply(slice, 0, row_tiles_);
      slice = std::move(next);
    }
    if (!copies()) put(next_set, next_stage, k + tiling_.depth);
    multiply(slice, 0, row_tiles_ / 2);
    if (copies()) lang::copy_wait(builder_, tiling_.stages - 2);
    lang::barrier(builder_);
    // Before the barrier, a compiler would hoist these loads above the stores that free their registers,
    // and then wait for them to move them there.
    if (!copies()) prefetch(next_set, k + (1 + tiling_.prefetches) * tiling_.depth);
    Slice next = load_slice(next_stage, 0);
    if (copies()) copy(stage, k + tiling_.stages * tiling_.depth);
    multiply(slice, row_tiles_ / 2, row_tiles_);
    return next;
  }

  /// The subgroups' row tiles alternate, so that each one's `i`th together make a band of the result.
  Value row_in_band() const { return subgroup_ / tiling_.column_parts * tile_size; }
  int band_rows() const { return tiling_.row_parts * tile_size; }
  Value column_of(int j) const {
    return subgroup_ % tiling_.column_parts * (column_tiles_ * tile_size) + j * tile_size;
  }

  void copy(lang::Term stage, Value k) {
    a_.copy(stage, k);
    b_.copy(stage, k);
    lang::copy_commit(builder_);
  }

  void start_copies() {
    for (int stage = 0; stage < tiling_.stages; ++stage) copy(stage, code_.index(stage * tiling_.depth));
    lang::copy_wait(builder_, tiling_.stages - 1);
  }

  void start_prefetches() {
    for (int set = 0; set < tiling_.prefetches; ++set) prefetch(set, code_.index(set * tiling_.depth));
    put(0, builder_.constant(0, int32), code_.index(0));
    prefetch(0, code_.index(tiling_.prefetches * tiling_.depth));
  }

  void prefetch(int set, Value k) {
    a_.prefetch(set, k);
    b_.prefetch(set, k);
  }

  /// Stores the block at `k`, which has been prefetched into `set`.
  void put(int set, Value stage, Value k) {
    if (tiling_.stages == 1) lang::barrier(builder_);
    a_.put(set, stage, k);
    b_.put(set, stage, k);
  }

  Slice load_slice(Value stage, int depth) const {
    Slice slice;
    for (int i = 0; i < row_tiles_; ++i)
      slice.push_back(a_.fragment(fragments_, Role::left, stage, row_in_band() + i * band_rows(), depth));
    for (int j = 0; j < column_tiles_; ++j)
      slice.push_back(b_.fragment(fragments_, Role::right, stage, column_of(j), depth));
    return slice;
  }

  void multiply(const Slice& slice, int first_row_tile, int stop_row_tile) const {
    for (int i = first_row_tile; i < stop_row_tile; ++i) {
      for (int j = 0; j < column_tiles_; ++j) {
        const Variable& sum = sums_[i * column_tiles_ + j];
        sum.set(fragments_.multiply_add(slice[i], slice[row_tiles_ + j], sum.get()));
      }
    }
  }

  void write_result() {
    write_in_bands(in_, tile_, float32, tiling_, band_rows(), [&](int band, const SharedResult& result) {
      for (int j = 0; j < column_tiles_; ++j) {
        fragments_.store(result.array(), row_in_band() * result.stride() + column_of(j), result.stride(),
                         sums_[band * column_tiles_ + j].get());
      }
    });
  }

  GemmTiling tiling_;
  int row_tiles_;  ///< Of one subgroup.
  int column_tiles_;
  Builder& builder_;
  const FusedCode& code_;
  const GemmCode& in_;
  lang::Fragments fragments_;
  GemmTile tile_;
  StagedOperand a_;
  StagedOperand b_;
  Value subgroup_;
  std::vector<Variable> sums_;
};

}  // namespace

std::int64_t tensor_core_gemm_shared_bytes(const GemmTiling& tiling) {
  const auto staged = [&](int extent) {
    return std::max(StagedTile::bytes(extent, tiling.depth, tiling.stages),
                    StagedTile::bytes(tiling.depth, extent, tiling.stages));
  };
  return std::max(staged(tiling.rows) + staged(tiling.columns),
                  SharedResult::bytes(float32, tiling.row_parts * tile_size, tiling.columns));
}

ir::Kernel trace_tensor_core_gemm(const Problem& problem, const Gemm& gemm, const GemmTiling& tiling,
                                  int subgroup_size) {
  Builder builder("tensor_core_gemm", tiling.row_parts * tiling.column_parts * subgroup_size);
  FusedCode code(builder, problem);
  const std::unique_ptr<GemmCode> in = gemm.trace(code);
  const GemmTile tile = in->locate_tile(builder.group_id(problem.index_dtype), tiling.rows, tiling.columns);
  when_active(tile,
              [&] { TensorCoreTracer(*in, tile, gemm.sizes(problem).dtype, tiling, subgroup_size).trace(); });
  return builder.take();
}

}  // namespace raddle::kernels
