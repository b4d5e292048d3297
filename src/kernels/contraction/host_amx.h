#pragma once

#include "kernels/contraction/host_words.h"

namespace raddle::kernels {

/// The word product on AMX. `Tiles` has the instructions, so that tests can put a model in their place.
template <typename Tiles, DType dtype>
class TileProduct {
 public:
  static constexpr WordKernel kernel() {
    return {multiply, {2 * square_side, 2 * square_side, square_side}, 0.045 * size_of(dtype), 3};
  }

 private:
  // Tiles 0 to 3 hold the sums, row by row.
  static constexpr int upper = 4;
  static constexpr int lower = 5;
  static constexpr int left = 6;
  static constexpr int right = 7;
  static constexpr std::int64_t line_bytes = square_side * 4;

  static void multiply(const WordProduct& product, Lookahead lookahead) {
    // Other code on this thread may shape the tiles differently, and unreleased ones slow down task switches.
    Tiles::configure();
    if (product.rows > square_side) {
      multiply_strip<true>(product, lookahead);
    } else {
      multiply_strip<false>(product, lookahead);
    }
    Tiles::release();
  }

  template <bool is_tall>
  static void multiply_strip(const WordProduct product, Lookahead lookahead) {
    std::int64_t column = 0;
    for (; column + square_side < product.columns; column += 2 * square_side)
      multiply_block<is_tall, true>(product, column, lookahead);
    if (column < product.columns) multiply_block<is_tall, false>(product, column, lookahead);
  }

  template <int tile>
  static void start(const WordProduct& product, const float* sums) {
    if (product.accumulate) return Tiles::template stream<tile>(sums, product.out.stride * 4);
    Tiles::template zero<tile>();
  }

  /// The strip of `a` stays in the level 1 cache, and `b` streams past it.
  template <bool is_tall, bool is_wide>
  [[gnu::always_inline]] static void multiply_block(const WordProduct& product, std::int64_t column,
                                                    Lookahead& lookahead) {
    const std::int64_t band = band_stride(product.squares);
    const std::int64_t sums_bytes = product.out.stride * 4;
    float* const sums = product.out.data + column;
    const std::int64_t below = square_side * product.out.stride;
    start<0>(product, sums);
    if constexpr (is_wide) start<1>(product, sums + square_side);
    if constexpr (is_tall) start<2>(product, sums + below);
    if constexpr (is_tall && is_wide) start<3>(product, sums + below + square_side);
    const float* a = product.a;
    const float* b = product.b + column / square_side * band;
    for (std::int64_t square = 0; square < product.squares; ++square, a += square_words, b += square_words) {
      Tiles::template stream<left>(b, line_bytes);
      Tiles::template load<upper>(a, line_bytes);
      Tiles::template add_product<dtype, 0, upper, left>();
      if constexpr (is_tall) {
        Tiles::template load<lower>(a + band, line_bytes);
        Tiles::template add_product<dtype, 2, lower, left>();
      }
      if constexpr (is_wide) {
        Tiles::template stream<right>(b + band, line_bytes);
        Tiles::template add_product<dtype, 1, upper, right>();
        if constexpr (is_tall) Tiles::template add_product<dtype, 3, lower, right>();
      }
      lookahead.turn();
    }
    Tiles::template store<0>(sums, sums_bytes);
    if constexpr (is_tall) Tiles::template store<2>(sums + below, sums_bytes);
    if constexpr (is_wide) Tiles::template store<1>(sums + square_side, sums_bytes);
    if constexpr (is_tall && is_wide) Tiles::template store<3>(sums + below + square_side, sums_bytes);
  }
};

}  // namespace raddle::kernels
