// Reads GGUF's blocks into vectors of bytes. Included once for each Highway target.
//
// A vector is made of pieces of 16 bytes. A run is the 16 or 32 codes that share a scale, and a group is one
// or two vectors with a run in each piece. A span is the fewest blocks that make whole groups. Each class
// here reads one, and has:
//
//   codes(group, part)   the first or second 16 codes of each of a group's runs
//   run_at(group, piece) which of the span's runs that is
//   factors              with one group, each run's scale in the four lanes of its piece. Otherwise 16 lanes:
//                        a scale for each run in turn, and then any minimums.
//
// An element is `(code - zero) * scale - minimum`.

#if defined(RADDLE_HOST_SPANS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RADDLE_HOST_SPANS_H
#undef RADDLE_HOST_SPANS_H
#else
#define RADDLE_HOST_SPANS_H
#endif

#include <algorithm>
#include <cstring>

#include "kernels/quant/host_bytes.h"
#include "kernels/quant/packed_layout.h"

HWY_BEFORE_NAMESPACE();
namespace raddle::kernels::HWY_NAMESPACE {

constexpr int pieces = lanes / 4;

template <typename Number>
HWY_INLINE Number read(const std::uint8_t* source) {
  Number number;
  std::memcpy(&number, source, sizeof number);
  return number;
}

#if HWY_TARGET == HWY_AVX3
/// Word `i` of the result is word `places[i]` of at least 64 and at most 128 `bytes`.
template <typename Places>
HWY_INLINE __m512i gather_words(const std::uint8_t* source, int bytes, Places places) {
  const hn::DFromV<Places> tag;
  const auto skipped = hn::IfThenElseZero(hn::Gt(places, hn::Set(tag, 31)), hn::Set(tag, 64 - bytes / 2));
  return _mm512_permutex2var_epi16(_mm512_loadu_si512(source), hn::Add(places, skipped).raw,
                                   _mm512_loadu_si512(source + bytes - 64));
}
#endif

/// Pieces that lie `stride` bytes apart. Those from `count` on repeat the one before.
HWY_INLINE Bytes load_pieces(const std::uint8_t* source, [[maybe_unused]] int stride,
                             [[maybe_unused]] int count = pieces) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  const auto piece = [&](int index) {
    return hn::LoadU(hn::Full128<std::uint8_t>(), source + std::min(index, count - 1) * stride).raw;
  };
#endif
#if HWY_TARGET == HWY_AVX3
  if (count == pieces) {
    const hn::Repartition<std::int16_t, Floats> tag;
    const auto gaps = hn::Mul(hn::ShiftRight<3>(hn::Iota(tag, 0)), hn::Set(tag, stride / 2 - 8));
    return {gather_words(source, 3 * stride + 16, hn::Add(hn::Iota(tag, 0), gaps))};
  }
  const __m512i two = _mm512_inserti32x4(_mm512_castsi128_si512(piece(0)), piece(1), 1);
  return {_mm512_inserti32x4(_mm512_inserti32x4(two, piece(2), 2), piece(3), 3)};
#elif HWY_TARGET == HWY_AVX2
  return {_mm256_set_m128i(piece(1), piece(0))};
#else
  return hn::LoadU(ByteLanes(), source);
#endif
}

/// `(bytes >> shift) & mask`, for a mask that has no bits of the next byte.
HWY_INLINE Bytes field(Bytes bytes, int shift, std::uint8_t mask) {
  const auto shifted = hn::ShiftRightSame(hn::BitCast(Words(), bytes), shift);
  return hn::And(hn::BitCast(ByteLanes(), shifted), hn::Set(ByteLanes(), mask));
}

/// Each `1 << log_copies` lanes get one of `source`, from `first` on and `step` apart.
template <int log_copies>
HWY_INLINE Vector spread(Vector source, int first, int step) {
  const IntegerLanes tag;
  const IntegerVector steps = hn::Mul(hn::ShiftRight<log_copies>(hn::Iota(tag, 0)), hn::Set(tag, step));
  const IntegerVector places = hn::And(hn::Add(steps, hn::Set(tag, first)), hn::Set(tag, lanes - 1));
  return hn::TableLookupLanes(source, hn::IndicesFromVec(Floats(), places));
}

/// Four float16 values in each piece.
HWY_INLINE Vector widen_halves(std::uint64_t bits) {
  using Halves = hn::Rebind<std::uint16_t, Floats>;
  return widen<float16>(hn::BitCast(Halves(), hn::Set(hn::Repartition<std::uint64_t, Halves>(), bits)));
}

