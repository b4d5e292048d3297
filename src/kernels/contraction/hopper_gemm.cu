// A persistent matrix product. The first warpgroup loads; the others multiply and run the fused epilogue.
// It follows hopper_schedule.cu, and a `ResultWriter`: that of hopper_boxes.cu or of hopper_runs.cu.

// A right operand that is read once is often a weight, which comes from memory. L2 is coherent, so this many
// steps of it start on their way while the kernel before still runs. More would delay that kernel's loads.
constexpr int early_steps = 4;
// Alternating consumers use the lower ones.
constexpr int loaded_barrier = 3;

RD_INLINE bool reads_rights_once(const Problem& problem) { return problem.blocks == problem.column_blocks; }

RD_INLINE void load_rights(const Problem& problem, u32 stage, u32 barrier, int column, int k, int inner,
                           int outer) {
#pragma unroll
  for (int product = 0; product < products; ++product) {
    PartOfB::load(stage + TileOfA::bytes + product * PartOfB::bytes,
                  product == 0 ? problem.b : problem.second_b, barrier, cluster_rank(), column, k,
                  inner * problem.b_batch_steps[1], outer * problem.b_batch_steps[0],
                  reads_rights_once(problem));
  }
}

#if RD_OWN_PRODUCER
RD_INLINE void produce(const Problem& problem, const Ring& ring, u32 tiles);
#else
RD_INLINE void produce(const Problem& problem, const Ring& ring, u32 tiles) {
  const int steps = step_count(problem);
  const int first_k = cluster_rank() % cluster_depth * steps * TileOfA::depth;
  Ring::Cursor cursor;
  Schedule schedule(problem);
  for (int block = cluster_index(); block < schedule.blocks(); block += cluster_count()) {
    const Tile tile = schedule.find(block);
    const int outer = u32(tile.batch) / problem.inner_batches;
    const int inner = u32(tile.batch) % problem.inner_batches;
    if (!ragged && block == cluster_index()) {
#pragma unroll 1
      for (int step = 0; step < (reads_rights_once(problem) ? min(steps, early_steps) : 0); ++step) {
#pragma unroll
        for (int product = 0; product < products; ++product) {
          PartOfB::prefetch(product == 0 ? problem.b : problem.second_b, cluster_rank(), tile.column,
                            first_k + step * TileOfA::depth, inner * problem.b_batch_steps[1],
                            outer * problem.b_batch_steps[0]);
        }
      }
      rd_await_last_kernel();
    }
#pragma unroll 1
    for (int step = 0; step < steps; ++step, cursor.advance()) {
      const u32 barrier = ring.begin_filling(cursor, problem.stage_bytes);
      const u32 stage = tiles + cursor.stage * stage_bytes;
      const int k = first_k + step * TileOfA::depth;
      TileOfA::load(stage, problem.a, barrier, cluster_rank(), tile.row, k, inner * problem.a_batch_steps[1],
                    outer * problem.a_batch_steps[0]);
      load_rights(problem, stage, barrier, tile.column, k, inner, outer);
    }
  }
  ring.finish_filling(cursor);
}
#endif

#ifndef RD_OWN_PRODUCT
// Starts all of a tile's products, and gives the last stage, which they may still be reading. `meanwhile` is
// called with each step while the tensor cores are busy with it.
template <typename Meanwhile>
RD_INLINE int multiply(Sums& sums, const Ring& ring, Ring::Cursor& cursor, u32 tiles, int first_panel,
                       int steps, Meanwhile meanwhile) {
  const u64 first_a = TileOfA::slice(TileOfA::descriptor(tiles), first_panel, 0);
  const u64 first_b = TileOfB::descriptor(tiles + TileOfA::bytes);
  const auto start_step = [&](bool accumulates) {
    const u64 a = advance_descriptor(first_a, cursor.stage * stage_bytes);
    const u64 b = advance_descriptor(first_b, cursor.stage * stage_bytes);
    ring.wait_until_filled(cursor);
    wgmma_begin();
#pragma unroll
    for (int part = 0; part < TileOfA::depth / wgmma_depth; ++part) {
#pragma unroll
      for (int panel = 0; panel < consumer_panels; ++panel) {
        wgmma<a_k_major, b_k_major>(sums[panel], TileOfA::slice(a, panel, part), TileOfB::slice(b, 0, part),
                                    part > 0 || accumulates);
      }
    }
    wgmma_commit();
    const int stage = cursor.stage;
    cursor.advance();
    return stage;
  };
  // Seeing that the first step overwrites the sums, the compiler lends their registers to the epilogue.
  int previous = start_step(false);
  meanwhile(0);
#pragma unroll 1
  for (int step = 1; step < steps; ++step) {
    const int stage = start_step(true);
    wgmma_wait<1>();
    ring.release(previous);
    previous = stage;
    meanwhile(step);
  }
  return previous;
}
#endif

// Adds the sums of the cluster's other workgroups to those of its first, in a fixed order.
RD_INLINE void gather_depth(Sum (&sums)[tile_columns / 2], u32 staging) {
  const auto slot = [&](int i) { return staging + (i * warp_threads + lane_index() * 2) * u32(sizeof(Sum)); };
  if (cluster_rank() != 0) {
#pragma unroll
    for (int i = 0; i < tile_columns / 2; i += 2) store_shared(slot(i), sums[i], sums[i + 1]);
  }
  cluster_synchronize();
  if (cluster_rank() == 0) {
#pragma unroll(sizeof(Sum) == 4 ? cluster_depth : 1)
    for (int rank = 1; rank < cluster_depth; ++rank) {
#pragma unroll
      for (int i = 0; i < tile_columns / 2; i += 2) {
        Sum first, second;
        load_from_cluster(first, second, in_workgroup(slot(0), rank) + (slot(i) - slot(0)));
        sums[i] += first;
        sums[i + 1] += second;
      }
    }
    pin_registers(sums);
  }
  // The others' shared memory must outlive those loads.
  cluster_rendezvous();
}

