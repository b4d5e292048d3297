
// What emitted CUDA statements call. It includes no toolkit header, since users may have none.

extern __shared__ __align__(16) u8 rd_shared[];

// A kernel lets the next one start early, and then waits for the results of the one before.
#if __CUDA_ARCH__ >= 900
RD_INLINE void rd_release_next_kernel() { asm volatile("griddepcontrol.launch_dependents;"); }
RD_INLINE void rd_await_last_kernel() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
RD_INLINE void rd_prefetch(const void* global, u32 bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(global), "r"(bytes));
}
#else
RD_INLINE void rd_release_next_kernel() {}
RD_INLINE void rd_await_last_kernel() {}
#endif

RD_INLINE void rd_begin_kernel() {
  rd_release_next_kernel();
  rd_await_last_kernel();
}

RD_INLINE i32 rd_group_id() { return blockIdx.x; }
RD_INLINE i32 rd_thread_id() { return threadIdx.x; }
RD_INLINE void rd_barrier() { __syncthreads(); }

template <typename T>
RD_INLINE T rd_shuffle_xor(T value, int bits) {
  return T(__shfl_xor_sync(0xffffffffu, +value, bits));
}

RD_INLINE f32 rd_f32_from_bits(u32 bits) { return __uint_as_float(bits); }
RD_INLINE f64 rd_f64_from_bits(u64 bits) { return __longlong_as_double(bits); }
RD_INLINE u32 rd_to_bits(f32 x) { return __float_as_uint(x); }
RD_INLINE u64 rd_to_bits(f64 x) { return __double_as_longlong(x); }

RD_INLINE f32 rd_from_bfloat16(u16 bits) { return __uint_as_float(u32(bits) << 16); }

RD_INLINE f32 rd_from_float16(u16 bits) {
  f32 x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

RD_INLINE u16 rd_to_float16(f32 x) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

#if __CUDA_ARCH__ >= 800
#define RD_INSTRUCTION(result, constraint, name, instruction) \
  RD_INLINE result name(f32 a, f32 b) {                       \
    result out;                                               \
    asm(instruction : constraint(out) : "f"(a), "f"(b));      \
    return out;                                               \
  }
RD_INSTRUCTION(u32, "=r", rd_to_bfloat16_pair, "cvt.rn.bf16x2.f32 %0, %2, %1;")
RD_INSTRUCTION(u32, "=r", rd_to_float16_pair, "cvt.rn.f16x2.f32 %0, %2, %1;")
RD_INSTRUCTION(f32, "=f", rd_minimum, "min.NaN.f32 %0, %1, %2;")
RD_INSTRUCTION(f32, "=f", rd_maximum, "max.NaN.f32 %0, %1, %2;")
RD_INLINE u16 rd_to_bfloat16(f32 x) { return u16(rd_to_bfloat16_pair(x, 0.0f)); }
#else
RD_DEFINE_PLAIN_ROUNDING
#endif

RD_INLINE f32 rd_exp2(f32 x) {
  f32 power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
}
RD_INLINE f64 rd_exp2(f64 x) { return exp2(x); }

// A division would branch to a slow path, which keeps neighbouring elements from overlapping.
RD_INLINE f32 rd_reciprocal(f32 x) {
  f32 inverse;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(x));
  return inverse;
}
RD_INLINE f64 rd_reciprocal(f64 x) { return 1 / x; }

// The reciprocal of a square root is one instruction, where the exact root alone takes ten.
RD_INLINE f32 rd_reciprocal_root(f32 x) {
  f32 inverse;
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(x));
  return inverse;
}

// Macros, so that the compiler only looks at the functions that a kernel uses.
#define rd_atomic_add atomicAdd
#define rd_atomic_maximum atomicMax
#define rd_abs fabs
#define rd_modulo fmod
#define rd_fma fma
#define rd_sqrt sqrt
#define rd_floor floor
#define rd_ceil ceil
#define rd_trunc trunc
#define rd_round rint
#define rd_exp exp
#define rd_expm1 expm1
#define rd_log log
#define rd_log1p log1p
#define rd_sin sin
#define rd_cos cos
#define rd_tanh tanh
#define rd_erf erf
#define rd_pow pow
