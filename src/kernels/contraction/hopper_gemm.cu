// A persistent matrix product. The first warpgroup loads; the others multiply and run the fused epilogue.
// It follows pipeline.cu, and the types and constants that hopper_gemm.cpp writes.

// As in hopper_gemm.cpp.
struct Problem {
  TensorMap a;
  TensorMap b;
  int m, n, k;
  int inner_batches;
  int own_sizes[4];      // For a caller's own producer.
  int a_batch_steps[2];  // Outer and inner: 0 along an axis that the operand repeats, and else 1.
  int b_batch_steps[2];
  int row_blocks, column_blocks;  // A block is what a cluster computes at once.
  int blocks;                     // In all batches.
  int stage_bytes;                // What the copies of one stage bring.
  const int* group_starts;        // If `ragged`: the first row of each inner batch, and then m.
};

constexpr int cluster_size = cluster_rows * cluster_columns * cluster_depth;
using TileOfA = OperandTile<tile_rows, a_k_major, cluster_columns, sizeof(Element)>;
using TileOfB = OperandTile<tile_columns, b_k_major, cluster_rows, sizeof(Element)>;
using Ring = Pipeline<stages, cluster_rows * cluster_columns>;
constexpr int stage_bytes = TileOfA::bytes + TileOfB::bytes;

// Alternating consumers take whole tiles in turn, so that one's epilogue hides behind the other's products.
// Otherwise they split each tile's rows.
constexpr int tile_consumers = alternating ? 1 : consumers;
constexpr int consumer_panels = tile_rows / wgmma_rows / tile_consumers;
constexpr int warp_rows = wgmma_rows / warpgroup_warps;
using Sums = Sum[consumer_panels][tile_columns / 2];

struct Tile {
  int batch, row, column;
  int row_stop;  // Only if `ragged`.
};

RD_INLINE int cluster_rank() { return blockIdx.x % cluster_size; }
RD_INLINE int cluster_index() { return blockIdx.x / cluster_size; }
RD_INLINE int cluster_count() { return gridDim.x / cluster_size; }

// Blocks run across a band and then along it, so that those in flight cover a near square and share their
// operands in L2. Neighbours have in common the operand that a cluster does not share already. Every other
// band runs backwards, and so starts on data that is still there.
RD_INLINE Tile locate(const Problem& problem, u32 block) {
  constexpr bool bands_of_rows = cluster_rows == 1;
  constexpr u32 band_width = 2048 / (bands_of_rows ? tile_rows : tile_columns);
  const u32 breadth = bands_of_rows ? problem.row_blocks : problem.column_blocks;
  const u32 length = bands_of_rows ? problem.column_blocks : problem.row_blocks;
  const u32 in_batch = block % (breadth * length);
  const u32 band = in_batch / (band_width * length);
  const u32 in_band = in_batch % (band_width * length);
  const u32 width = min(band_width, breadth - band * band_width);
  const int across = band * band_width + in_band % width;
  const int along = band % 2 == 0 ? in_band / width : length - 1 - in_band / width;
  const int row = (bands_of_rows ? across : along) * cluster_rows + cluster_rank() % cluster_rows;
  const int column = (bands_of_rows ? along : across) * cluster_columns + cluster_rank() % cluster_columns;
  return {int(block / (breadth * length)), row * tile_rows, column * tile_columns};
}

// Finds a thread's blocks, which must be asked for in rising order. Where the batches are ragged, each takes
// its own rows of one tall operand and of the result, and its blocks run down before they run across.
class Schedule {
 public:
  RD_INLINE explicit Schedule(const Problem& problem) : problem_(problem) {
    if constexpr (ragged) {
      for (int group = 0; group < problem.inner_batches; ++group) ragged_blocks_ += blocks_of(group);
    }
  }

  RD_INLINE int blocks() const { return ragged ? ragged_blocks_ : problem_.blocks; }

  RD_INLINE Tile find(int block) { return ragged ? find_in_groups(block) : locate(problem_, block); }

