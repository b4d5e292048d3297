// A few rows of 16-bit floats by a matrix of 4-bit codes. Decoding one code at a time would take longer than
// reading it, so codes are decoded in pairs and multiplied on the tensor cores, a group of 32 at a time. Each
// group's sums are then scaled in float32. It follows the types and constants that hopper_matvec.cpp writes.

// As in hopper_matvec.cpp.
struct Problem {
  int m, n;
};

constexpr int warp_threads = 32;
constexpr int threads = column_warps * depth_warps * warp_threads;
constexpr int warp_columns = 16;  // Of the result. They are rows of codes, and the instruction's rows.
constexpr int tile_columns = column_warps * warp_columns;
constexpr int mma_rows = 8;  // Of the result.
constexpr int row_parts = (rows + mma_rows - 1) / mma_rows;

constexpr int group_codes = 32;
constexpr int block_groups = 8;  // A warp takes one block of each row from a stage.
constexpr int block_codes = block_groups * group_codes;
constexpr int block_pieces = is_q4_k ? 9 : 8;
constexpr int stage_codes = depth_warps * block_codes;
constexpr int piece_bytes = 16;

using Piece = RdPiece<u32, 4>;
using Totals = f32[row_parts][4];

RD_INLINE u32 lane_index() { return threadIdx.x % warp_threads; }
RD_INLINE u32 quad_index() { return lane_index() / 4; }
RD_INLINE u32 shared_address(const void* pointer) { return u32(__cvta_generic_to_shared(pointer)); }

template <bool is_cached>
RD_INLINE void copy_piece(const Piece* destination, const Piece* source, bool is_real) {
#define RD_COPY(kind)                                                                                   \
  asm volatile("cp.async." kind " [%0], [%1], 16, %2;" ::"r"(shared_address(destination)), "l"(source), \
               "r"(is_real ? piece_bytes : 0)                                                           \
               : "memory")
  if constexpr (is_cached) {
    RD_COPY("ca.shared.global");
  } else {
    RD_COPY("cg.shared.global.L2::128B");
  }
#undef RD_COPY
}

// Rows of pieces in shared memory. Each eight pieces of a row are permuted, so that the rows which are read
// together, `together` pieces from each, lie in different banks.
template <int count, int width, int together>
struct Lines {
  static constexpr int swizzled_pieces = 8;

  RD_INLINE const Piece* at(u32 line, u32 piece) const {
    return &pieces[line][piece ^ line * together % swizzled_pieces];
  }

  // Starts to copy the pieces from `first` on of rows that have `row_pieces`. Past the end of a row it writes
  // zeros, and past the last row it repeats that one. Rows that other workgroups read too stay in the cache.
  template <int row_pieces, bool is_common>
  RD_INLINE void copy(const void* source, int first_row, int row_stop, int first) {
    // Few rows to a thread take few addresses, but neighbours must share whole cache lines.
    constexpr int line_threads = threads / count > 8 ? threads / count : 8;
#pragma unroll
    for (int pass = 0; pass < count; pass += threads / line_threads) {
      const u32 line = pass + threadIdx.x / line_threads, own = threadIdx.x % line_threads;
      const Piece* row =
          static_cast<const Piece*>(source) + u64(min(first_row + line, row_stop - 1)) * row_pieces;
#pragma unroll
      for (int start = 0; start < width; start += line_threads) {
        if (start + line_threads > width && start + own >= width) break;
        const bool is_real = row_pieces % width == 0 || first + start + own < row_pieces;
        copy_piece<is_common>(at(line, own) + start, is_real ? row + first + own + start : row, is_real);
      }
    }
  }

  Piece pieces[count][(width + swizzled_pieces - 1) / swizzled_pieces * swizzled_pieces];
};

struct Stage {
  Lines<tile_columns, depth_warps * block_pieces, 1> codes;
  Lines<rows, stage_codes / 8, is_q4_k ? 2 : 4> plain;
};

// For each row of a warp's block: the groups' scales, and their minimums or zero points.
using Factors = RdPiece<f32, 4>[2][warp_columns][block_groups / 4 + 1];

