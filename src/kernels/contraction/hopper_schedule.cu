// The problem of hopper_gemm.cu, and which tiles of it each workgroup takes. It follows pipeline.cu, and the
// types and constants that hopper_gemm.cpp writes.

// As `HopperResult`.
struct Result {
  TensorMap map;
  u8* start;
  i64 batch_bytes, row_bytes;
  int is_mapped;
};

// As `HopperGather`.
struct Gather {
  const int* rows;
  const u8* start;
  u32 row_bytes;
};

// As in hopper_gemm.cpp.
struct Problem {
  TensorMap a;
  TensorMap b;
  TensorMap second_b;  // Of a pair.
  Result result;
  int m, n, k;
  int inner_batches;
  int own_sizes[4];      // For a caller's own producer.
  int a_batch_steps[2];  // Outer and inner: 0 along an axis that the operand repeats, and else 1.
  int b_batch_steps[2];
  int row_blocks, column_blocks;  // A block is what a cluster computes at once.
  int blocks;                     // In all batches.
  int stage_bytes;                // What the copies of one stage bring.
  const int* group_starts;        // If `ragged`: the first row of each inner batch, and then m.
  Gather gather;
};

constexpr int cluster_size = cluster_rows * cluster_columns * cluster_depth;
using TileOfA = OperandTile<tile_rows, a_k_major, cluster_columns, sizeof(Element)>;
using TileOfB = OperandTile<tile_columns, b_k_major, cluster_rows, sizeof(Element)>;
// A pair's right operands take half of a tile's columns each, so a thread has both sums for its results.
constexpr int result_columns = tile_columns / products;
using PartOfB = OperandTile<result_columns, b_k_major, cluster_rows, sizeof(Element)>;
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
  return {int(block / (breadth * length)), row * tile_rows, column * result_columns};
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
            (int(within / height) * cluster_columns + cluster_rank()) * result_columns,
            problem_.group_starts[group_ + 1]};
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