 private:
  RD_INLINE Tile find_in_groups(int block) {
    while (block >= first_block_ + blocks_of(group_)) first_block_ += blocks_of(group_++);
    const u32 within = block - first_block_;
    const u32 height = height_of(group_);
    return {group_, problem_.group_starts[group_] + int(within % height) * tile_rows,
            int(within / height) * tile_columns, problem_.group_starts[group_ + 1]};
  }

  RD_INLINE int height_of(int group) const {
    return u32(problem_.group_starts[group + 1] - problem_.group_starts[group] + tile_rows - 1) / tile_rows;
  }
  RD_INLINE int blocks_of(int group) const { return height_of(group) * problem_.column_blocks; }

  const Problem& problem_;
  int ragged_blocks_ = 0;
  int group_ = 0;
  int first_block_ = 0;
};

RD_INLINE int row_stop_of(const Problem& problem, const Tile& tile) {
  return ragged ? tile.row_stop : problem.m;
}

// This workgroup's share of k, in stages. It may lie past the end, where the copy engine reads zeros.
RD_INLINE int step_count(const Problem& problem) {
  return (problem.k + TileOfA::depth * cluster_depth - 1) / (TileOfA::depth * cluster_depth);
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
#pragma unroll 1
    for (int step = 0; step < steps; ++step, cursor.advance()) {
      const u32 barrier = ring.begin_filling(cursor, problem.stage_bytes);
      const u32 stage = tiles + cursor.stage * stage_bytes;
      const int k = first_k + step * TileOfA::depth;
      TileOfA::load(stage, problem.a, barrier, cluster_rank(), tile.row, k, inner * problem.a_batch_steps[1],
                    outer * problem.a_batch_steps[0]);
      TileOfB::load(stage + TileOfA::bytes, problem.b, barrier, cluster_rank(), tile.column, k,
                    inner * problem.b_batch_steps[1], outer * problem.b_batch_steps[0]);
    }
  }
  ring.finish_filling(cursor);
}
#endif

