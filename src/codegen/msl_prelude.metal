// What emitted Metal statements call.

#include <metal_stdlib>

using namespace metal;

// Turning fast math off still allows contraction within an expression. The second form is for compilers that
// predate the first.
#pragma METAL fp contract(off)
#pragma clang fp contract(off)

typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef float f32;

#define RD_INLINE inline __attribute__((always_inline))
// Kernels are unrolled as they are traced.
#define RD_LOOP _Pragma("clang loop unroll(disable)")

// Metal gives a thread its place only through the entry point's parameters.
#define rd_group_id() (u32(arguments.first_group) + rd_group)
#define rd_thread_id() i32(rd_thread)

RD_INLINE f32 rd_f32_from_bits(u32 bits) { return as_type<f32>(bits); }
RD_INLINE u32 rd_to_bits(f32 x) { return as_type<u32>(x); }

// The shuffle takes neither bool nor 64-bit integers.
template <typename T>
RD_INLINE T rd_shuffle_xor(T value, u16 bits) {
  return T(simd_shuffle_xor(u32(value), bits));
}
RD_INLINE f32 rd_shuffle_xor(f32 value, u16 bits) { return simd_shuffle_xor(value, bits); }
RD_INLINE u64 rd_shuffle_xor(u64 value, u16 bits) {
  const u32 low = simd_shuffle_xor(u32(value), bits);
  const u32 high = simd_shuffle_xor(u32(value >> 32), bits);
  return u64(high) << 32 | low;
}
RD_INLINE i64 rd_shuffle_xor(i64 value, u16 bits) { return i64(rd_shuffle_xor(u64(value), bits)); }

RD_INLINE device atomic_uint* rd_as_atomic(device u32* at) { return (device atomic_uint*)at; }
RD_INLINE threadgroup atomic_uint* rd_as_atomic(threadgroup u32* at) { return (threadgroup atomic_uint*)at; }
#define rd_atomic_add(at, x) atomic_fetch_add_explicit(rd_as_atomic(at), x, memory_order_relaxed)
#define rd_atomic_maximum(at, x) atomic_fetch_max_explicit(rd_as_atomic(at), x, memory_order_relaxed)

template <typename Integer>
RD_INLINE Integer rd_saturate(f32 x, Integer lowest, Integer highest) {
  return x != x ? Integer(0) : x <= f32(lowest) ? lowest : x >= f32(highest) ? highest : Integer(x);
}

RD_INLINE f32 rd_from_float16(u16 bits) { return f32(as_type<half>(bits)); }
RD_INLINE u16 rd_to_float16(f32 x) { return as_type<u16>(half(x)); }
RD_INLINE u32 rd_to_float16_pair(f32 a, f32 b) { return rd_to_float16(a) | u32(rd_to_float16(b)) << 16; }

// In integers, since Metal's own conversions may flush subnormal numbers.
RD_INLINE f32 rd_from_bfloat16(u16 bits) { return as_type<f32>(u32(bits) << 16); }
RD_INLINE u16 rd_to_bfloat16(f32 x) {
  const u32 bits = as_type<u32>(x);
  return u16(x != x ? 0x7fc0u : (bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16);
}
RD_INLINE u32 rd_to_bfloat16_pair(f32 a, f32 b) { return rd_to_bfloat16(a) | u32(rd_to_bfloat16(b)) << 16; }

// Metal's min and max drop NaN.
template <typename T>
RD_INLINE T rd_minimum(T a, T b) {
  return a < b || a != a ? a : b;
}

template <typename T>
RD_INLINE T rd_maximum(T a, T b) {
  return a > b || a != a ? a : b;
}

RD_INLINE f32 rd_reciprocal(f32 x) { return 1.0f / x; }

// With fast math off, these are the precise forms.
#define rd_abs fabs
#define rd_modulo fmod
#define rd_fma fma
#define rd_sqrt sqrt
#define rd_floor floor
#define rd_ceil ceil
#define rd_trunc trunc
#define rd_round rint
#define rd_exp exp
#define rd_exp2 exp2
#define rd_log log
#define rd_sin sin
#define rd_cos cos
#define rd_pow pow
