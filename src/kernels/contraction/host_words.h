#pragma once

#include <cstdint>
#include <optional>

#include "kernels/contraction/host_lookahead.h"
#include "kernels/contraction/host_problem.h"

// Products on the instructions that multiply a "word" at once: the two bfloat16 or four int8 neighbours along
// k that fill 32 bits. Words and int32 sums travel as the bits of floats.

namespace raddle::kernels {

/// A packed operand is made of squares of this many lines (rows of `a` or columns of `b`) by as many words,
/// each of which is one AMX tile. Zeros fill them up. The squares of the same lines follow each other, as a
/// band.
constexpr std::int64_t square_side = 16;
constexpr std::int64_t square_words = square_side * square_side;

/// The spare cache line spreads bands over the cache's sets.
constexpr std::int64_t band_stride(std::int64_t squares) { return squares * square_words + widest_lanes; }

constexpr std::int64_t squares_for(DType dtype, std::int64_t depth) {
  return ceil_div(depth * size_of(dtype), square_side * 4);
}

enum class SquareOrder : std::uint8_t {
  by_lines,  ///< For `a`: a line's words are adjacent.
  by_words,  ///< For `b`.
};

/// `source` is `[lines, depth]`, of bfloat16 or int8. The bits of `flipped` are inverted in every word.
void pack_squares(const HostMatrix& source, std::int64_t lines, std::int64_t depth, SquareOrder order,
                  std::uint32_t flipped, float* target);

/// `out = a @ b`, or `+=`, for a strip of at most two bands of `a`. `out` has room for whole squares.
struct WordProduct {
  const float* a;
  const float* b;
  HostRows out;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t squares;  ///< In a band.
  bool accumulate;
};

struct WordKernel {
  /// Turns the lookahead once for each register block and each square along k.
  void (*multiply)(const WordProduct&, Lookahead);
  RegisterBlock block;
  double cost;                  ///< Of a multiply-add, against float32's.
  std::int64_t least_rows = 0;  ///< Fewer are faster in the skinny product.
  std::uint32_t flipped = 0;    ///< For packing `b`.
};

/// On vectors. For bfloat16 only with `Extension::bfloat16_dots`.
WordKernel dot_kernel(DType dtype);

/// The fastest that can be used.
std::optional<WordKernel> bfloat16_kernel();
WordKernel int8_kernel();

/// The operands have no sources.
void multiply_words(const HostProblem& problem, const WordKernel& kernel, int blocking);

}  // namespace raddle::kernels
