#pragma once

#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "raddle/dtype.h"

namespace raddle::kernels {

/// The tile instructions in plain code, after the pseudocode in Intel's manual, for tiles of 16 rows of 64
/// bytes.
class AmxModel {
 public:
  static void configure() {
    is_configured = true;
    // The processor clears them, which a kernel has no reason to rely on.
    std::memset(tiles.data(), 0xff, sizeof(tiles));
  }
  static void release() { is_configured = false; }

  template <int tile>
  static void zero() {
    at(tile) = {};
  }
  template <int tile>
  static void load(const float* source, std::int64_t stride) {
    for (int row = 0; row < side; ++row)
      std::memcpy(at(tile)[row].data(), reinterpret_cast<const char*>(source) + row * stride, sizeof(Row));
  }
  template <int tile>
  static void stream(const float* source, std::int64_t stride) {
    load<tile>(source, stride);
  }
  template <int tile>
  static void store(float* target, std::int64_t stride) {
    for (int row = 0; row < side; ++row)
      std::memcpy(reinterpret_cast<char*>(target) + row * stride, at(tile)[row].data(), sizeof(Row));
  }
  template <DType dtype, int sums, int a, int b>
  static void add_product() {
    static_assert(sums != a && sums != b && a != b);
    add_words(dtype == int8 ? add_bytes : add_halves, at(sums), at(a), at(b));
  }

 private:
  static constexpr int side = 16;
  using Word = std::uint32_t;
  using Row = std::array<Word, side>;
  using Tile = std::array<Row, side>;

  static Tile& at(int tile) {
    EXPECT_TRUE(is_configured);
    return tiles.at(tile);
  }

  static void add_words(Word (*add)(Word, Word, Word), Tile& sums, const Tile& a, const Tile& b) {
    for (int row = 0; row < side; ++row) {
      for (int word = 0; word < side; ++word) {
        for (int column = 0; column < side; ++column)
          sums[row][column] = add(sums[row][column], a[row][word], b[word][column]);
      }
    }
  }

  static Word add_bytes(Word sum, Word a, Word b) {
    for (const int shift : {0, 8, 16, 24})
      sum += static_cast<std::int8_t>(a >> shift) * static_cast<std::int8_t>(b >> shift);
    return sum;
  }

  static float flushed(Word bits) {
    return std::bit_cast<float>((bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits);
  }

  static Word add_halves(Word sum, Word a, Word b) {
    for (const int shift : {0, 16})
      sum = std::bit_cast<Word>(flushed(sum) + flushed(a >> shift << 16) * flushed(b >> shift << 16));
    return std::bit_cast<Word>(flushed(sum));
  }

  static inline thread_local std::array<Tile, 8> tiles;
  static inline thread_local bool is_configured = false;
};

}  // namespace raddle::kernels
