
// 16 x 16 matrix fragments: on MFMA in waves of 64, and on RDNA 3's WMMA in waves of 32.
//
// Both instructions give a thread part of one column of their result, and take part of one row of their first
// operand. So they are handed the transposed product, right' @ left'. A thread then holds runs of four
// neighbours in one row of an accumulator, just as of a left fragment: turning one into the other moves
// nothing, a row is reduced mostly within a thread, and a run is stored with one instruction.

constexpr int rd_share = 256 / RD_WAVE_SIZE;
typedef RD_VECTOR(f32, rd_share) RdSums;

RD_INLINE i32 rd_matrix_row(int) { return rd_wave_lane() % 16; }
RD_INLINE i32 rd_matrix_column(int lane) { return rd_wave_lane() / 16 * 4 + lane % 4 + lane / 4 * 8; }

// An operand as the instruction takes it, in pairs of neighbours along k.
#if RD_WAVE_SIZE == 64
constexpr int rd_operand_size = 4;
typedef RD_VECTOR(u32, 2) RdOperand;
#define RD_MULTIPLY_FLOAT16(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0)
#define RD_MULTIPLY_BFLOAT16(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, 0, 0, 0)

RD_INLINE RdOperand rd_operand(u32 a, u32 b) { return RdOperand{a, b}; }
RD_INLINE u32 rd_operand_part(RdOperand operand, int part) { return operand[part]; }
RD_INLINE i32 rd_operand_start() { return rd_matrix_column(0); }
RD_INLINE i32 rd_right_column() { return rd_wave_lane() % 16; }
#else
// WMMA wants all sixteen k in both halves of the wave, where a fragment has eight in each.
constexpr int rd_operand_size = 16;
typedef RD_VECTOR(u32, 8) RdOperand;
#define RD_MULTIPLY_FLOAT16(a, b, c) rd_pinned(__builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c))
#define RD_MULTIPLY_BFLOAT16(a, b, c) rd_pinned(__builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(a, b, c))

RD_INLINE RdOperand rd_operand(u32 a, u32 b, u32 c, u32 d) {
  const u32 e = rd_exchange<16>(a), f = rd_exchange<16>(b), g = rd_exchange<16>(c), h = rd_exchange<16>(d);
  return rd_wave_lane() < 16 ? RdOperand{a, b, e, f, c, d, g, h} : RdOperand{e, f, a, b, g, h, c, d};
}
RD_INLINE u32 rd_operand_part(RdOperand operand, int part) {
  const int lower = part / 2 * 4 + part % 2;
  return rd_wave_lane() < 16 ? operand[lower] : operand[lower + 2];
}
RD_INLINE i32 rd_operand_start() { return 0; }
// The result's lines alternate between the halves of the wave. Loading the columns in this order undoes that.
RD_INLINE i32 rd_right_column() {
  const u32 line = rd_wave_lane() % 16;
  return line % 2 * 4 + line / 2 % 4 + line / 8 * 8;
}
#endif

template <bool left>
RD_INLINE i32 rd_operand_line() {
  return left ? rd_matrix_row(0) : rd_right_column();
}

// From a tile whose neighbours along k are neighbours in memory.
template <bool left>
RD_INLINE RdOperand rd_load_operand(const u16* tile, i32 stride) {
  constexpr int words = rd_operand_size < 8 ? 2 : 4;
  const auto* pieces =
      (const RdPiece<u32, words>*)(tile + rd_operand_line<left>() * stride + rd_operand_start());
  RdOperand operand;
#pragma unroll
  for (int i = 0; i < rd_operand_size / 2; ++i) operand[i] = pieces[i / words].at[i % words];
  return operand;
}

// From a tile that lies the other way.
template <bool left>
RD_INLINE u32 rd_gather_part(const u16* tile, i32 stride, int part) {
  const u16* first = tile + rd_matrix_column(2 * part) * stride + rd_operand_line<left>();
  return first[0] | u32(first[stride]) << 16;
}

RD_INLINE void rd_matrix_store(f32* tile, i32 stride, RdSums sums) {
#pragma unroll
  for (int i = 0; i < rd_share; i += 4) {
    *(RdPiece<f32, 4>*)(tile + rd_matrix_row(i) * stride +
                        rd_matrix_column(i)) = {{sums[i], sums[i + 1], sums[i + 2], sums[i + 3]}};
  }
}

RD_INLINE RdSums rd_multiply_float16(RdOperand left, RdOperand right, RdSums sums) {
  typedef RD_VECTOR(_Float16, rd_operand_size) Halves;
  return RD_MULTIPLY_FLOAT16(Halves(right), Halves(left), sums);
}

RD_INLINE RdSums rd_multiply_bfloat16(RdOperand left, RdOperand right, RdSums sums) {
  typedef RD_VECTOR(i16, rd_operand_size) Halves;
  return RD_MULTIPLY_BFLOAT16(Halves(right), Halves(left), sums);
}
