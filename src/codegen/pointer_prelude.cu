// What the preludes of CUDA and HIP share. RD_INLINE is defined before it.

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

// Kernels are unrolled as they are traced.
#define RD_LOOP _Pragma("unroll 1")

template <typename T, int count>
struct alignas(sizeof(T) * count) RdPiece {
  T at[count];
};

template <typename Float, typename Integer>
RD_INLINE Integer rd_saturate(Float x, Integer lowest, Integer highest) {
  return x != x ? 0 : x <= Float(lowest) ? lowest : x >= Float(highest) ? highest : Integer(x);
}

template <typename T>
RD_INLINE T rd_minimum(T a, T b) {
  return a < b || a != a ? a : b;
}

template <typename T>
RD_INLINE T rd_maximum(T a, T b) {
  return a > b || a != a ? a : b;
}

// For targets with no instructions that round to bfloat16, or round pairs.
#define RD_DEFINE_PLAIN_ROUNDING                                         \
  RD_INLINE u16 rd_to_bfloat16(f32 x) {                                  \
    const u32 bits = rd_to_bits(x);                                      \
    return x != x ? 0x7fc0 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16; \
  }                                                                      \
  RD_INLINE u32 rd_to_bfloat16_pair(f32 a, f32 b) {                      \
    return rd_to_bfloat16(a) | u32(rd_to_bfloat16(b)) << 16;             \
  }                                                                      \
  RD_INLINE u32 rd_to_float16_pair(f32 a, f32 b) { return rd_to_float16(a) | u32(rd_to_float16(b)) << 16; }
