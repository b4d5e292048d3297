// The producer of hopper_gemm.cu, for a convolution: the copy engine gathers the patches itself. It follows
// that file, and the constants that hopper_convolution.cpp writes. Spatial axes are innermost first.

constexpr int line_channels = TileOfA::depth;
constexpr int tap_lines = (channels + line_channels - 1) / line_channels;

// Where an output pixel's window starts, and then its image.
struct Window {
  int place[spatial_axes + 1];
  int moves[spatial_axes];  // By its phase.
};

// The problem's own sizes are the output's along each axis, and then the pixels from one batch to the next.
RD_INLINE Window window_of(const Problem& problem, int batch, int pixel) {
  Window window;
  u32 rest = batch * problem.own_sizes[3] + pixel;
  u32 phase = batch;
#pragma unroll
  for (int axis = 0; axis < spatial_axes; ++axis) {
    const u32 quotient = rest / problem.own_sizes[axis];
    window.place[axis] =
        int(rest - quotient * problem.own_sizes[axis]) * stride_along(axis) - padding_along(axis);
    rest = quotient;
    window.moves[axis] = phase % phases_along(axis) >= first_moved_along(axis);
    phase /= phases_along(axis);
  }
  window.place[spatial_axes] = rest;
  return window;
}

// Starts to copy line number `line` of the patches from `window` on. Lines past the last are zeros.
template <int receivers>
RD_INLINE void load_patches(u32 destination, const TensorMap& map, u32 barrier, const Window& window,
                            u32 line) {
  u16 shifts[spatial_axes];
  u32 rest = line / tap_lines;
#pragma unroll
  for (int axis = 0; axis < spatial_axes; ++axis) {
    shifts[axis] = rest % taps_along(axis) * dilation_along(axis) + window.moves[axis];
    rest /= taps_along(axis);
  }
  const int channel = (rest == 0 ? line % tap_lines : tap_lines) * line_channels;
  const int* at = window.place;
  const u16 mask = (1 << receivers) - 1;
#define RD_LOAD_WINDOWS(rank, coordinates, shift_names, ...)                                        \
  if constexpr (receivers == 1) {                                                                   \
    asm volatile("cp.async.bulk.tensor." rank                                                       \
                 ".shared::cluster.global.im2col.mbarrier::complete_tx::bytes"                      \
                 " [%0], [%1, {%4, " coordinates "}], [%2], {" shift_names "};" ::"r"(destination), \
                 "l"(&map), "r"(barrier), "h"(mask), "r"(channel), __VA_ARGS__                      \
                 : "memory");                                                                       \
  } else {                                                                                          \
    asm volatile("cp.async.bulk.tensor." rank                                                       \
                 ".shared::cluster.global.im2col.mbarrier::complete_tx::bytes"                      \
                 ".multicast::cluster [%0], [%1, {%4, " coordinates "}], [%2], {" shift_names       \
                 "}, %3;" ::"r"(destination),                                                       \
                 "l"(&map), "r"(barrier), "h"(mask), "r"(channel), __VA_ARGS__                      \
                 : "memory");                                                                       \
  }
#if RD_SPATIAL_AXES == 1
  RD_LOAD_WINDOWS("3d", "%5, %6", "%7", "r"(at[0]), "r"(at[1]), "h"(shifts[0]))
#elif RD_SPATIAL_AXES == 2
  RD_LOAD_WINDOWS("4d", "%5, %6, %7", "%8, %9", "r"(at[0]), "r"(at[1]), "r"(at[2]), "h"(shifts[0]),
                  "h"(shifts[1]))
#else
  RD_LOAD_WINDOWS("5d", "%5, %6, %7, %8", "%9, %10, %11", "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]),
                  "h"(shifts[0]), "h"(shifts[1]), "h"(shifts[2]))
#endif
#undef RD_LOAD_WINDOWS
}

// The first of the lines that this workgroup loads for its cluster.
template <typename OperandTile, int sharers>
RD_INLINE int first_line() {
  return sharers > 1 ? cluster_rank() * OperandTile::box_lines : 0;
}

RD_INLINE void produce(const Problem& problem, const Ring& ring, u32 tiles) {
  constexpr int sharers = patches_are_a ? cluster_columns : cluster_rows;
  const int line = patches_are_a ? first_line<TileOfA, sharers>() : first_line<TileOfB, sharers>();
  const u32 part = (patches_are_a ? 0 : TileOfA::bytes) + line * swizzle_line_bytes;
  const TensorMap& images = patches_are_a ? problem.a : problem.b;
  const int steps = step_count(problem);
  const u32 first_step = cluster_rank() % cluster_depth * steps;
  Ring::Cursor cursor;
  for (int block = cluster_index(); block < problem.blocks; block += cluster_count()) {
    const Tile tile = locate(problem, block);
    const Window corner = window_of(problem, tile.batch, (patches_are_a ? tile.row : tile.column) + line);
#pragma unroll 1
    for (u32 step = first_step; step < first_step + steps; ++step, cursor.advance()) {
      const u32 stage = tiles + cursor.stage * stage_bytes;
      if constexpr (b_k_major) {
        const u32 barrier = ring.begin_filling(cursor, stage_bytes);
        const int channel = step % tap_lines * line_channels;
        load_patches<sharers>(stage + part, images, barrier, corner, step);
        if constexpr (patches_are_a) {
          TileOfB::load(stage + TileOfA::bytes, problem.b, barrier, cluster_rank(),
                        tile.batch * phase_outputs + tile.column, channel, step / tap_lines, 0);
        } else {
          TileOfA::load(stage, problem.a, barrier, cluster_rank(), tile.row, channel, step / tap_lines, 0);
        }
      } else {
        // A weight's gradient sums over the pixels.
        const int k = step * TileOfA::depth;
        const Window window = window_of(problem, tile.batch, k + line);
        const u32 barrier = ring.begin_filling(cursor, stage_bytes);
        TileOfA::load(stage, problem.a, barrier, cluster_rank(), tile.row, k, tile.batch, 0);
#pragma unroll
        for (int panel = 0; panel < tile_columns / line_channels; ++panel) {
          load_patches<sharers>(stage + part + panel * TileOfB::panel_bytes, images, barrier, window,
                                tile.column / line_channels + panel);
        }
      }
    }
  }
  ring.finish_filling(cursor);
}
