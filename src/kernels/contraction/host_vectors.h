// Loads and stores that the CPU's vector loops share. Included once for each Highway target.

#if defined(RADDLE_HOST_VECTORS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RADDLE_HOST_VECTORS_H
#undef RADDLE_HOST_VECTORS_H
#else
#define RADDLE_HOST_VECTORS_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <type_traits>

#include "raddle/dtype.h"

/// An array of vectors only lives in registers if every loop over it is unrolled.
#define RADDLE_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace raddle::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
using Words = hn::RebindToUnsigned<Floats>;

constexpr std::int64_t lanes = hn::MaxLanes(Floats());
constexpr int registers = HWY_ARCH_X86 && lanes < 16 ? 16 : 32;

// Six rows leave two registers for broadcasts, and need few enough addresses to be read in place.
constexpr int block_rows = 6;
constexpr int block_vectors = registers / 8;
constexpr std::int64_t panel = block_vectors * lanes;

template <DType dtype>
using Stored = std::conditional_t<dtype == float32, float,
                                  std::conditional_t<dtype == bool_, std::uint8_t, std::uint16_t>>;

HWY_INLINE Vector zeros() { return hn::Zero(Floats()); }
HWY_INLINE Vector splat(float value) { return hn::Set(Floats(), value); }

template <DType dtype, typename Bits>
HWY_INLINE Vector widen(Bits bits) {
  if constexpr (dtype == float32) {
    return bits;
  } else if constexpr (dtype == bool_) {
    return hn::ConvertTo(Floats(), hn::PromoteTo(hn::RebindToSigned<Floats>(), bits));
  } else if constexpr (dtype == bfloat16) {
    return hn::BitCast(Floats(), hn::ShiftLeft<16>(hn::PromoteTo(Words(), bits)));
  } else if constexpr (HWY_ARCH_ARM_A64 || (HWY_ARCH_X86 && lanes > 4)) {
    return hn::PromoteTo(Floats(), hn::BitCast(hn::Rebind<hwy::float16_t, Floats>(), bits));
  } else {
    // Highway's emulation turns infinities and NaNs into finite numbers.
    const auto high = hn::ShiftLeft<16>(hn::PromoteTo(Words(), bits));
    const Vector magnitude = hn::BitCast(Floats(), hn::ShiftRight<4>(hn::ShiftLeft<1>(high)));
    const Vector scaled = hn::Mul(magnitude, splat(0x1p112F));
    const Vector special = hn::IfThenElseZero(hn::Ge(scaled, splat(0x1p16F)), splat(__builtin_inff()));
    return hn::CopySignToAbs(hn::Or(scaled, special), hn::BitCast(Floats(), high));
  }
}

template <DType dtype = float32>
HWY_INLINE Vector load(const Stored<dtype>* source) {
  return widen<dtype>(hn::LoadU(hn::Rebind<Stored<dtype>, Floats>(), source));
}

/// Reads only the first `count` elements, if that is less than a vector. The other lanes are 0.
template <DType dtype = float32>
HWY_INLINE Vector load(const Stored<dtype>* source, std::int64_t count) {
  if (HWY_LIKELY(count >= lanes)) return load<dtype>(source);
#if HWY_TARGET == HWY_AVX3
  const hn::Rebind<Stored<dtype>, Floats> tag;
  return widen<dtype>(hn::MaskedLoad(hn::FirstN(tag, count), tag, source));
#else
  Stored<dtype> copy[lanes];
  RADDLE_UNROLL for (int lane = 0; lane < lanes; ++lane) copy[lane] = lane < count ? source[lane] : 0;
  return load<dtype>(copy);
#endif
}

HWY_INLINE void store(Vector value, float* target) { hn::StoreU(value, Floats(), target); }

/// Writes only the first `count` elements, if that is less than a vector.
HWY_INLINE void store(Vector value, float* target, std::int64_t count) {
  if (HWY_LIKELY(count >= lanes)) return store(value, target);
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(value, hn::FirstN(Floats(), count), Floats(), target);
#else
  float copy[lanes];
  store(value, copy);
  RADDLE_UNROLL for (int lane = 0; lane < lanes; ++lane) {
    if (lane < count) target[lane] = copy[lane];
  }
#endif
}

/// Each round of unzipping rotates the bits of (vector, lane) by one place.
HWY_INLINE void transpose(Vector (&square)[lanes]) {
  RADDLE_UNROLL for (std::size_t round = 0; round < hwy::CeilLog2(lanes); ++round) {
    Vector next[lanes];
    RADDLE_UNROLL for (int pair = 0; pair < lanes / 2; ++pair) {
      next[pair] = hn::ConcatEven(Floats(), square[2 * pair + 1], square[2 * pair]);
      next[pair + lanes / 2] = hn::ConcatOdd(Floats(), square[2 * pair + 1], square[2 * pair]);
    }
    RADDLE_UNROLL for (int index = 0; index < lanes; ++index) square[index] = next[index];
  }
}

/// The address may lie outside any array.
template <typename Element>
HWY_INLINE void prefetch(const Element* base, std::int64_t offset) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(base) + offset * sizeof(Element);
  __builtin_prefetch(reinterpret_cast<const void*>(address));
}

}  // namespace raddle::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
