// Flash attention for many queries. The first warpgroup loads; each of the others takes 64 of a tile's
// rows. It follows hopper_attention_loads.cu.

// One thread's share of a tile: parts of two rows.
struct Consumer {
  const Problem& problem;
  const Traced& traced;
  Rings& rings;
  int warp;  // From the first consumer's first.

  Tile tile;
  int queries[2], first_keys[2], stop_keys[2];
  f32 peaks[2], totals[2], factors[2];
  bool has_new_peaks, is_bad;
  Scores scores;
  Weights weights;
  Sums sums;

  RD_INLINE int group() const { return warp / warpgroup_warps; }
  RD_INLINE int query_of(int row) const { return tile.first_query + warp * warp_rows + row; }
  static RD_INLINE int row_of(int i) { return i / 2 % 2; }
  static RD_INLINE int column_of(int i) { return i / 4 * 8 + i % 2; }
  static RD_INLINE f32 hidden() { return __uint_as_float(0xff800000u); }

  RD_INLINE void start(int index) {
    tile = locate(problem, traced, index);
    traced.ask(sink_job, tile.head);
    const f32 sink = __int_as_float(traced.answers[0]);
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      queries[row] = min(query_of(row * 8 + lane_index() / 4), tile.stop_query - 1);
      traced.ask(window_job, tile.batch, queries[row]);
      first_keys[row] = traced.answers[0];
      stop_keys[row] = traced.answers[1];
      peaks[row] = sink;
      totals[row] = sink != hidden() && lane_index() % 4 == 0 ? 1 : 0;
    }
    scale_sums<true>();
  }

  template <bool clears>
  RD_INLINE void scale_sums() {
#pragma unroll
    for (int part = 0; part < value_panels / part_panels; ++part) {
#pragma unroll
      for (int i = 0; i < part_sums; ++i) sums[part][i] = clears ? 0 : sums[part][i] * factors[row_of(i)];
    }
  }

  RD_INLINE void pin_sums() {
#pragma unroll
    for (int part = 0; part < value_panels / part_panels; ++part) pin_registers(sums[part]);
  }

  // Consumers start their products in turn, which keeps one's softmax beside another's products.
  static RD_INLINE int turn_barrier(int group) { return 1 + consumers + group % consumers; }
  RD_INLINE void await_turn() const { named_barrier_wait(turn_barrier(group()), 2 * warpgroup_threads); }
  RD_INLINE void pass_turn() const { named_barrier_arrive(turn_barrier(group() + 1), 2 * warpgroup_threads); }

  RD_INLINE void start_scores() {
    const u64 left = matrix_descriptor(rings.shared + group() * wgmma_rows * swizzle_line_bytes, 0);
    const u64 right = matrix_descriptor(rings.key_tile(), 0);
    wgmma_begin();
#pragma unroll
    for (int depth = 0; depth < key_size; depth += wgmma_depth) {
      const int panel = depth / line_elements;
      const int within = depth % line_elements * 2;
      wgmma<true, true>(scores, advance_descriptor(left, panel * query_panel_bytes + within),
                        advance_descriptor(right, panel * panel_bytes + within), depth > 0);
    }
    wgmma_commit();
  }

  // What follows a sequence in memory may be NaN, which a weight of 0 would not hide. All consumers write
  // the same zeros.
  RD_INLINE void await_values(int key) {
    rings.values.wait_until_filled(rings.value);
    if (!has_lengths || key + step_keys <= tile.keys) return;
    const int first = max(tile.keys - key, 0) * swizzle_line_bytes + threadIdx.x % warpgroup_threads * 8;
#pragma unroll 1
    for (int at = first; at < panel_bytes; at += warpgroup_threads * 8) {
#pragma unroll
      for (int panel = 0; panel < value_panels; ++panel)
        store_shared(rings.value_tile() + panel * panel_bytes + at, 0.0f, 0.0f);
    }
    publish_shared_to_engines();
    named_barrier_wait(1 + group(), warpgroup_threads);
  }

  RD_INLINE void start_sums() {
    const u64 right = matrix_descriptor(rings.value_tile(), panel_bytes);
    wgmma_begin();
#pragma unroll
    for (int key = 0; key < step_keys; key += wgmma_depth) {
#pragma unroll
      for (int part = 0; part < value_panels / part_panels; ++part) {
        wgmma_from_registers(
            sums[part], weights + key / 4,
            advance_descriptor(right, part * part_panels * panel_bytes + key * swizzle_line_bytes));
      }
    }
    wgmma_commit();
  }

  RD_INLINE void finish_sums() {
    wgmma_wait<0>();
    pin_sums();
    rings.values.release(rings.value.stage);
    rings.value.advance();
  }

  // Only the steps at the ends of the windows pay for this.
  RD_INLINE void hide(int key) {
    const bool is_at_edge = key < first_keys[1] || key + step_keys > stop_keys[0];
    if (!__any_sync(0xffffffffu, is_at_edge)) return;
    const int own = key + lane_index() % 4 * 2;
#pragma unroll
    for (int i = 0; i < step_keys / 2; ++i) {
      const bool is_early = has_first_keys && column_of(i) < first_keys[row_of(i)] - own;
      if (is_early || column_of(i) >= stop_keys[row_of(i)] - own) scores[i] = hidden();
    }
  }

  RD_INLINE void rescore(int key) {
#pragma unroll
    for (int i = 0; i < step_keys / 2; ++i) {
      traced.ask(rescore_job, tile.batch, tile.head, queries[row_of(i)], tile.shift,
                 key + lane_index() % 4 * 2 + column_of(i), scores[i]);
      scores[i] = __int_as_float(traced.answers[0]);
      is_bad |= traced.answers[1] != 0;
    }
  }

  // Turns the scores into weights, and leaves the factors that bring the sums to the new peaks.
  RD_INLINE void weigh(int key) {
    pin_registers(scores);
    rings.keys.release(rings.key.stage);
    rings.key.advance();
    // An index may be out of range where the score is hidden.
    if constexpr (checks_indices) hide(key);
    if constexpr (changes_scores) rescore(key);
    hide(key);
    f32 highest[2][2] = {{peaks[0], peaks[0]}, {peaks[1], peaks[1]}};
#pragma unroll
    for (int i = 0; i < step_keys / 2; ++i)
      highest[row_of(i)][i % 2] = fmaxf(highest[row_of(i)][i % 2], scores[i]);
    // The peaks may lag, which spares most steps the scaling of their sums. A peak's own weight is exact and
    // others are rounded, so they follow any weight that would be a large part of its row's total.
    constexpr f32 largest_weight = 16;
    f32 shifts[2];
    bool is_large = false;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      shifts[row] = fmaxf(highest[row][0], highest[row][1]);
      const f32 weight = rd_exp2((shifts[row] - peaks[row]) * problem.scale);
      is_large |= !(weight <= fminf(fmaxf(totals[row], 1), largest_weight));
    }
    has_new_peaks = __any_sync(0xffffffffu, is_large);
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      f32 peak = fmaxf(shifts[row], rd_shuffle_xor(shifts[row], 1));
      peak = fmaxf(peak, rd_shuffle_xor(peak, 2));
      if (!has_new_peaks) peak = peaks[row];
      shifts[row] = peak == hidden() ? 0 : peak;
      factors[row] = rd_exp2((peaks[row] - shifts[row]) * problem.scale);
      peaks[row] = peak;
      totals[row] *= factors[row];
    }