struct Shared {
  Stage stages[stage_count];
  Factors factors[column_warps * depth_warps];
};
static_assert(sizeof(Shared) == shared_bytes);

// A selector's nibble picks a byte of `low` or `high`. With 8 added, it repeats that byte's top bit.
RD_INLINE u32 pick_bytes(u32 low, u32 high, u32 selector) {
  u32 picked;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(picked) : "r"(low), "r"(high), "r"(selector));
  return picked;
}

RD_INLINE u32 pair_of(f32 value) {
  return is_bfloat16 ? rd_to_bfloat16_pair(value, value) : rd_to_float16_pair(value, value);
}

// A code alone in 16 bits is a subnormal float. Times the largest power of two, it counts in these units.
constexpr f32 code_unit = is_bfloat16 ? 0x1p-6f : 0x1p-9f;
constexpr u32 low_nibbles = 0x0f0f0f0f;

// Two codes, from the bytes `first` and `second` of the two words, plus `offsets`. It is exact.
RD_INLINE u32 decode_pair(u32 low, u32 high, int first, int second, u32 offsets) {
  constexpr u32 largest_powers = is_bfloat16 ? 0x7f007f00 : 0x78007800;
  u32 pair = pick_bytes(low, high, 0x8080 | second << 8 | first);
  asm("fma.rn." RD_OPERAND_TYPE "x2 %0, %0, %1, %2;" : "+r"(pair) : "r"(largest_powers), "r"(offsets));
  return pair;
}

// In each format, two pieces hold two groups, and a thread has one word of either piece. That is four pairs
// of codes from each group.

// Codes in order, with scales and zero points in arrays of their own.
class PlainFormat {
 public:
  // Starts to load this thread's share of a block's factors.
  RD_INLINE void fetch(const Problem& problem, const Arguments& arguments, int first_column, int block) {
    const u32 group = min(block * block_groups + lane_index() % block_groups, depth / group_codes - 1);
#pragma unroll
    for (int i = 0; i < shares; ++i) {
      const u32 row = min(first_column + row_of(i), problem.n - 1);
      const Index at = (scale_rows > 0 ? Index(row / scale_rows) * row_scales : 0) + group / scale_groups;
      if constexpr (has_scales) scales_[i] = static_cast<const Scale*>(arguments.bindings[2])[at];
      if constexpr (has_zero_points)
        zero_points_[i] = static_cast<const ZeroPoint*>(arguments.bindings[2 + has_scales])[at];
    }
  }

  RD_INLINE void put(Factors& factors, const Stage&, int /*first_line*/, int /*block*/) const {
    const int group = lane_index() % block_groups;
#pragma unroll
    for (int i = 0; i < shares; ++i) {
      factors[0][row_of(i)][group / 4].at[group % 4] = has_scales ? RD_WIDEN_SCALE(scales_[i]) : 1;
      if constexpr (has_zero_points)
        factors[1][row_of(i)][group / 4].at[group % 4] =
            rd_f32_from_bits(pair_of(-zero_points_[i] * code_unit));
    }
  }

  static RD_INLINE u32 pair(const u32 (&words)[2], int group, int index, f32 second_factor) {
    // With its top bit flipped, a signed code has a zero point of 8.
    const u32 word = words[group] ^ (is_signed ? 0x88888888 : 0);
    const u32 low = word & low_nibbles, high = word >> 4 & low_nibbles;
    return decode_pair(high_nibble_first ? high : low, high_nibble_first ? low : high, index, 4 + index,
                       has_zero_points ? rd_to_bits(second_factor) : pair_of(-8 * code_unit));
  }

  // What meets this thread's pairs in a row of the plain operand. `first` is an even group's first piece.
  static RD_INLINE Piece plain_pairs(const Stage& stage, u32 row, int first, int group) {
    return stage.plain.at(row, 4 * group + lane_index() % 4)[first];
  }

 private:
  static constexpr int shares = warp_columns * block_groups / warp_threads;
  static RD_INLINE u32 row_of(int i) {
    return i * (warp_threads / block_groups) + lane_index() / block_groups;
  }

