// The word product on vectors. VNNI multiplies unsigned bytes by signed ones, so 128 is added to `b` as it is
// packed, and 128 times each row's sum is taken off again.

#include <algorithm>

#include "kernels/contraction/host_words.h"
#include "runtime/cpu/highway_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/contraction/host_dots.cpp"
#include <hwy/foreach_target.h>

#include "kernels/contraction/host_vectors.h"

HWY_BEFORE_NAMESPACE();
namespace raddle::kernels::HWY_NAMESPACE {
namespace {

using Integers = hn::RebindToSigned<Floats>;
using Bits = hn::Vec<Integers>;

enum class Dot : std::uint8_t { bfloat16, vnni, plain_int8 };

constexpr int dot_rows = registers / 4;
constexpr std::uint32_t sign_bits = 0x80808080;

HWY_INLINE Bits bits_of(Vector vector) { return hn::BitCast(Integers(), vector); }

/// Adds to each lane the products of its word in `a` and in `b`, whose bytes are unsigned.
template <Dot dot>
HWY_INLINE Bits add_products(Bits sums, Bits a, Bits b) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (dot == Dot::bfloat16) asm("vdpbf16ps %2, %1, %0" : "+v"(sums.raw) : "v"(b.raw), "v"(a.raw));
  if constexpr (dot == Dot::vnni) asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(b.raw), "v"(a.raw));
  if constexpr (dot != Dot::plain_int8) return sums;
#endif
  const hn::Repartition<std::int16_t, Integers> halves;
  const auto left = hn::BitCast(halves, a);
  const auto right = hn::BitCast(halves, b);
  const auto low_byte = hn::Set(halves, 0xff);
  Bits other = hn::Zero(Integers());
  Bits pairs = hn::ReorderWidenMulAccumulate(Integers(), hn::And(right, low_byte),
                                             hn::ShiftRight<8>(hn::ShiftLeft<8>(left)), other, other);
  pairs = hn::ReorderWidenMulAccumulate(Integers(), hn::And(hn::ShiftRight<8>(right), low_byte),
                                        hn::ShiftRight<8>(left), pairs, other);
  return hn::Add(sums, hn::RearrangeToOddPlusEven(pairs, other));
}

const float* row_of(const WordProduct& product, std::int64_t row) {
  return product.a + row / square_side * band_stride(product.squares) + row % square_side * square_side;
}

/// What the 128 in each byte of `b` adds to the sums of a row.
template <Dot dot>
HWY_INLINE std::int32_t excess_of(const float* row, std::int64_t squares) {
  Bits sums = hn::Zero(Integers());
  for (std::int64_t square = 0; square < squares; ++square) {
    RADDLE_UNROLL for (std::int64_t word = 0; word < square_side; word += lanes) {
      sums = add_products<dot>(sums, bits_of(load(row + square * square_words + word)),
                               hn::BitCast(Integers(), hn::Set(Words(), sign_bits)));
    }
  }
  return hn::GetLane(hn::SumOfLanes(Integers(), sums));
}

template <Dot dot, int vectors>
HWY_INLINE void multiply_block(const WordProduct& product, std::int64_t first_row, std::int64_t column,
                               const std::int32_t* excess, Lookahead& lookahead) {
  const std::int64_t band = band_stride(product.squares);
  const float* a = row_of(product, first_row);
  const float* b = product.b + column / square_side * band + column % square_side;
  const std::int64_t vector_stride = lanes == square_side ? band : lanes;
  Bits sums[dot_rows][vectors];
  RADDLE_UNROLL for (int row = 0; row < dot_rows; ++row) {
    RADDLE_UNROLL for (int vector = 0; vector < vectors; ++vector) sums[row][vector] =
        hn::Set(Integers(), dot == Dot::bfloat16 ? 0 : -excess[first_row + row]);
  }
  for (std::int64_t square = 0; square < product.squares; ++square, a += square_words) {
    lookahead.turn();
    _Pragma("GCC unroll 2") for (std::int64_t word = 0; word < square_side; ++word, b += square_side) {
      Bits across[vectors];
      RADDLE_UNROLL for (int vector = 0; vector < vectors; ++vector) across[vector] =
          bits_of(load(b + vector * vector_stride));
      RADDLE_UNROLL for (int row = 0; row < dot_rows; ++row) {
        const Bits down = bits_of(splat(a[row * square_side + word]));
        RADDLE_UNROLL for (int vector = 0; vector < vectors; ++vector) sums[row][vector] =
            add_products<dot>(sums[row][vector], down, across[vector]);
      }
    }
  }
  const HostRows out = product.out.from(first_row, column);
  const bool accumulate = product.accumulate;
  RADDLE_UNROLL for (int row = 0; row < dot_rows; ++row) {
    RADDLE_UNROLL for (int vector = 0; vector < vectors; ++vector) {
      float* target = out.row(row) + vector * lanes;
      const Vector before = accumulate ? load(target) : zeros();
      store(dot == Dot::bfloat16 ? hn::Add(before, hn::BitCast(Floats(), sums[row][vector]))
                                 : hn::BitCast(Floats(), hn::Add(bits_of(before), sums[row][vector])),
            target);
    }
  }
}

template <Dot dot>
void multiply_strip(const WordProduct& product, Lookahead lookahead) {
  std::int32_t excess[2 * square_side] = {};
  for (std::int64_t row = 0; dot != Dot::bfloat16 && row < product.rows; ++row)
    excess[row] = excess_of<dot>(row_of(product, row), product.squares);
  for (std::int64_t row = 0; row < product.rows; row += dot_rows) {
    std::int64_t column = 0;
    for (; column + lanes < product.columns; column += 2 * lanes)
      multiply_block<dot, 2>(product, row, column, excess, lookahead);
    if (column < product.columns) multiply_block<dot, 1>(product, row, column, excess, lookahead);
  }
}

WordKernel dot_kernel([[maybe_unused]] DType dtype) {
  const RegisterBlock block = {dot_rows, 2 * lanes, lanes};
#if HWY_TARGET == HWY_AVX3
  if (dtype == bfloat16) return {multiply_strip<Dot::bfloat16>, block, 0.5, 9};
  if (runtime::can_use(runtime::Extension::vnni))
    return {multiply_strip<Dot::vnni>, block, 0.25, 0, sign_bits};
#endif
  return {multiply_strip<Dot::plain_int8>, block, 1, 0, sign_bits};
}

}  // namespace
}  // namespace raddle::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace raddle::kernels {

WordKernel dot_kernel(DType dtype) { return RADDLE_DISPATCH(dot_kernel)(dtype); }

}  // namespace raddle::kernels
#endif
