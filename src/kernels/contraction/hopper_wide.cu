// Products of float64 on the tensor cores, which take them from registers. float32 is widened on the way
// there: they multiply float64 as fast as the plain cores do float32, and need far fewer instructions and
// loads for it. It follows hopper_gemm.cu.

constexpr int mma_columns = 8;
constexpr int mma_depth = 16;
constexpr int quad_threads = 4;  // They share a row of `a` and a column of `b`, and split k.
constexpr int mma_parts = mma_depth / quad_threads;

// `sums += a @ b` for 16 rows. Lane l has the rows `l / 4` and `l / 4 + 8` of `a` in turn, and the column
// `l / 4` of `b`. The sums lie as wgmma's do.
RD_INLINE void mma(f64* sums, const f64* a, const f64* b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, "
      "{%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}, {%0, %1, %2, %3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(a[4]), "d"(a[5]), "d"(a[6]), "d"(a[7]), "d"(b[0]),
        "d"(b[1]), "d"(b[2]), "d"(b[3]));
}

// The order along k is free, so a quad's thread takes `thread_k() ^ part_k(part)` for each part of a stage.
// With these bits no load meets a bank conflict, whichever way an operand's lines run.
RD_INLINE u32 thread_k() {
  const u32 low = lane_index() % 2, high = lane_index() / 2 % 2;
  return sizeof(Element) == 8 ? low * 0b0011 + high * 0b1100 : low * 0b101 + high * 0b010;
}
RD_INLINE u32 part_k(int part) { return part * swizzle_piece_bytes / sizeof(Element); }

// One thread's view of an operand's tile.
template <bool k_major>
class FragmentReader {
 public:
  // `first` is the warp's first row or column, a multiple of 16.
  RD_INLINE FragmentReader(u32 tile, int first)
      : origin_(tile + offset_of(first + lane_index() / quad_threads, thread_k())) {}

  // `outer` is a constant that shares no bit with the thread's own row or column, so the two offsets combine
  // by exclusive or. Above the swizzle that is a sum, which the instruction does for nothing.
  RD_INLINE f64 read(int stage, int outer, int part) const {
    const u32 offset = offset_of(outer, part_k(part));
    const u32 swizzled = offset % swizzle_period_bytes;
    Element value;
    load_shared<1>(&value, ((origin_ + stage * stage_bytes) ^ swizzled) + (offset - swizzled));
    return value;
  }

 private:
  static RD_INLINE u32 offset_of(u32 outer, u32 k) {
    constexpr u32 depth = TileOfA::depth;
    const u32 line = k_major ? outer : outer / depth * depth + k;
    const u32 byte = (k_major ? k : outer % depth) * sizeof(Element);
    return line * swizzle_line_bytes + (byte ^ line % 8 * swizzle_piece_bytes);
  }

  u32 origin_;
};

RD_INLINE int multiply_own(const Problem&, const Arguments&, int, Sums& sums, const Ring& ring,
                           Ring::Cursor& cursor, u32 tiles, int first_panel, int steps) {
  constexpr int sum_count = tile_columns / 2;
  const int warp = threadIdx.x / warp_threads % warpgroup_warps;
  const FragmentReader<a_k_major> left(tiles, first_panel * wgmma_rows + warp * warp_rows);
  const FragmentReader<b_k_major> right(tiles + TileOfA::bytes, 0);
  f64 totals[consumer_panels][sum_count] = {};
  int last = 0;
#pragma unroll 1
  for (int step = 0; step < steps; ++step, cursor.advance()) {
    ring.wait_until_filled(cursor);
    if (step > 0) ring.release(last);
    last = cursor.stage;
#pragma unroll
    for (int part = 0; part < TileOfA::depth / quad_threads; part += mma_parts) {
      f64 a[consumer_panels][2 * mma_parts];
#pragma unroll
      for (int i = 0; i < consumer_panels * 2 * mma_parts; ++i) {
        const int panel = i / (2 * mma_parts), at = i % (2 * mma_parts);
        a[panel][at] = left.read(last, panel * wgmma_rows + at % 2 * 8, part + at / 2);
      }
#pragma unroll
      for (int column = 0; column < tile_columns; column += mma_columns) {
        f64 b[mma_parts];
#pragma unroll
        for (int at = 0; at < mma_parts; ++at) b[at] = right.read(last, column, part + at);
#pragma unroll
        for (int panel = 0; panel < consumer_panels; ++panel) mma(totals[panel] + column / 2, a[panel], b);
      }
    }
    // An arrival can overtake loads that are still queued, and the copy engine would then overwrite their
    // data.
    publish_shared_to_engines();
    __syncwarp();
  }
#pragma unroll
  for (int i = 0; i < consumer_panels * sum_count; ++i)
    sums[i / sum_count][i % sum_count] = totals[i / sum_count][i % sum_count];
  return last;
}