  Scale scales_[shares];
  ZeroPoint zero_points_[shares];
};

// See `read_q4_k` in packed_reader.cpp.
class Q4KFormat {
 public:
  RD_INLINE void fetch(const Problem&, const Arguments&, int, int) {}

  // Each thread works out four groups of one row.
  RD_INLINE void put(Factors& factors, const Stage& stage, int first_line, int block) const {
    const int row = lane_index() % warp_columns, half = lane_index() / warp_columns;
    const Piece head = *stage.codes.at(first_line + row, block * block_pieces);
#pragma unroll
    for (int which = 0; which < 2; ++which) {
      const u32 word = head.at[1 + which];
      const u32 bytes =
          half == 0 ? word & 0x3f3f3f3f : (head.at[3] >> 4 * which & low_nibbles) | (word >> 2 & 0x30303030);
      const f32 factor = rd_from_float16(head.at[0] >> 16 * which);
      RdPiece<f32, 4> values;
#pragma unroll
      for (int i = 0; i < 4; ++i) values.at[i] = factor * f32(u8(bytes >> 8 * i));
      factors[which][row][half] = values;
    }
  }

  static RD_INLINE u32 pair(const u32 (&words)[2], int group, int index, f32 /*second_factor*/) {
    return decode_pair(words[index / 2] >> 4 * group & low_nibbles, 0, index % 2 * 2, index % 2 * 2 + 1, 0);
  }

  static RD_INLINE Piece plain_pairs(const Stage& stage, u32 row, int first, int group) {
    const auto pairs_in = [&](int half) {
      const Piece* piece = stage.plain.at(row, 4 * group + 2 * half + lane_index() / 2 % 2) + first;
      return reinterpret_cast<const RdPiece<u32, 2>*>(piece)[lane_index() % 2];
    };
    const RdPiece<u32, 2> early = pairs_in(0), late = pairs_in(1);
    return {{early.at[0], early.at[1], late.at[0], late.at[1]}};
  }
};

using Format = RD_FORMAT;

// Lane l has the rows `l / 4` and `l / 4 + 8` of `a` in turn. Its `sums[i]` is for the row `l / 4 + i / 2 *
// 8` of `a`, and the column `l % 4 * 2 + i % 2` of `b`.
RD_INLINE void mma(f32 (&sums)[4], const u32* a, const u32* b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32." RD_OPERAND_TYPE "." RD_OPERAND_TYPE
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// `factors` are this group's, for each of the thread's two rows of codes.
RD_INLINE void add_group(Totals& totals, const u32 (&pairs)[8], const f32 (&factors)[2][2],
                         const Stage& stage, int first_piece, int group) {
#pragma unroll
  for (int part = 0; part < row_parts; ++part) {
    const Piece plain =
        Format::plain_pairs(stage, (part * mma_rows + quad_index()) % rows, first_piece, group);
    const u32 unit = pair_of(code_unit), units[4] = {unit, unit, unit, unit};
    f32 sums[4] = {}, plain_sums[4] = {};
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      mma(sums, pairs + 4 * half, plain.at + 2 * half);
      if constexpr (is_q4_k) mma(plain_sums, units, plain.at + 2 * half);
    }
#pragma unroll
    for (int i = 0; i < 4; i += rows == 1 ? 2 : 1) {
      totals[part][i] = fma(sums[i], factors[0][i / 2], totals[part][i]);
      if constexpr (is_q4_k) totals[part][i] = fma(plain_sums[i], -factors[1][i / 2], totals[part][i]);
    }
  }
}

RD_INLINE void add_block(Totals& totals, const Stage& stage, const Factors& factors, int first_line,
                         int block) {
  const u32 line = first_line + lane_index() % warp_columns;
  const u32 first_piece = block * block_pieces + is_q4_k + lane_index() / warp_columns;
  // Unrolled, it would keep every group's sums in registers until its end.
#pragma unroll 1
  for (int half = 0; half < block_groups / 4; ++half) {
    RdPiece<f32, 4> loaded[2][2];
#pragma unroll
    for (int i = 0; i < 4; ++i) loaded[i / 2][i % 2] = factors[i / 2][quad_index() + i % 2 * 8][half];
    u32 words[2][2];
#pragma unroll
    for (int at = 0; at < 4; ++at) {
      const int group = 4 * half + at;
      if (at % 2 == 0) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0][0]), "=r"(words[1][0]), "=r"(words[0][1]), "=r"(words[1][1])
                     : "r"(shared_address(stage.codes.at(line, first_piece + group)))
                     : "memory");
      }
      f32 own[2][2];