#ifndef RD_OWN_PRODUCT
// Starts all of a tile's products, and gives the last stage, which they may still be reading.
RD_INLINE int multiply(Sums& sums, const Ring& ring, Ring::Cursor& cursor, u32 tiles, int first_panel,
                       int steps) {
  const u64 first_a = TileOfA::slice(TileOfA::descriptor(tiles), first_panel, 0);
  const u64 first_b = TileOfB::descriptor(tiles + TileOfA::bytes);
  int previous = 0;
#pragma unroll 1
  for (int step = 0; step < steps; ++step, cursor.advance()) {
    const u64 a = advance_descriptor(first_a, cursor.stage * stage_bytes);
    const u64 b = advance_descriptor(first_b, cursor.stage * stage_bytes);
    ring.wait_until_filled(cursor);
    wgmma_begin();
#pragma unroll
    for (int part = 0; part < TileOfA::depth / wgmma_depth; ++part) {
#pragma unroll
      for (int panel = 0; panel < consumer_panels; ++panel) {
        wgmma<a_k_major, b_k_major>(sums[panel], TileOfA::slice(a, panel, part), TileOfB::slice(b, 0, part),
                                    part > 0 || step > 0);
      }
    }
    wgmma_commit();
    wgmma_wait<1>();
    if (step > 0) ring.release(previous);
    previous = cursor.stage;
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

// A warp passes its sums through shared memory in chunks of 16 rows, to turn wgmma's scattered pairs into
// runs of columns. The 16-byte pieces of a row are permuted so that neither side meets a bank conflict.
constexpr int piece_sums = swizzle_piece_bytes / sizeof(Sum);
constexpr int chunk_threads = chunk_columns / lanes;  // In one row.
constexpr int pass_rows = warp_threads / chunk_threads;
constexpr int panel_chunks = tile_columns / chunk_columns;

RD_INLINE u32 chunk_address(u32 staging, u32 row, u32 column) {
  const u32 piece = column / piece_sums;
  const u32 permuted = piece ^ (row % piece_sums * (8 / piece_sums)) ^ (piece / 8);
  return staging + (row * chunk_columns + permuted * piece_sums + column % piece_sums) * u32(sizeof(Sum));
}

// Registers have no run-time index, so each chunk has its own stores. The epilogue's code is there only once.
RD_INLINE void stage_chunk(const Sums& sums, int chunk, u32 staging) {
#pragma unroll
  for (int candidate = 0; candidate < consumer_panels * panel_chunks; ++candidate) {
    if (candidate != chunk) continue;
    const Sum* values = sums[candidate / panel_chunks] + candidate % panel_chunks * chunk_columns / 2;
#pragma unroll
    for (int i = 0; i < chunk_columns / 2; i += 2) {
      store_shared(chunk_address(staging, lane_index() / 4 + i / 2 % 2 * 8, i / 4 * 8 + lane_index() % 4 * 2),
                   values[i], values[i + 1]);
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
    Sum values[runs][lanes];
#pragma unroll
    for (int run = 0; run < runs; ++run) {
      // The runs go in lockstep, so one that falls outside the result can safely repeat the first.
      const int row = first + run * pass_rows < stop ? first + run * pass_rows : first;
      rows[run] = chunk.row + row;
#pragma unroll
      for (int lane = 0; lane < lanes; lane += piece_lanes) {
        load_shared<piece_lanes>(values[run] + lane, chunk_address(staging, row, column + lane));
      }
    }
    epilogue(arguments, ragged ? 0 : chunk.batch, chunk.column + column RD_RUNS(rows, values));
  }
}

// `corner` is where this warp's first rows start.
RD_INLINE void write_sums(const Problem& problem, const Arguments& arguments, const Sums& sums,
                          const Tile& corner, u32 staging) {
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
constexpr int producer_registers = ragged || RD_OWN_PRODUCER ? 40 : 24;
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
  Schedule schedule(problem);
  for (int block = cluster_index() + turn * cluster_count(); block < schedule.blocks();
       block += cluster_count() * (alternating ? 2 : 1)) {
    // A barrier's parity tells only two laps apart, so a consumer must not look at the ring before its turn.
    if (alternating && block != cluster_index()) named_barrier_wait(1 + turn, 2 * warpgroup_threads);
#ifdef RD_OWN_PRODUCT
    const int last_stage =
        multiply_own(problem, arguments, block, sums, ring, cursor, tiles, first_panel, steps);
#else
    const int last_stage = multiply(sums, ring, cursor, tiles, first_panel, steps);
#endif
    if (alternating) {
      if (block + cluster_count() < schedule.blocks()) named_barrier_arrive(2 - turn, 2 * warpgroup_threads);
      cursor.skip(steps);
    }
    Tile corner = schedule.find(block);
    corner.row += first_panel * wgmma_rows + warp % warpgroup_warps * warp_rows;
    wgmma_wait<0>();
#pragma unroll
    for (int panel = 0; panel < consumer_panels; ++panel) pin_registers(sums[panel]);
    ring.release(last_stage);

    if constexpr (cluster_depth > 1) gather_depth(sums[0], staging);
    if (cluster_rank() % cluster_depth == 0) write_sums(problem, arguments, sums, corner, staging);
  }
}

extern "C" __global__ void __launch_bounds__((1 + consumers) * warpgroup_threads, 1)
    hopper_gemm(const __grid_constant__ Problem problem, const __grid_constant__ Arguments arguments) {
  static_assert(cluster_depth == 1 || !alternating);
  static_assert(cluster_size == 1 || !ragged);
  const u32 tiles = swizzle_aligned_shared();
  const u32 staging = tiles + stages * stage_bytes;
  const Ring ring = {staging + consumers * warpgroup_warps * staging_bytes};
  const int warp = warp_index();
  if (warp == warpgroup_warps && elect_one()) {
    prefetch_tensor_map(problem.a);
    prefetch_tensor_map(problem.b);
  }
  ring.initialize(tile_consumers * warpgroup_warps, storing_warps);
  rd_begin_kernel();

  // Three warpgroups start with 168 registers a thread, too few for 128 sums and an epilogue.
  if (warp < warpgroup_warps) {
    if constexpr (consumers > 1) shrink_registers<producer_registers>();
#ifdef RD_STORING_PRODUCER
    produce_and_store(problem, arguments, ring, tiles);
#else
    if (warp == 0 && elect_one()) produce(problem, ring, tiles);
#endif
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