#pragma unroll
    for (int i = 0; i < step_keys / 2; ++i) {
      // As `AttentionCode::weight_of`.
      const f32 shift = shifts[row_of(i)];
      scores[i] = rd_exp2(scales_late ? fmaf(scores[i], problem.scale, -shift * problem.scale)
                                      : (scores[i] - shift) * problem.scale);
      totals[row_of(i)] += scores[i];
    }
    pin_registers(scores);
  }

  RD_INLINE void round_weights() {
    pin_registers(scores);
#pragma unroll
    for (int i = 0; i < step_keys / 4; ++i) {
      weights[i] = RD_ROUND_PAIR(scores[2 * i], scores[2 * i + 1]);
      asm volatile("" : "+r"(weights[i])::"memory");
    }
    pin_sums();
  }

  // A step's softmax runs while the tensor cores weigh the values of the step before.
  RD_INLINE void attend() {
    int key = key_at(traced, tile, tile.first);
    rings.queries.wait_until_filled(rings.query);
    rings.keys.wait_until_filled(rings.key);
    start_scores();
    wgmma_wait<0>();
    weigh(key);
    round_weights();
#pragma unroll 1
    for (int turn = tile.first + step_keys; turn < tile.stop; turn += step_keys) {
      const int next = key_at(traced, tile, turn);
      rings.keys.wait_until_filled(rings.key);
      if constexpr (has_lists) await_values(key);
      await_turn();
      start_scores();
      if constexpr (!has_lists) rings.values.wait_until_filled(rings.value);
      start_sums();
      pass_turn();
      wgmma_wait<1>();
      key = next;
      weigh(key);
      // This passes at once, but its loop keeps ptxas from moving the wait for the sums above the softmax.
      rings.values.wait_until_filled(rings.value);
      finish_sums();
      if (has_new_peaks) scale_sums<false>();
      round_weights();
    }
    rings.queries.release(0);
    rings.query.advance();
    await_values(key);
    start_sums();
    finish_sums();
  }

  // A warp passes its rows through shared memory in chunks, to turn scattered pairs into runs of columns.
  RD_INLINE void write() {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      f32 total = totals[row] + rd_shuffle_xor(totals[row], 1);
      total += rd_shuffle_xor(total, 2);
      factors[row] = total == 0 ? 0 : rd_reciprocal(total);
      if (lane_index() % 4 == 0 && query_of(row * 8 + lane_index() / 4) < tile.stop_query)
        traced.ask(weight_job, tile.batch, tile.head, queries[row], tile.query_start, 0, peaks[row], total);
    }
    constexpr int chunk_threads = chunk_columns / lanes;
    const u32 staging = rings.shared + staging_at + warp * warp_rows * staging_stride * 4;
    const auto address = [&](int row, int column) { return staging + (row * staging_stride + column) * 4; };