#pragma unroll
      for (int i = 0; i < 4; ++i) own[i / 2][i % 2] = loaded[i / 2][i % 2].at[at];
      u32 pairs[8];
#pragma unroll
      for (int i = 0; i < 8; ++i) pairs[i] = Format::pair(words[i % 2], at % 2, i / 2, own[1][i % 2]);
      add_group(totals, pairs, own, stage, 4 * (block * block_groups + group - at % 2), at % 2);
    }
  }
}

// Adds up the warps that split k, and runs the fused steps.
RD_INLINE void finish(const Problem& problem, const Arguments& arguments, const Totals& totals,
                      int first_line, int block) {
  auto& sums = *reinterpret_cast<f32(*)[depth_warps][rows][tile_columns]>(rd_shared);
  static_assert(sizeof(sums) <= sizeof(Shared));
  __syncthreads();
#pragma unroll
  for (int i = 0; i < 4 * row_parts; ++i) {
    const int row = i / 4 * mma_rows + lane_index() % 4 * 2 + i % 2;
    if (row < rows) sums[block][row][first_line + quad_index() + i / 2 % 2 * 8] = totals[i / 4][i % 4];
  }
  __syncthreads();
#pragma unroll 1
  for (int at = threadIdx.x * lanes; at < problem.m * tile_columns; at += threads * lanes) {
    const int row = at / tile_columns, column = blockIdx.x * tile_columns + at % tile_columns;
    if (column >= problem.n) continue;
    f32 values[lanes] = {};
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) {
#pragma unroll
      for (int warp = 0; warp < depth_warps; ++warp)
        values[lane] += sums[warp][row][at % tile_columns + lane];
      values[lane] *= 1 / code_unit;
    }
    epilogue(arguments, 0, row, column, RD_VALUES);
  }
}

extern "C" __global__ void __launch_bounds__(threads, resident_groups)
    hopper_matvec(const __grid_constant__ Problem problem, const __grid_constant__ Arguments arguments) {
  constexpr int steps = (depth + stage_codes - 1) / stage_codes;
  Shared& shared = *reinterpret_cast<Shared*>(rd_shared);
  const int warp = __shfl_sync(0xffffffffu, threadIdx.x / warp_threads, 0);
  const int block = warp % depth_warps, first_line = warp / depth_warps * warp_columns;
  const int first_column = blockIdx.x * tile_columns;
  const auto copy = [&](int step) {
    constexpr int code_width = depth_warps * block_pieces, plain_width = stage_codes / 8;
    Stage& stage = shared.stages[u32(step) % stage_count];
    if (step < steps) {
      stage.codes.copy<row_bytes / piece_bytes, false>(arguments.bindings[1], first_column, problem.n,
                                                       step * code_width);
      stage.plain.copy<depth / 8, true>(arguments.bindings[0], 0, problem.m, step * plain_width);
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  };
  rd_begin_kernel();

  Format format;
  format.fetch(problem, arguments, first_column + first_line, block);
#pragma unroll
  for (int step = 0; step < stage_count - 1; ++step) copy(step);
  Totals totals = {};
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    asm volatile("cp.async.wait_group %0;" ::"n"(stage_count - 2) : "memory");
    __syncthreads();
    const Stage& stage = shared.stages[u32(step) % stage_count];
    copy(step + stage_count - 1);
    format.put(shared.factors[warp], stage, first_line, block);
    format.fetch(problem, arguments, first_column + first_line, (step + 1) * depth_warps + block);
    __syncwarp();
    add_block(totals, stage, shared.factors[warp], first_line, block);
  }
  finish(problem, arguments, totals, first_line, block);
}
