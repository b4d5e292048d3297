
// What emitted HIP statements call. It includes no header, not even hiprtc's own, so it speaks to the
// compiler in built-ins. RD_WAVE_SIZE is defined before it.

#define RD_SHARED __attribute__((shared, aligned(16)))
#define RD_VECTOR(type, count) type __attribute__((vector_size(sizeof(type) * count)))

// A struct that is only ever copied whole would stay in scratch memory.
typedef RD_VECTOR(u32, 4) RdCopy;

// One launch cannot hold every grid, so a kernel is told where its own part starts.
#define rd_group_id() (first_group + __builtin_amdgcn_workgroup_id_x())
RD_INLINE i32 rd_thread_id() { return __builtin_amdgcn_workitem_id_x(); }
RD_INLINE u32 rd_wave_lane() { return __builtin_amdgcn_workitem_id_x() % RD_WAVE_SIZE; }

RD_INLINE void rd_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// LLVM sinks WMMA, DPP and permlane instructions to where their results are used, even into a branch that
// only some lanes take, and spills their operands on the way. It may not move an `asm` that way.
template <typename T>
RD_INLINE T rd_pinned(T result) {
  asm("" : "+v"(result));
  return result;
}

// The cheapest instruction that reaches as far as `bits`.
template <int bits>
RD_INLINE u32 rd_exchange_word(u32 word) {
  if constexpr (bits < 4) {
    // Two bits for each of four neighbours say which of them it reads.
    return rd_pinned(__builtin_amdgcn_mov_dpp(word, 0xe4 ^ (bits * 0x55), 0xf, 0xf, true));
#if RD_WAVE_SIZE == 32
  } else if constexpr (bits == 16) {
    return rd_pinned(__builtin_amdgcn_permlanex16(word, word, 0x76543210, 0xfedcba98, false, false));
#endif
  } else if constexpr (bits < 32) {
    // Five bits each of the masks for and, or and xor.
    return __builtin_amdgcn_ds_swizzle(word, 0x1f | bits << 10);
  } else {
    return __builtin_amdgcn_ds_bpermute((rd_wave_lane() ^ bits) * 4, word);
  }
}

template <int bits, typename T>
RD_INLINE T rd_exchange(T value) {
  if constexpr (sizeof(T) == 8) {
    const u64 words = __builtin_bit_cast(u64, value);
    const u64 low = rd_exchange_word<bits>(u32(words));
    return __builtin_bit_cast(T, low | u64(rd_exchange_word<bits>(u32(words >> 32))) << 32);
  } else if constexpr (sizeof(T) == 4) {
    return __builtin_bit_cast(T, rd_exchange_word<bits>(__builtin_bit_cast(u32, value)));
  } else {
    return T(rd_exchange_word<bits>(u32(value)));
  }
}
#define rd_shuffle_xor(value, bits) rd_exchange<bits>(value)

#define rd_atomic_add(at, x) __hip_atomic_fetch_add(at, x, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)
#define rd_atomic_maximum(at, x) __hip_atomic_fetch_max(at, x, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)

RD_INLINE f32 rd_f32_from_bits(u32 bits) { return __builtin_bit_cast(f32, bits); }
RD_INLINE f64 rd_f64_from_bits(u64 bits) { return __builtin_bit_cast(f64, bits); }
RD_INLINE u32 rd_to_bits(f32 x) { return __builtin_bit_cast(u32, x); }
RD_INLINE u64 rd_to_bits(f64 x) { return __builtin_bit_cast(u64, x); }

RD_INLINE f32 rd_from_bfloat16(u16 bits) { return rd_f32_from_bits(u32(bits) << 16); }
RD_INLINE f32 rd_from_float16(u16 bits) { return f32(__builtin_bit_cast(_Float16, bits)); }
RD_INLINE u16 rd_to_float16(f32 x) { return __builtin_bit_cast(u16, _Float16(x)); }
RD_DEFINE_PLAIN_ROUNDING

// `single` and `twofold` are the float32 and the float64 function.
#define RD_UNARY(name, single, twofold)           \
  RD_INLINE f32 name(f32 x) { return single(x); } \
  RD_INLINE f64 name(f64 x) { return twofold(x); }
#define RD_BUILT_IN(name, function) RD_UNARY(name, __builtin_##function##f, __builtin_##function)
RD_BUILT_IN(rd_abs, fabs)
RD_BUILT_IN(rd_sqrt, sqrt)
RD_BUILT_IN(rd_floor, floor)
RD_BUILT_IN(rd_ceil, ceil)
RD_BUILT_IN(rd_trunc, trunc)
RD_BUILT_IN(rd_round, rint)
RD_INLINE f32 rd_fma(f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); }
RD_INLINE f64 rd_fma(f64 a, f64 b, f64 c) { return __builtin_fma(a, b, c); }
RD_INLINE f32 rd_reciprocal(f32 x) { return __builtin_amdgcn_rcpf(x); }
RD_INLINE f64 rd_reciprocal(f64 x) { return 1 / x; }

// The rest comes from OCML, the device library that hiprtc links.
#define RD_DECLARE extern "C" __attribute__((device, const))
#define RD_OCML_UNARY(function)                \
  RD_DECLARE f32 __ocml_##function##_f32(f32); \
  RD_DECLARE f64 __ocml_##function##_f64(f64); \
  RD_UNARY(rd_##function, __ocml_##function##_f32, __ocml_##function##_f64)
#define RD_OCML_BINARY(name, function)                                       \
  RD_DECLARE f32 __ocml_##function##_f32(f32, f32);                          \
  RD_DECLARE f64 __ocml_##function##_f64(f64, f64);                          \
  RD_INLINE f32 name(f32 a, f32 b) { return __ocml_##function##_f32(a, b); } \
  RD_INLINE f64 name(f64 a, f64 b) { return __ocml_##function##_f64(a, b); }
RD_OCML_UNARY(exp)
RD_OCML_UNARY(expm1)
RD_OCML_UNARY(log)
RD_OCML_UNARY(log1p)
RD_OCML_UNARY(sin)
RD_OCML_UNARY(cos)
RD_OCML_UNARY(tanh)
RD_OCML_UNARY(erf)
RD_OCML_BINARY(rd_pow, pow)
RD_OCML_BINARY(rd_modulo, fmod)
RD_DECLARE f64 __ocml_exp2_f64(f64);
RD_UNARY(rd_exp2, __builtin_amdgcn_exp2f, __ocml_exp2_f64)
