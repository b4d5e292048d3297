// The producer of a product whose right operand is packed. The copy engine brings the left one, while the
// whole first warpgroup decodes the right one into the same stages. It follows hopper_gemm.cu, and the
// functions `fetch_run` and `decode_run`, which keep a run's loads in the array that is their first binding.

constexpr int line_runs = TileOfB::depth / run_columns;
constexpr int pass_lines = warpgroup_threads / line_runs;
constexpr int passes = tile_columns / pass_lines;

struct alignas(16) FetchedRun {
  u8 bytes[fetched_bytes];
};

// Once this is inlined, the run lives in registers.
RD_INLINE Arguments bound_to(FetchedRun& run, Arguments arguments) {
  arguments.bindings[0] = &run;
  return arguments;
}

RD_INLINE void produce_and_store(const Problem& problem, const Arguments& arguments, const Ring& ring,
                                 u32 tiles) {
  static_assert(cluster_size == 1);
  const int steps = step_count(problem);
  const int first_line = threadIdx.x / line_runs;
  const int column = threadIdx.x % line_runs * run_columns;
  const int a_bytes = min(tile_rows, problem.m) * swizzle_line_bytes;
  const u32 shared_start = u32(__cvta_generic_to_shared(rd_shared));
  const bool copies = warp_index() == 0;
  Ring::Cursor cursor;
  for (int block = cluster_index(); block < problem.blocks; block += cluster_count()) {
    const Tile tile = locate(problem, block);
    // Past either end, runs repeat the last. They meet zeros, or reach sums that are thrown away.
    const auto row_of = [&](int pass) {
      return min(tile.column + pass * pass_lines + first_line, problem.n - 1);
    };
    const auto k_of = [&](int step) { return min(step * TileOfB::depth + column, problem.k - run_columns); };
    FetchedRun fetched[steps_ahead][passes];
#pragma unroll
    for (int set = 0; set < steps_ahead; ++set) {
#pragma unroll
      for (int pass = 0; pass < passes; ++pass)
        fetch_run(bound_to(fetched[set][pass], arguments), row_of(pass), k_of(set));
    }
#pragma unroll 1
    for (int first = 0; first < steps; first += steps_ahead) {
#pragma unroll
      for (int set = 0; set < steps_ahead; ++set) {
        const int step = first + set;
        if (step >= steps) break;
        const u32 stage = tiles + cursor.stage * stage_bytes;
        const u32 filled = ring.filled(cursor.stage);
        ring.wait_until_drained(cursor);
        if (copies && elect_one()) {
          mbarrier_arrive_expecting(filled, a_bytes);
          TileOfA::load(stage, problem.a, filled, 0, tile.row, step * TileOfA::depth, 0, 0);
        }
#pragma unroll
        for (int pass = 0; pass < passes; ++pass) {
          const u32 line = stage + TileOfA::bytes + (pass * pass_lines + first_line) * swizzle_line_bytes;
          decode_run(bound_to(fetched[set][pass], arguments), row_of(pass), k_of(step),
                     (line - shared_start) / 2, column ^ (first_line % 8 * 8));
        }
        publish_shared_to_engines();
        __syncwarp();
        if (lane_index() == 0) mbarrier_arrive(filled);
#pragma unroll
        for (int pass = 0; pass < passes; ++pass)
          fetch_run(bound_to(fetched[set][pass], arguments), row_of(pass), k_of(step + steps_ahead));
        cursor.advance();
      }
    }
  }
}
