// Hands the sums to any fused steps, in runs of columns. It follows hopper_schedule.cu.

// A warp passes its sums through shared memory in chunks of 16 rows, to turn wgmma's scattered pairs into
// runs of columns. The 16-byte pieces of a row are permuted so that neither side meets a bank conflict.
constexpr int piece_sums = swizzle_piece_bytes / sizeof(Sum);
constexpr int chunk_threads = chunk_columns / lanes;  // In one row.
constexpr int pass_rows = warp_threads / chunk_threads;
constexpr int panel_chunks = result_columns / chunk_columns;
constexpr int staged_columns = products * chunk_columns;

RD_INLINE u32 chunk_address(u32 staging, u32 row, u32 column) {
  const u32 piece = column / piece_sums;
  const u32 permuted = piece ^ (row % piece_sums * (8 / piece_sums)) ^ (piece / 8);
  return staging + (row * staged_columns + permuted * piece_sums + column % piece_sums) * u32(sizeof(Sum));
}

// Registers have no run-time index, so each chunk has its own stores. The epilogue's code is there only once.
RD_INLINE void stage_chunk(const Sums& sums, int chunk, u32 staging) {
#pragma unroll
  for (int candidate = 0; candidate < consumer_panels * panel_chunks; ++candidate) {
    if (candidate != chunk) continue;
    const Sum* values = sums[candidate / panel_chunks] + candidate % panel_chunks * chunk_columns / 2;
#pragma unroll
    for (int i = 0; i < staged_columns / 2; i += 2) {
      const Sum* pair = values + i / (chunk_columns / 2) * result_columns / 2 + i % (chunk_columns / 2);
      store_shared(chunk_address(staging, lane_index() / 4 + i / 2 % 2 * 8, i / 4 * 8 + lane_index() % 4 * 2),
                   pair[0], pair[1]);
    }
  }
}

RD_INLINE void write_chunk(const Problem& problem, const Arguments& arguments, const Tile& chunk,
                           u32 staging) {
  constexpr int piece_lanes = lanes < piece_sums ? lanes : piece_sums;
  const int column = lane_index() % chunk_threads * lanes;
  const int stop =
      chunk.column + column < problem.n ? min(warp_rows, row_stop_of(problem, chunk) - chunk.row) : 0;
#pragma unroll 1
  for (int first = lane_index() / chunk_threads; first < stop; first += runs * pass_rows) {
    int rows[runs];
    Sum values[runs][products][lanes];
#pragma unroll
    for (int run = 0; run < runs; ++run) {
      // The runs go in lockstep, so one that falls outside the result can safely repeat the first.
      const int row = first + run * pass_rows < stop ? first + run * pass_rows : first;
      rows[run] = chunk.row + row;
#pragma unroll
      for (int i = 0; i < products * lanes; i += piece_lanes) {
        load_shared<piece_lanes>(values[run][i / lanes] + i % lanes,
                                 chunk_address(staging, row, i / lanes * chunk_columns + column + i % lanes));
      }
    }
    epilogue(arguments, ragged ? 0 : chunk.batch, chunk.column + column RD_RUNS(rows, values));
  }
}

// One warp's.
struct ResultWriter {
  const Problem& problem;
  const Arguments& arguments;
  u32 staging;

  // `corner` is where this warp's first rows start.
  RD_INLINE void write(const Sums& sums, const Tile& corner) const {
#pragma unroll 1
    for (int index = 0; index < consumer_panels * panel_chunks; ++index) {
      const Tile chunk = {corner.batch, corner.row + index / panel_chunks * wgmma_rows,
                          corner.column + index % panel_chunks * chunk_columns, corner.row_stop};
      if (chunk.row >= row_stop_of(problem, chunk) || chunk.column >= problem.n) continue;
      stage_chunk(sums, index, staging);
      __syncwarp();
      write_chunk(problem, arguments, chunk, staging);
      __syncwarp();
    }
  }

  // It holds nothing back.
  RD_INLINE void resume() const {}
  RD_INLINE void finish() const {}
};
