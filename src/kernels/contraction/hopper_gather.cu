// The producer of a ragged product whose rows are gathered. The copy engine brings the right operands, and
// the whole first warpgroup copies the left one's lines. It follows hopper_gemm.cu.

constexpr int line_pieces = swizzle_line_bytes / swizzle_piece_bytes;
constexpr int pass_lines = warpgroup_threads / line_pieces;
constexpr int passes = tile_rows / pass_lines;
// A stage is handed over once this many later ones have been started.
constexpr int stages_behind = (stages - 1) / 2;

// Reads nothing, and writes zeros, unless `is_real`.
RD_INLINE void copy_piece(u32 destination, const u8* source, bool is_real) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(destination), "l"(source),
               "r"(is_real ? swizzle_piece_bytes : 0)
               : "memory");
}

// Closes a batch of copies, and tells the consumers of the one that is `stages_behind`, if there is one.
RD_INLINE void hand_over(const Ring& ring, int& stage) {
  asm volatile("cp.async.commit_group; cp.async.wait_group %0;" ::"n"(stages_behind) : "memory");
  publish_shared_to_engines();
  __syncwarp();
  if (stage >= 0 && lane_index() == 0) mbarrier_arrive(ring.filled(stage));
  stage = stage == stages - 1 ? 0 : stage + 1;
}

RD_INLINE void produce_and_store(const Problem& problem, const Arguments&, const Ring& ring, u32 tiles) {
  static_assert(ragged && cluster_size == 1 && a_k_major);
  const int steps = step_count(problem);
  const u32 first_line = threadIdx.x / line_pieces;
  const u32 piece = threadIdx.x % line_pieces;
  const u32 place = first_line * swizzle_line_bytes + (piece ^ first_line % 8) * swizzle_piece_bytes;
  const bool leads = warp_index() == 0;
  Ring::Cursor cursor;
  int oldest = -stages_behind;
  Schedule schedule(problem);
  for (int block = cluster_index(); block < schedule.blocks(); block += cluster_count()) {
    const Tile tile = schedule.find(block);
    const int lines = tile.row_stop - tile.row - first_line;
    u32 rows[passes];
#pragma unroll
    for (int pass = 0; pass < passes; ++pass)
      rows[pass] =
          problem.gather.rows[min(tile.row + int(first_line) + pass * pass_lines, tile.row_stop - 1)];
#pragma unroll 1
    for (int step = 0; step < steps; ++step, cursor.advance()) {
      const u32 stage = tiles + cursor.stage * stage_bytes;
      ring.wait_until_drained(cursor);
      if (leads && elect_one()) {
        mbarrier_arrive_expecting(ring.filled(cursor.stage), problem.stage_bytes);
        load_rights(problem, stage, ring.filled(cursor.stage), tile.column, step * TileOfA::depth, tile.batch,
                    0);
      }
      const int k = step * TileOfA::depth + piece * swizzle_piece_bytes / sizeof(Element);
      const u8* const source = problem.gather.start + (k < problem.k ? k : 0) * i64(sizeof(Element));
#pragma unroll
      for (int pass = 0; pass < passes; ++pass) {
        if (pass * pass_lines >= lines) continue;
        copy_piece(stage + place + pass * pass_lines * swizzle_line_bytes,
                   source + u64(rows[pass]) * problem.gather.row_bytes, k < problem.k);
      }
      hand_over(ring, oldest);
    }
  }
  for (int i = 0; i < stages_behind; ++i) hand_over(ring, oldest);
}
