// The built-ins of AMD's compiler, as its ISA manuals define the instructions behind them. The matrix layouts
// are the formulas of AMD's Matrix Instruction Calculator.

static const Workgroup* workgroup;

#define always_inline unused
#define asm(...)
#define __builtin_amdgcn_workgroup_id_x() (workgroup->group)
#define __builtin_amdgcn_workitem_id_x() (workgroup->thread)
#define __builtin_amdgcn_s_barrier() workgroup->barrier()
#define __builtin_amdgcn_fence(order, scope)
#define __builtin_amdgcn_rcpf(x) (1.0f / (x))
#define __builtin_amdgcn_exp2f __builtin_exp2f
// Threads take turns, so every update is atomic.
#define __hip_atomic_fetch_add(at, x, order, scope) (*(at) += (x))
#define __hip_atomic_fetch_max(at, x, order, scope) (*(at) = *(at) > (x) ? *(at) : (x))

#define UNARY(name)                                                                       \
  extern "C" inline float __ocml_##name##_f32(float x) { return __builtin_##name##f(x); } \
  extern "C" inline double __ocml_##name##_f64(double x) { return __builtin_##name(x); }
#define BINARY(name)                                                                                  \
  extern "C" inline float __ocml_##name##_f32(float a, float b) { return __builtin_##name##f(a, b); } \
  extern "C" inline double __ocml_##name##_f64(double a, double b) { return __builtin_##name(a, b); }
UNARY(exp)
UNARY(exp2)
UNARY(expm1)
UNARY(log)
UNARY(log1p)
UNARY(sin)
UNARY(cos)
UNARY(tanh)
UNARY(erf)
BINARY(pow)
BINARY(fmod)

inline unsigned own_lane() { return workgroup->thread % WAVE_SIZE; }

inline unsigned word_of_lane(unsigned word, unsigned lane) {
  return *(const unsigned*)(workgroup->publish(&word, sizeof(word)) + lane * published_bytes);
}

// Only the mode `quad_perm`.
inline unsigned __builtin_amdgcn_mov_dpp(unsigned word, int control, int rows, int banks, bool) {
  if (control > 0xff || rows != 0xf || banks != 0xf) workgroup->fault("an unknown DPP mode");
  return word_of_lane(word, own_lane() / 4 * 4 + (control >> own_lane() % 4 * 2 & 3));
}

// Only the mode with three bit masks, which works within 32 lanes.
inline unsigned __builtin_amdgcn_ds_swizzle(unsigned word, int offset) {
  if (offset >= 0x8000) workgroup->fault("an unknown swizzle mode");
  const unsigned within = ((own_lane() & offset & 31) | (offset >> 5 & 31)) ^ (offset >> 10 & 31);
  return word_of_lane(word, own_lane() / 32 * 32 + within);
}

inline unsigned __builtin_amdgcn_ds_bpermute(unsigned byte_address, unsigned word) {
  return word_of_lane(word, byte_address / 4 % WAVE_SIZE);
}

// Each lane picks one of the other row of sixteen, with four bits of the selectors.
inline unsigned __builtin_amdgcn_permlanex16(unsigned, unsigned word, unsigned low, unsigned high, bool,
                                             bool) {
  const unsigned picked = (own_lane() % 16 < 8 ? low : high) >> own_lane() % 8 * 4 & 15;
  return word_of_lane(word, (own_lane() / 16 ^ 1) * 16 + picked);
}

inline float widen(_Float16 x) { return x; }
inline float widen(short bfloat16) { return __builtin_bit_cast(float, unsigned(bfloat16) << 16); }

template <typename Half, int count>
struct Operands {
  Half a[count];
  Half b[count];
};

template <typename Half, int count, typename Vector>
auto publish_operands(Vector a, Vector b) {
  static_assert(sizeof(Vector) == count * sizeof(Half));
  const Vector both[] = {a, b};
  const unsigned char* wave = workgroup->publish(both, sizeof(both));
  return [wave](unsigned lane) { return (const Operands<Half, count>*)(wave + lane * published_bytes); };
}

// A[i][k] is element k % 4 of lane 16 * (k / 4) + i, and B[k][j] likewise with j. D[i][j] is element i % 4 of
// lane 16 * (i / 4) + j.
template <typename Half, typename Vector, typename Sums>
Sums mfma(Vector a, Vector b, Sums sums, int, int, int) {
  static_assert(WAVE_SIZE == 64 && sizeof(Sums) == 4 * sizeof(float));
  const auto lane = publish_operands<Half, 4>(a, b);
  for (unsigned element = 0; element < 4; ++element) {
    const unsigned i = own_lane() / 16 * 4 + element, j = own_lane() % 16;
    for (unsigned k = 0; k < 16; ++k)
      sums[element] += widen(lane(k / 4 * 16 + i)->a[k % 4]) * widen(lane(k / 4 * 16 + j)->b[k % 4]);
  }
  return sums;
}

// A[i][k] is element k of lanes i and i + 16, and B[k][j] likewise with j. D[i][j] is element i / 2 of lane
// 16 * (i % 2) + j.
template <typename Half, typename Vector, typename Sums>
Sums wmma(Vector a, Vector b, Sums sums) {
  static_assert(WAVE_SIZE == 32 && sizeof(Sums) == 8 * sizeof(float));
  const auto lane = publish_operands<Half, 16>(a, b);
  if (__builtin_memcmp(lane(own_lane()), lane(own_lane() ^ 16), 2 * sizeof(Vector)) != 0)
    workgroup->fault("the halves of a wave gave WMMA different operands");
  for (unsigned element = 0; element < 8; ++element) {
    const Half *row = lane(element * 2 + own_lane() / 16)->a, *column = lane(own_lane() % 16)->b;
    for (unsigned k = 0; k < 16; ++k) sums[element] += widen(row[k]) * widen(column[k]);
  }
  return sums;
}

#define __builtin_amdgcn_mfma_f32_16x16x16f16 mfma<_Float16>
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k mfma<short>
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32 wmma<_Float16>
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32 wmma<short>
