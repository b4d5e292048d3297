// Sums of products of bytes, with each instruction set's best means. Included once for each Highway target.

#if defined(RADDLE_HOST_BYTES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RADDLE_HOST_BYTES_H
#undef RADDLE_HOST_BYTES_H
#else
#define RADDLE_HOST_BYTES_H
#endif

#include "kernels/contraction/host_vectors.h"

HWY_BEFORE_NAMESPACE();
namespace raddle::kernels::HWY_NAMESPACE {

using ByteLanes = hn::Repartition<std::uint8_t, Floats>;
using Bytes = hn::Vec<ByteLanes>;
using IntegerLanes = hn::RebindToSigned<Floats>;
using IntegerVector = hn::Vec<IntegerLanes>;

/// The AVX-512 build uses VNNI, whose codes are unsigned. The others take codes of 8 bits as signed.
constexpr bool has_unsigned_bytes = HWY_TARGET == HWY_AVX3;

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSSE3
using ShortLanes = hn::Repartition<std::int16_t, Floats>;
using ShortVector = hn::Vec<ShortLanes>;
/// 16 products of nibbles still fit in 16 bits.
template <int code_bits>
constexpr bool has_short_sums = code_bits == 4;
#endif

#if HWY_TARGET == HWY_AVX2
HWY_INLINE Bytes with_sign(Bytes x, Bytes sign) { return {_mm256_sign_epi8(x.raw, sign.raw)}; }
HWY_INLINE ShortVector multiply_pairs(Bytes a, Bytes b) { return {_mm256_maddubs_epi16(a.raw, b.raw)}; }
HWY_INLINE IntegerVector add_pairs(ShortVector x) { return {_mm256_madd_epi16(x.raw, _mm256_set1_epi16(1))}; }
#elif HWY_TARGET == HWY_SSSE3
HWY_INLINE Bytes with_sign(Bytes x, Bytes sign) { return {_mm_sign_epi8(x.raw, sign.raw)}; }
HWY_INLINE ShortVector multiply_pairs(Bytes a, Bytes b) { return {_mm_maddubs_epi16(a.raw, b.raw)}; }
HWY_INLINE IntegerVector add_pairs(ShortVector x) { return {_mm_madd_epi16(x.raw, _mm_set1_epi16(1))}; }
#endif

/// Adds the products of each lane's four bytes. `sums` starts at zero, takes up to eight such steps, and is
/// read with `byte_total`. `rounded` holds signed bytes other than -128.
template <int code_bits>
HWY_INLINE IntegerVector add_byte_products(IntegerVector sums, Bytes codes, Bytes rounded) {
#if HWY_TARGET == HWY_AVX3
  __m512i raw = sums.raw;
  asm("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(codes.raw), "v"(rounded.raw));
  return {raw};
#elif HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSSE3
  // Pairs of products fit in 16 bits only if the unsigned factor is at most 128.
  const ShortVector pairs = code_bits == 8
                                ? multiply_pairs(with_sign(codes, codes), with_sign(rounded, codes))
                                : multiply_pairs(codes, rounded);
  auto raw = has_short_sums<code_bits> ? hn::Add(hn::BitCast(ShortLanes(), sums), pairs).raw
                                       : hn::Add(sums, add_pairs(pairs)).raw;
  // Otherwise GCC puts all the additions off, and spills their terms.
  asm("" : "+x"(raw));
  return {raw};
#elif HWY_ARCH_ARM_A64
  const int8x16_t a = vreinterpretq_s8_u8(codes.raw);
  const int8x16_t b = vreinterpretq_s8_u8(rounded.raw);
#ifdef __ARM_FEATURE_DOTPROD
  return IntegerVector(vdotq_s32(sums.raw, a, b));
#else
  const int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b));
  return IntegerVector(vpadalq_s16(sums.raw, pairs));
#endif
#else
  for (int shift = 0; shift < 32; shift += 8) {
    const auto widened = [&](Bytes bytes) {
      return hn::ShiftRight<24>(hn::ShiftLeftSame(hn::BitCast(IntegerLanes(), bytes), shift));
    };
    sums = hn::Add(sums, hn::Mul(widened(codes), widened(rounded)));
  }
  return sums;
#endif
}

template <int code_bits>
HWY_INLINE Vector byte_total(IntegerVector sums) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSSE3
  if constexpr (has_short_sums<code_bits>) sums = add_pairs(hn::BitCast(ShortLanes(), sums));
#endif
  return hn::ConvertTo(Floats(), sums);
}

/// Rounds runs of floats, one in each lane, to integers from -127 to 127 that share a scale.
class Rounding {
 public:
  /// As integers, under which a NaN is the largest.
  static HWY_INLINE IntegerVector magnitude(Vector x) { return hn::BitCast(IntegerLanes(), hn::Abs(x)); }

  explicit HWY_INLINE Rounding(IntegerVector largest_magnitude) {
    const Vector largest = hn::BitCast(Floats(), largest_magnitude);
    // The difference makes the scale of an infinity NaN.
    scale_ = hn::MulAdd(largest, splat(1.0F / 127), hn::Sub(largest, largest));
    inverse_ = hn::IfThenElseZero(hn::Ge(largest, splat(0x1p-120F)), hn::Div(splat(127), largest));
  }

  HWY_INLINE Vector scale() const { return scale_; }
  HWY_INLINE IntegerVector round(Vector x) const { return hn::NearestInt(hn::Mul(x, inverse_)); }

 private:
  Vector scale_;
  Vector inverse_;
};

}  // namespace raddle::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
