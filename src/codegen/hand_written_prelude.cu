// The 16-bit floats of hand-written CUDA and HIP, which convert to and from float.

struct bfloat16 {
  unsigned short bits;

  bfloat16() = default;
  __device__ bfloat16(float x) {
    const unsigned word = __float_as_uint(x);
    bits = x != x ? 0x7fc0 : (word + 0x7fff + ((word >> 16) & 1)) >> 16;
  }
  __device__ operator float() const { return __uint_as_float(unsigned(bits) << 16); }
};

#ifdef __CUDA_ARCH__
struct float16 {
  unsigned short bits;

  float16() = default;
  __device__ float16(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __device__ operator float() const {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
};
#else
typedef _Float16 float16;
#endif