// Source that follows this file may replace `multiply`, or replace `produce` with work for its whole
// warpgroup.
#ifdef RD_OWN_PRODUCT
RD_INLINE int multiply_own(const Problem& problem, const Arguments& arguments, int block, Sums& sums,
                           const Ring& ring, Ring::Cursor& cursor, u32 tiles, int first_panel, int steps);
#endif
#ifdef RD_STORING_PRODUCER
RD_INLINE void produce_and_store(const Problem& problem, const Arguments& arguments, const Ring& ring,
                                 u32 tiles);
constexpr int storing_warps = warpgroup_warps;
constexpr int producer_registers = own_producer_registers;
#else
constexpr int storing_warps = 0;
constexpr int producer_registers = 40;
#endif

// `warp` counts from the first consumer's first.
RD_INLINE void consume(const Problem& problem, const Arguments& arguments, const Ring& ring, u32 tiles,
                       u32 staging, int warp) {
  const int consumer = warp / warpgroup_warps;
  const int turn = alternating ? consumer : 0;
  const int first_panel = alternating ? 0 : consumer * consumer_panels;
  const int steps = step_count(problem);
  Ring::Cursor cursor;
  cursor.skip(turn * steps);
  // Each tile's first product overwrites these, but CUDA 12 serialises wgmma if they start with no value.
  Sums sums = {};
  ResultWriter writer = {problem, arguments, staging};
  Schedule schedule(problem);
  for (int block = cluster_index() + turn * cluster_count(); block < schedule.blocks();
       block += cluster_count() * (alternating ? 2 : 1)) {
    // A barrier's parity tells only two laps apart, so a consumer must not look at the ring before its turn.
    if (alternating && block != cluster_index()) named_barrier_wait(1 + turn, 2 * warpgroup_threads);
#ifdef RD_OWN_PRODUCT
    const int last_stage =
        multiply_own(problem, arguments, block, sums, ring, cursor, tiles, first_panel, steps);
    Tile corner = schedule.find(block);
#else
    Tile corner = {};
    const int last_stage = multiply(sums, ring, cursor, tiles, first_panel, steps, [&](int step) {
      // Its divisions would otherwise delay the epilogue.
      if (step == 0) {
        corner = schedule.find(block);
        asm volatile("" ::"r"(corner.row), "r"(corner.column));
      }
      // By then the copy engine has read what the writer gave it of the tile before.
      constexpr int resuming_step = 6;
      if (!alternating && step == min(steps - 1, resuming_step)) writer.resume();
    });
#endif
    if (alternating) {
      if (block + cluster_count() < schedule.blocks()) named_barrier_arrive(2 - turn, 2 * warpgroup_threads);
      cursor.skip(steps);
    }
    corner.row += first_panel * wgmma_rows + warp % warpgroup_warps * warp_rows;
    wgmma_wait<0>();
#pragma unroll
    for (int panel = 0; panel < consumer_panels; ++panel) pin_registers(sums[panel]);
    ring.release(last_stage);

    if constexpr (cluster_depth > 1) gather_depth(sums[0], staging);
    if (cluster_rank() % cluster_depth == 0) writer.write(sums, corner);
  }
  writer.finish();
}

extern "C" __global__ void __launch_bounds__((1 + consumers) * warpgroup_threads, 1)
    hopper_gemm(const __grid_constant__ Problem problem, const __grid_constant__ Arguments arguments) {
  static_assert(cluster_depth == 1 || !alternating);
  static_assert(cluster_size == cluster_columns || !ragged);
  const u32 tiles = swizzle_aligned_shared();
  const u32 staging = tiles + stages * stage_bytes;
  const Ring ring = {staging + consumers * warpgroup_warps * staging_bytes};
  const int warp = warp_index();
  if (warp == warpgroup_warps && elect_one()) {
    prefetch_tensor_map(problem.a);
    prefetch_tensor_map(problem.b);
    if constexpr (products > 1) prefetch_tensor_map(problem.second_b);
  }
  ring.initialize(tile_consumers * warpgroup_warps, storing_warps);
  // The plain producer has work to do before it waits.
  if (ragged || RD_OWN_PRODUCER || storing_warps > 0 || warp > 0) rd_await_last_kernel();

  // Three warpgroups start with 168 registers a thread, too few for 128 sums and an epilogue.
  if (warp < warpgroup_warps) {
    if constexpr (consumers > 1) shrink_registers<producer_registers>();
#ifdef RD_STORING_PRODUCER
    produce_and_store(problem, arguments, ring, tiles);
#else
    if (warp == 0 && elect_one()) produce(problem, ring, tiles);
#endif
    // Only now may the next kernel start, since its early loads would compete with this one's.
    __syncwarp();
    named_barrier_wait(loaded_barrier, warpgroup_threads);
    rd_release_next_kernel();
    if constexpr (cluster_depth > 1) {
      // Matches `gather_depth`. A cluster that splits k has only one block.
      __syncwarp();
      cluster_rendezvous();
      cluster_rendezvous();
    }
  } else {
    if constexpr (consumers > 1) grow_registers<(3 * 168 - producer_registers) / 2>();
    const int consumer_warp = warp - warpgroup_warps;
    consume(problem, arguments, ring, tiles, staging + consumer_warp * staging_bytes, consumer_warp);
  }
}
