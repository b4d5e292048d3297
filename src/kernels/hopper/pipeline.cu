// A ring of shared-memory stages, which one producer thread fills through the copy engine and consumer warps
// drain. It follows ptx.cu.

// A place in the ring. Each thread that takes part keeps its own.
template <int stages>
struct RingCursor {
  int stage = 0;
  u32 lap = 0;  // Only its parity is kept.

  RD_INLINE void advance() {
    if (++stage == stages) {
      stage = 0;
      lap ^= 1;
    }
  }

  RD_INLINE void skip(int count) {
    lap ^= (stage + count) / stages & 1;
    stage = (stage + count) % stages;
  }
};

// The producers of the cluster's first `sharers` workgroups write into each other's stages, so a stage is
// free only when the consumers of all of them are done with it.
template <int stages, int sharers>
struct Pipeline {
  using Cursor = RingCursor<stages>;
  static constexpr int bytes = 2 * stages * mbarrier_bytes;

  u32 barriers;

  RD_INLINE u32 filled(int stage) const { return barriers + stage * mbarrier_bytes; }
  RD_INLINE u32 drained(int stage) const { return filled(stages + stage); }

  // For the whole workgroup. `reader_warps` is the number of its warps that read each stage, and
  // `storing_warps` of those that fill a part of it themselves and then arrive.
  RD_INLINE void initialize(int reader_warps, int storing_warps = 0) const {
    if (threadIdx.x < stages) {
      mbarrier_initialize(filled(threadIdx.x), 1 + storing_warps);
      mbarrier_initialize(drained(threadIdx.x), reader_warps * sharers);
      mbarrier_publish();
    }
    __syncthreads();
    if constexpr (sharers > 1) cluster_rendezvous();
  }

  RD_INLINE void wait_until_drained(const Cursor& at) const { mbarrier_wait(drained(at.stage), at.lap ^ 1); }

  // Waits for the stage to be free, and gives the barrier for its copies. `incoming_bytes` includes what the
  // other producers send.
  RD_INLINE u32 begin_filling(const Cursor& at, int incoming_bytes) const {
    wait_until_drained(at);
    mbarrier_arrive_expecting(filled(at.stage), incoming_bytes);
    return filled(at.stage);
  }

  // A workgroup must outlive the arrivals that others send to its barriers.
  RD_INLINE void finish_filling(Cursor at) const {
    if constexpr (sharers > 1) {
      for (int i = 0; i < stages; ++i, at.advance()) wait_until_drained(at);
    }
  }

  RD_INLINE void wait_until_filled(const Cursor& at) const { mbarrier_wait(filled(at.stage), at.lap); }

  // For a whole warp.
  RD_INLINE void release(int stage) const {
    if (lane_index() >= sharers) return;
    if constexpr (sharers > 1) {
      mbarrier_arrive_in(drained(stage), lane_index());
    } else {
      mbarrier_arrive(drained(stage));
    }
  }
};

// A stage's tile of one operand: `extent` rows or columns by a line's length along k, as square panels. Its
// lines run along k if it is `k_major`, and across k if not. Each of `sharers` workgroups loads its part for
// all.
template <int extent, bool k_major, int sharers, int element_bytes = 2>
struct OperandTile {
  static constexpr int depth = swizzle_line_bytes / element_bytes;
  static constexpr int panel_bytes = depth * swizzle_line_bytes;
  static constexpr int bytes = extent * swizzle_line_bytes;
  static constexpr int box_lines = (k_major ? extent : depth) / sharers;

  static RD_INLINE void load(u32 tile, const TensorMap& map, u32 barrier, int rank, int first, int k,
                             int inner_batch, int outer_batch, bool is_read_once = false) {
    const int line = sharers > 1 ? rank * box_lines : 0;
    const u32 part = tile + line * swizzle_line_bytes;
    if constexpr (k_major) {
      load_box<sharers>(part, map, barrier, k, first + line, inner_batch, outer_batch, is_read_once);
    } else {
      // Wide elements make more panels than a producer has the registers to unroll.
#pragma unroll(element_bytes == 2 ? extent / depth : 1)
      for (int panel = 0; panel < extent / depth; ++panel) {
        load_box<sharers>(part + panel * panel_bytes, map, barrier, first + panel * depth, k + line,
                          inner_batch, outer_batch);
      }
    }
  }

  // Brings what `load` will read into L2.
  static RD_INLINE void prefetch(const TensorMap& map, int rank, int first, int k, int inner_batch,
                                 int outer_batch) {
    const int line = sharers > 1 ? rank * box_lines : 0;
    if constexpr (k_major) {
      prefetch_box(map, k, first + line, inner_batch, outer_batch);
    } else {
#pragma unroll 1
      for (int panel = 0; panel < extent / depth; ++panel)
        prefetch_box(map, first + panel * depth, k + line, inner_batch, outer_batch);
    }
  }

  static RD_INLINE u64 descriptor(u32 tile) { return matrix_descriptor(tile, panel_bytes); }

  // Moves a tile's descriptor to one of its panels, and to the `step`th 16 elements along k.
  static RD_INLINE u64 slice(u64 descriptor, int panel, int step) {
    return advance_descriptor(descriptor,
                              panel * panel_bytes + step * wgmma_depth * (k_major ? 2 : swizzle_line_bytes));
  }
};
