// The float32 product's packing and register block, with four bytes of k in place of each element. VNNI
// multiplies unsigned bytes by signed ones, so 128 is added to the left operand and its product taken off
// again.

#include "kernels/quant/host_int8.h"

#include <algorithm>
#include <cstring>

#include "kernels/contraction/host_work.h"
#include "runtime/cpu/highway_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quant/host_int8.cpp"
#include <hwy/foreach_target.h>

#include "kernels/contraction/host_vectors.h"

HWY_BEFORE_NAMESPACE();
namespace raddle::kernels::HWY_NAMESPACE {
namespace {

using Integers = hn::RebindToSigned<Floats>;
using Sums = hn::Vec<Integers>;

/// Adds to each lane the four products of its unsigned bytes in `a` and its signed ones in `b`.
template <bool uses_vnni>
HWY_INLINE Sums add_products(Sums sums, Sums a, Sums b) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (uses_vnni) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
    return sums;
  }
#endif
  const hn::Repartition<std::int16_t, Integers> halves;
  const auto left = hn::BitCast(halves, a);
  const auto right = hn::BitCast(halves, b);
  const auto low_byte = hn::Set(halves, 0xff);
  Sums other = hn::Zero(Integers());
  Sums pairs = hn::ReorderWidenMulAccumulate(Integers(), hn::And(left, low_byte),
                                             hn::ShiftRight<8>(hn::ShiftLeft<8>(right)), other, other);
  pairs = hn::ReorderWidenMulAccumulate(Integers(), hn::And(hn::ShiftRight<8>(left), low_byte),
                                        hn::ShiftRight<8>(right), pairs, other);
  return hn::Add(sums, hn::RearrangeToOddPlusEven(pairs, other));
}

/// `rows` of `out` become their products with the panel, less `excess`.
template <bool uses_vnni, int rows>
void multiply_block(const float* a, const float* b, std::int64_t words, const float* excess, float* out) {
  Sums sums[rows][block_vectors];
  RADDLE_UNROLL for (int row = 0; row < rows; ++row) {
    RADDLE_UNROLL for (int vector = 0; vector < block_vectors; ++vector) {
      sums[row][vector] = hn::Neg(hn::BitCast(Integers(), load(excess + vector * lanes)));
    }
  }
  for (std::int64_t word = 0; word < words; ++word) {
    Sums across[block_vectors];
    RADDLE_UNROLL for (int vector = 0; vector < block_vectors; ++vector) {
      across[vector] = hn::BitCast(Integers(), load(b + word * panel + vector * lanes));
    }
    RADDLE_UNROLL for (int row = 0; row < rows; ++row) {
      const Sums down = hn::BitCast(Integers(), splat(a[row * words + word]));
      RADDLE_UNROLL for (int vector = 0; vector < block_vectors; ++vector) {
        sums[row][vector] = add_products<uses_vnni>(sums[row][vector], down, across[vector]);
      }
    }
  }
  RADDLE_UNROLL for (int row = 0; row < rows; ++row) {
    RADDLE_UNROLL for (int vector = 0; vector < block_vectors; ++vector) {
      store(hn::BitCast(Floats(), sums[row][vector]), out + row * panel + vector * lanes);
    }
  }
}

void add_128(const float* source, std::int64_t words, float* target) {
  const Vector sign_bits = hn::BitCast(Floats(), hn::Set(Words(), 0x80808080));
  for (std::int64_t at = 0; at < words; at += lanes)
    store(hn::Xor(load(source + at, words - at), sign_bits), target + at, words - at);
}

template <bool uses_vnni>
void multiply_int8(const HostInt8Product& product, const HostOutput& output) {
  constexpr int rows = uses_vnni ? block_rows : 4;
  constexpr std::int64_t strip_rows = 48;
  const std::int64_t words = product.k / 4;
  const std::int64_t team =
      threads_for(static_cast<double>(product.m * product.n) * static_cast<double>(words));
  // Rows of 128 follow, to fill the last block and to give the excess.
  const std::int64_t padded_rows = product.m + rows;
  float* const a = scratch(Scratch::partials, padded_rows * words);
  std::memset(a + product.m * words, 0x80, rows * product.k);
  run_tasks(product.m, team, [&](std::int64_t first, std::int64_t stop) {
    add_128(static_cast<const float*>(product.a) + first * words, (stop - first) * words, a + first * words);
  });

  const std::int64_t panels = ceil_div(product.n, panel);
  const std::int64_t tile_rows = round_up(ceil_div(product.m, ceil_div(2 * team, panels)), strip_rows);
  run_tasks(panels * ceil_div(product.m, tile_rows), team, [&](std::int64_t first, std::int64_t stop) {
    const auto [b, excess, sums] = task_arrays({words * panel, panel, strip_rows * panel});
    const HostMatrix columns_of_b = {product.b, float32, 1, words};
    for (std::int64_t task = first; task < stop; ++task) {
      const std::int64_t column = task % panels * panel;
      const std::int64_t columns = std::min(panel, product.n - column);
      if (columns < panel) std::fill_n(b, words * panel, 0.0F);
      kernels::pack_panels(columns_of_b.from(0, column), words, columns, b);
      std::fill_n(excess, panel, 0.0F);
      multiply_block<uses_vnni, 1>(a + product.m * words, b, words, excess, excess);
      const std::int64_t row_stop = std::min((task / panels + 1) * tile_rows, product.m);
      for (std::int64_t row = task / panels * tile_rows; row < row_stop; row += strip_rows) {
        const std::int64_t height = std::min(strip_rows, row_stop - row);
        for (std::int64_t at = 0; at < height; at += rows)
          multiply_block<uses_vnni, rows>(a + (row + at) * words, b, words, excess, sums + at * panel);
        output.consume({0, row, column, height, columns, sums, panel});
      }
    }
  });
}

void host_int8_gemm(const HostInt8Product& product, const HostOutput& output) {
#if HWY_TARGET == HWY_AVX3
  if (__builtin_cpu_supports("avx512vnni")) return multiply_int8<true>(product, output);
#endif
  multiply_int8<false>(product, output);
}

}  // namespace
}  // namespace raddle::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace raddle::kernels {

void host_int8_gemm(const HostInt8Product& product, const HostOutput& output) {
  RADDLE_DISPATCH(host_int8_gemm)(product, output);
}

}  // namespace raddle::kernels
#endif
