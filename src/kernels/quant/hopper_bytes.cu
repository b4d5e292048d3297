// Products of int8 or 8-bit floats. To the copy engine and the descriptors, two such elements are one of 16
// bits, so only the instruction differs. It follows hopper_gemm.cu.

// clang-format off
#define RD_EIGHT(kind, at) kind(sums[at]), kind(sums[at + 1]), kind(sums[at + 2]), kind(sums[at + 3]), \
                           kind(sums[at + 4]), kind(sums[at + 5]), kind(sums[at + 6]), kind(sums[at + 7])
#define RD_THIRTY_TWO(kind, at) RD_EIGHT(kind, at), RD_EIGHT(kind, at + 8), RD_EIGHT(kind, at + 16), RD_EIGHT(kind, at + 24)
#define RD_WGMMA_BYTES(columns, sum_names, descriptor_names, flag_name, ...)                          \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, " flag_name ", 0;\n"                                   \
               "wgmma.mma_async.sync.aligned.m64n" #columns "k32." RD_BYTE_TYPES " {" sum_names "}, " \
               descriptor_names ", p" RD_SIGNS "; }"                                                  \
               : __VA_ARGS__                                                                          \
               : "l"(a), "l"(b), "r"(u32(accumulate)))
#if RD_SUMS_INTEGERS
#define RD_SUM "+r"
#define RD_SIGNS ""
using Partial = u32;
#else
#define RD_SUM "+f"
#define RD_SIGNS ", 1, 1"
using Partial = f32;
#endif

// As `wgmma`, for a depth of 32.
template <int count>
RD_INLINE void wgmma_bytes(Partial (&sums)[count], u64 a, u64 b, bool accumulate) {
  if constexpr (count == 32) {
    RD_WGMMA_BYTES(64, RD_THIRTY(, 1, 2) "%30, %31", "%32, %33", "%34", RD_THIRTY_TWO(RD_SUM, 0));
  } else if constexpr (count == 64) {
    RD_WGMMA_BYTES(128, RD_THIRTY(, 1, 2) RD_THIRTY(3, 4, 5) "%60, %61, %62, %63", "%64, %65", "%66",
                   RD_THIRTY_TWO(RD_SUM, 0), RD_THIRTY_TWO(RD_SUM, 32));
  } else {
    RD_WGMMA_BYTES(256, RD_THIRTY(, 1, 2) RD_THIRTY(3, 4, 5) RD_THIRTY(6, 7, 8) RD_THIRTY(9, 10, 11)
                   "%120, %121, %122, %123, %124, %125, %126, %127", "%128, %129", "%130",
                   RD_THIRTY_TWO(RD_SUM, 0), RD_THIRTY_TWO(RD_SUM, 32), RD_THIRTY_TWO(RD_SUM, 64),
                   RD_THIRTY_TWO(RD_SUM, 96));
  }
}
// clang-format on

constexpr int sum_count = tile_columns / 2;

// Starts one panel's products over a stage.
RD_INLINE void multiply_stage(Partial (&sums)[sum_count], u32 tiles, int stage, int panel, bool accumulate) {
  const u64 a = advance_descriptor(TileOfA::descriptor(tiles), stage * stage_bytes);
  const u64 b = advance_descriptor(TileOfB::descriptor(tiles + TileOfA::bytes), stage * stage_bytes);
#pragma unroll
  for (int part = 0; part < TileOfA::depth / wgmma_depth; ++part)
    wgmma_bytes(sums, TileOfA::slice(a, panel, part), TileOfB::slice(b, 0, part), accumulate || part > 0);
}

#if RD_SUMS_INTEGERS