HWY_INLINE Vector widen_bytes(const void* source) {
  const auto bytes = hn::LoadU(hn::Rebind<std::int8_t, Floats>(), static_cast<const std::int8_t*>(source));
  return hn::ConvertTo(Floats(), hn::PromoteTo(IntegerLanes(), bytes));
}

template <Format format, int bits, int codes_in_run, int blocks_in_span>
struct SpanShape {
  static constexpr int code_bits = bits;
  static constexpr int blocks = blocks_in_span;
  static constexpr int block_bytes = info(format).block_bytes;
  static constexpr int block_codes = info(format).block_codes;
  static constexpr int bytes = blocks * block_bytes;
  static constexpr int length = blocks * block_codes;
  static constexpr int run_length = codes_in_run;
  static constexpr int parts = run_length / 16;
  static constexpr int runs = length / run_length;
  static constexpr int groups = runs / pieces;
  static constexpr int factor_vectors = groups == 1 ? 1 : 16 / lanes;
  static constexpr bool has_minimums = format == Format::q4_k;

  static constexpr int run_at(int group, int piece) { return group * pieces + piece; }
};

/// Blocks of one run, which start with its scale. A row may end after `count` of them.
template <Format format, int bits>
class ShortBlocks : public SpanShape<format, bits, 32, pieces> {
 public:
  static constexpr int zero = bits == 8 && !has_unsigned_bytes ? 0 : 1 << (bits - 1);

  HWY_INLINE ShortBlocks(const std::uint8_t* data, int count) : data_(data), count_(count) {
#if HWY_TARGET == HWY_AVX3
    if (count == pieces) {
      const hn::Repartition<std::int16_t, Floats> tag;
      const auto piece = hn::And(hn::ShiftRight<2>(hn::Iota(tag, 0)), hn::Set(tag, 3));
      const __m512i words =
          gather_words(data, 3 * this->block_bytes + 18, hn::Mul(piece, hn::Set(tag, this->block_bytes / 2)));
      factors[0] = {_mm512_cvtph_ps(_mm512_castsi512_si256(words))};
      return;
    }
#endif
    std::uint64_t halves = 0;
    RADDLE_UNROLL for (int piece = 0; piece < pieces; ++piece) {
      const std::uint64_t half = read<std::uint16_t>(data + std::min(piece, count - 1) * this->block_bytes);
      halves |= half << (16 * piece);
    }
    factors[0] = spread<2>(widen_halves(halves), 0, 1);
  }

  HWY_INLINE Bytes codes(int /*group*/, int part) const {
    if constexpr (format == Format::q8_0) {
      return hn::Xor(at(2 + 16 * part), hn::Set(ByteLanes(), zero));
    } else if constexpr (format == Format::q4_0) {
      return field(at(2), 4 * part, 15);
    } else {
      // Four bytes with each code's fifth bit come before the nibbles.
      const Bytes place = hn::And(hn::Iota(ByteLanes(), 0), hn::Set(ByteLanes(), 15));
      const Bytes byte = hn::Add(hn::ShiftRight<3>(place), hn::Set(ByteLanes(), 2 * part));
      const auto bit = hn::Set(hn::Repartition<std::uint64_t, Floats>(), 0x8040201008040201);
      const auto is_set = hn::TestBit(hn::TableLookupBytes(at(2), byte), hn::BitCast(ByteLanes(), bit));
      return hn::Or(field(at(6), 4 * part, 15), hn::IfThenElseZero(is_set, hn::Set(ByteLanes(), 16)));
    }
  }

  Vector factors[1];

 private:
  HWY_INLINE Bytes at(int offset) const { return load_pieces(data_ + offset, this->block_bytes, count_); }

  const std::uint8_t* data_;
  int count_;
};

class Q4KBlock : public SpanShape<Format::q4_k, 4, 32, 1> {
 public:
  static constexpr int zero = 0;