#pragma unroll
    for (int first = 0; first < value_size; first += chunk_columns) {
      const f32* chunk = sums[first / 2 / part_sums] + first / 2 % part_sums;
#pragma unroll
      for (int i = 0; i < chunk_columns / 2; i += 2) {
        store_shared(address(row_of(i) * 8 + lane_index() / 4, column_of(i) + lane_index() % 4 * 2),
                     chunk[i] * factors[row_of(i)], chunk[i + 1] * factors[row_of(i)]);
      }
      __syncwarp();
      const int column = lane_index() % chunk_threads * lanes;
      const int rows = first + column < value_size ? min(warp_rows, tile.stop_query - query_of(0)) : 0;
#pragma unroll 1
      for (int row = lane_index() / chunk_threads; row < rows; row += warp_threads / chunk_threads) {
        f32 values[lanes];
#pragma unroll
        for (int lane = 0; lane < lanes; lane += 4)
          load_shared<4>(values + lane, address(row, column + lane));
        attention_job(traced.arguments, finish_job, tile.batch, tile.head, query_of(row), tile.query_start,
                      first + column, values);
      }
      __syncwarp();
    }
  }
};

extern "C" __global__ void __launch_bounds__((1 + consumers) * warpgroup_threads, 1)
    hopper_attention(const __grid_constant__ Problem problem, const Arguments arguments) {
  int answers[sizeof(Tile) / sizeof(int)];
  Traced traced = {arguments, answers};
  traced.arguments.bindings[answers_binding] = answers;
  Rings rings(swizzle_aligned_shared());
  const int warp = warp_index();
  if (threadIdx.x < 3) prefetch_tensor_map(problem.maps[threadIdx.x]);
  rings.queries.initialize(consumer_warps);
  rings.keys.initialize(consumer_warps);
  rings.values.initialize(consumer_warps);
  rd_begin_kernel();

  if (warp < warpgroup_warps) {
    shrink_registers<consumers == 2 ? 40 : 32>();
    if (warp == 0 && elect_one()) produce(problem, traced, rings);
  } else {
    grow_registers<consumers == 2 ? 232 : 160>();
    Consumer consumer = {problem, traced, rings, warp - warpgroup_warps};
    if (consumer.group() == consumers - 1) consumer.pass_turn();
#pragma unroll 1
    for (int index = blockIdx.x; index < problem.tiles; index += gridDim.x) {
      consumer.start(index);
      if (consumer.tile.first < consumer.tile.stop) consumer.attend();
      consumer.write();
    }
    traced.ask(report_job, consumer.is_bad);
  }
}
