#pragma once

#include <algorithm>

#include "core/numbers.h"
#include "ir/builder.h"
#include "kernels/key_writer.h"

// What the kernels that only move elements share.

namespace raddle::kernels {

/// What stands for `dtype` in such a kernel, so that dtypes of one size share it.
constexpr DType word_for(DType dtype) {
  return dtype == complex128 ? dtype : unsigned_of_size(size_of(dtype));
}

/// The most elements that a GPU's thread moves at once.
constexpr int widest_move(DType dtype) { return std::min(piece_bytes / size_of(dtype), 8); }

inline ir::Value as_unsigned(ir::Value x) { return bitcast(x, unsigned_of_size(size_of(x.dtype()))); }
/// For numbers that are not negative, which spares the signs' corrections.
inline ir::Value unsigned_quotient(ir::Value a, ir::Value b) {
  return bitcast(as_unsigned(a) / as_unsigned(b), a.dtype());
}

}  // namespace raddle::kernels