// The epilogue gets the integers' bits.
RD_INLINE int multiply_own(const Problem&, const Arguments&, int, Sums& sums, const Ring& ring,
                           Ring::Cursor& cursor, u32 tiles, int first_panel, int steps) {
  static_assert(cluster_depth == 1);
  u32 totals[consumer_panels][sum_count] = {};
  int previous = 0;
#pragma unroll 1
  for (int step = 0; step < steps; ++step, cursor.advance()) {
    ring.wait_until_filled(cursor);
    wgmma_begin();
#pragma unroll
    for (int panel = 0; panel < consumer_panels; ++panel)
      multiply_stage(totals[panel], tiles, cursor.stage, first_panel + panel, step > 0);
    wgmma_commit();
    wgmma_wait<1>();
    if (step > 0) ring.release(previous);
    previous = cursor.stage;
  }
  wgmma_wait<0>();
#pragma unroll
  for (int i = 0; i < consumer_panels * sum_count; ++i) {
    u32& total = totals[i / sum_count][i % sum_count];
    asm volatile("" : "+r"(total)::"memory");
    sums[i / sum_count][i % sum_count] = rd_f32_from_bits(total);
  }
  return previous;
}

#else

// An operand's scale for one of its rows and a stage. `binding` is 0 if it has none.
template <int binding, int block_rows, int block_steps, int row_blocks>
RD_INLINE f32 scale_of(const Arguments& arguments, int row, int step) {
  if constexpr (binding == 0) return 1;
  return static_cast<const f32*>(
      arguments.bindings[binding])[i64(u32(row) / block_rows) * row_blocks + u32(step) / block_steps];
}

// The tensor cores add 8-bit floats with only about 14 bits, so each stage's sums join the total in float32.
// That is also where block scales apply.
RD_INLINE int multiply_own(const Problem& problem, const Arguments& arguments, int block, Sums& sums,
                           const Ring& ring, Ring::Cursor& cursor, u32 tiles, int first_panel, int steps) {
  static_assert(cluster_depth == 1);
  const Tile tile = locate(problem, block);
  const int first_row = tile.row + first_panel * wgmma_rows +
                        threadIdx.x / warp_threads % warpgroup_warps * warp_rows + lane_index() / 4;
  f32 partial[sum_count] = {};
#pragma unroll
  for (int i = 0; i < consumer_panels * sum_count; ++i) sums[i / sum_count][i % sum_count] = 0;
  // Loads of scales touch a cache line for each row, and take that time from wgmma's reads of shared memory.
  // So the four threads that share rows load one step each, a round of four steps ahead.
  constexpr int round_steps = 4;
  f32 right, left[2 * consumer_panels], round_scales[2 * consumer_panels] = {};
  const auto fetch_scales = [&](int first_step) {
    const int step = min(first_step + lane_index() % round_steps, steps - 1);
    right = scale_of<RD_RIGHT_SCALES>(arguments, min(tile.column, problem.n - 1), step);
#pragma unroll
    for (int i = 0; i < 2 * consumer_panels; ++i) {
      const int row = first_row + i / 2 * wgmma_rows + i % 2 * 8;
      left[i] = scale_of<RD_LEFT_SCALES>(arguments, min(row, problem.m - 1), step);
    }
  };
  fetch_scales(0);
  int last = 0;
#pragma unroll 1
  for (int step = 0; step < steps; ++step, cursor.advance()) {
    if (step % round_steps == 0) {
#pragma unroll
      for (int i = 0; i < 2 * consumer_panels; ++i) round_scales[i] = left[i] * right;
      fetch_scales(step + round_steps);
    }
    ring.wait_until_filled(cursor);
    last = cursor.stage;
#pragma unroll
    for (int panel = 0; panel < consumer_panels; ++panel) {
      pin_registers(partial);
      wgmma_begin();
      multiply_stage(partial, tiles, cursor.stage, first_panel + panel, false);
      wgmma_commit();
      f32 scales[2];
#pragma unroll
      for (int i = 0; i < 2; ++i)
        scales[i] = __shfl_sync(0xffffffffu, round_scales[2 * panel + i], step, round_steps);
      wgmma_wait<0>();
      pin_registers(partial);
      if (panel == consumer_panels - 1 && step + 1 < steps) ring.release(cursor.stage);
#pragma unroll
      for (int i = 0; i < sum_count; ++i) sums[panel][i] = fma(partial[i], scales[i / 2 % 2], sums[panel][i]);
    }
  }
  return last;
}

#endif