  HWY_INLINE Q4KBlock(const std::uint8_t* data, int /*count*/) : data_(data) {
    // Eight scales and then eight minimums, of 6 bits. The later four of each are split between two words.
    std::uint64_t six_bits[2];
    RADDLE_UNROLL for (int which = 0; which < 2; ++which) {
      const auto early = read<std::uint32_t>(data + 4 + 4 * which);
      const std::uint64_t late =
          (read<std::uint32_t>(data + 12) >> (4 * which) & 0x0f0f0f0f) | (early >> 2 & 0x30303030);
      six_bits[which] = late << 32 | (early & 0x3f3f3f3f);
    }
    const Vector both = widen_halves(read<std::uint64_t>(data));
    RADDLE_UNROLL for (int vector = 0; vector < factor_vectors; ++vector) {
      const Vector integers = widen_bytes(reinterpret_cast<const std::byte*>(six_bits) + vector * lanes);
      factors[vector] = hn::Mul(integers, spread<3>(both, vector * lanes / 8, 1));
    }
  }

  /// Even runs are in low nibbles, and odd ones in the same bytes' high nibbles.
  static constexpr int run_at(int group, int piece) { return (group / 2 * pieces + piece) * 2 + group % 2; }

  HWY_INLINE Bytes codes(int group, int part) const {
    return field(load_pieces(data_ + 16 + group / 2 * pieces * 32 + 16 * part, 32), group % 2 * 4, 15);
  }

  Vector factors[factor_vectors];

 private:
  const std::uint8_t* data_;
};

class Q6KBlock : public SpanShape<Format::q6_k, 6, 16, 1> {
 public:
  static constexpr int zero = 32;

  HWY_INLINE Q6KBlock(const std::uint8_t* data, int /*count*/) : data_(data) {
    const Vector factor =
        widen<float16>(hn::Set(hn::Rebind<std::uint16_t, Floats>(), read<std::uint16_t>(data + 208)));
    RADDLE_UNROLL for (int vector = 0; vector < factor_vectors; ++vector) {
      factors[vector] = hn::Mul(widen_bytes(data + 192 + vector * lanes), factor);
    }
  }

  /// Each 128 codes have 64 bytes of low nibbles, and 32 bytes of top pairs of bits.
  HWY_INLINE Bytes codes(int group, int /*part*/) const {
    const int side = group * pieces / 8;
    const int place = group * pieces % 8 * 16;
    const Bytes low = field(hn::LoadU(ByteLanes(), data_ + side * 64 + place % 64), place / 64 * 4, 15);
    const std::uint8_t* const top = data_ + 128 + side * 32 + place % 32;
#if HWY_TARGET == HWY_AVX3
    const __m512i twice = _mm512_broadcast_i64x4(hn::LoadU(hn::Half<ByteLanes>(), top).raw);
    const auto turns =
        hn::Sub(hn::Set(Words(), 4 - place / 16), hn::ShiftLeft<1>(hn::ShiftRight<3>(hn::Iota(Words(), 0))));
    return hn::OrAnd(low, Bytes{_mm512_rolv_epi32(twice, turns.raw)}, hn::Set(ByteLanes(), 0x30));
#else
    const auto pairs = hn::BitCast(Words(), hn::LoadU(ByteLanes(), top));
    const int left = 4 - place / 32 * 2;
    const auto moved = left >= 0 ? hn::ShiftLeftSame(pairs, left) : hn::ShiftRightSame(pairs, -left);
    return hn::OrAnd(low, hn::BitCast(ByteLanes(), moved), hn::Set(ByteLanes(), 0x30));
#endif
  }

  Vector factors[factor_vectors];

 private:
  const std::uint8_t* data_;
};

/// Calls `visit.operator()<Span>()` with the class that reads one of GGUF's formats.
template <typename Visit>
void with_span_of(Format format, const Visit& visit) {
  switch (format) {
    case Format::q8_0: return visit.template operator()<ShortBlocks<Format::q8_0, 8>>();
    case Format::q5_0: return visit.template operator()<ShortBlocks<Format::q5_0, 5>>();
    case Format::q4_0: return visit.template operator()<ShortBlocks<Format::q4_0, 4>>();
    case Format::q4_k: return visit.template operator()<Q4KBlock>();
    default: return visit.template operator()<Q6KBlock>();
  }
}

/// Times a run's minimum, or else its scale, this makes up for multiplying the codes as they are stored.
template <typename Span>
HWY_INLINE Vector correction_of(const Rounding& rounding, IntegerVector rounded_sums) {
  const Vector weight = splat(Span::has_minimums ? -1 : -Span::zero);
  return hn::Mul(hn::Mul(hn::ConvertTo(Floats(), rounded_sums), weight), rounding.scale());
}

}  // namespace raddle::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
