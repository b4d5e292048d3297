#pragma once

#include "ir/builder.h"

// The GPU level of the kernel language: barriers, atomics, asynchronous copies and matrix fragments, beside
// `Builder::thread_id` and `Builder::shared`. The opcodes of the same names give the rules.

namespace raddle::lang {

using ir::Array;
using ir::Builder;
using ir::Op;
using ir::Role;
using ir::Term;
using ir::tile_size;
using ir::Value;

inline void barrier(Builder& builder) { builder.append(Op::barrier, {}); }

inline void atomic(Op combine, Array array, Value index, Value value) {
  array.builder().append(Op::atomic, {}, {index, value}, static_cast<std::uint64_t>(combine), array.memory());
}

inline void prefetch(Array global, Value index, Value count) {
  global.builder().append(Op::prefetch, {}, {index, count}, 0, global.memory());
}

inline void copy_async(Array shared, Value shared_index, Array global, Value global_index, Value active) {
  shared.builder().append(Op::copy_async, {}, {shared_index, global_index, active}, global.memory(),
                          shared.memory());
}
inline void copy_commit(Builder& builder) { builder.append(Op::copy_commit, {}); }
inline void copy_wait(Builder& builder, int pending) { builder.append(Op::copy_wait, {}, {}, pending); }

/// Makes and moves the fragments of 16 x 16 tiles.
class Fragments {
 public:
  Fragments(Builder& builder, int subgroup_size)
      : builder_(builder), lanes_(static_cast<std::uint16_t>(tile_size * tile_size / subgroup_size)) {}

  Value filled(float value) const { return builder_.constant(value, accumulator(float32)); }
  Value rows() const { return builder_.append(Op::matrix_row, accumulator(int32)); }
  Value columns() const { return builder_.append(Op::matrix_column, accumulator(int32)); }

  Value load(Role role, Array shared, Value index, int stride, bool transposed) const {
    return builder_.append(Op::matrix_load, {shared.dtype(), lanes_, role},
                           {index, builder_.constant(stride, int32)}, transposed ? 1 : 0, shared.memory());
  }
  void store(Array shared, Value index, int stride, Value tile) const {
    builder_.append(Op::matrix_store, {}, {index, builder_.constant(stride, int32), tile}, 0,
                    shared.memory());
  }

  Value multiply_add(Value left, Value right, Value sum) const {
    return builder_.append(Op::matrix_multiply, sum.type(), {left, right, sum});
  }
  Value as_left(Value tile, DType dtype) const {
    return builder_.append(Op::matrix_as_left, {dtype, lanes_, Role::left}, {tile});
  }
  Value reduce_rows(Op combine, Value tile) const {
    return builder_.append(Op::matrix_reduce_rows, tile.type(), {tile}, static_cast<std::uint64_t>(combine));
  }

 private:
  ir::Type accumulator(DType dtype) const { return {dtype, lanes_, Role::accumulator}; }

  Builder& builder_;
  std::uint16_t lanes_;
};

}  // namespace raddle::lang
