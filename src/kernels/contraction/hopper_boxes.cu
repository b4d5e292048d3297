// Writes one result of 16-bit floats. The fused steps run on the sums where wgmma left them, and the copy
// engine stores each warp's rows in boxes while the warp goes on to its next tile. It follows
// hopper_schedule.cu.

constexpr int box_columns = swizzle_line_bytes / 2;
constexpr int box_bytes = warp_rows * swizzle_line_bytes;
constexpr int box_words = box_columns / 4;  // In one thread.
constexpr int panel_boxes = result_columns / box_columns;
constexpr int boxes = consumer_panels * panel_boxes;
constexpr int staged_boxes = boxes < 2 ? boxes : 2;

RD_INLINE u32 piece_address(u32 box, u32 row, u32 piece) {
  return box + row * swizzle_line_bytes + (piece ^ row % 8) * swizzle_piece_bytes;
}

// One warp's.
class ResultWriter {
 public:
  RD_INLINE ResultWriter(const Problem& problem, const Arguments& arguments, u32 staging)
      : problem_(problem), arguments_(arguments), staging_(staging) {}

  // `corner` is where this warp's first rows start.
  RD_INLINE void write(const Sums& sums, const Tile& corner) {
    corner_ = corner;
    if (corner.row >= row_stop_of(problem_, corner)) return;
#pragma unroll
    for (int box = 0; box < boxes; ++box) {
      round_box(sums, box);
      if (box == staged_boxes - 1) send(0);
    }
    is_holding_ = true;
    if constexpr (alternating) resume();
  }

  // Sends the boxes that shared memory had no room for. Until then they wait in registers.
  RD_INLINE void resume() {
    if (boxes == staged_boxes || !is_holding_) return;
    is_holding_ = false;
#pragma unroll
    for (int first = staged_boxes; first < boxes; first += staged_boxes) send(first);
  }

  RD_INLINE void finish() {
    resume();
    if (elect_one()) wait_for_stored_boxes();
  }

 private:
  RD_INLINE int row_of(int box) const { return corner_.row + box / panel_boxes * wgmma_rows; }
  RD_INLINE int column_of(int box) const { return corner_.column + box % panel_boxes * box_columns; }
  RD_INLINE int batch() const { return ragged ? 0 : corner_.batch; }

  RD_INLINE void round_box(const Sums& sums, int box) {
#pragma unroll
    for (int word = 0; word < box_words; ++word) {
      const Sum* first = sums[box / panel_boxes] + box % panel_boxes * box_columns / 2 + word * 2;
      const Sum* last = first + (products - 1) * result_columns / 2;
      const Sum values[2][2] = {{first[0], first[1]}, {last[0], last[1]}};
      // What lies outside the result repeats its edge, and is never stored.
      const int row = min(row_of(box) + word % 2 * 8 + lane_index() / 4, problem_.m - 1);
      const int column = min(column_of(box) + word / 2 * 8 + lane_index() % 4 * 2, problem_.n - 2);
      // Once the call is inlined, its answer lives in registers.
      alignas(8) f32 answer[2];
      Arguments bound = arguments_;
      bound.bindings[0] = answer;
      epilogue(bound, batch(), row, column, RD_PRODUCTS(values));
      words_[box][word] = RD_ROUND_PAIR(answer[0], answer[1]);
    }
  }

  RD_INLINE void send(int first) {
    if (elect_one()) wait_for_stored_boxes();
    __syncwarp();
#pragma unroll
    for (int slot = 0; slot < staged_boxes && first + slot < boxes; ++slot) {
#pragma unroll
      for (int word = 0; word < box_words; word += 4) {
        store_matrices(
            piece_address(staging_, lane_index() % 16, word / 2 + lane_index() / 16) + slot * box_bytes,
            words_[first + slot] + word);
      }
    }
    publish_shared_to_engines();
    __syncwarp();
#pragma unroll
    for (int slot = 0; slot < staged_boxes && first + slot < boxes; ++slot)
      store(staging_ + slot * box_bytes, row_of(first + slot), column_of(first + slot));
  }

  RD_INLINE void store(u32 box, int row, int column) const {
    const int rows = row_stop_of(problem_, corner_) - row;
    if (rows <= 0 || column >= problem_.n) return;
    // The copy engine knows where the result ends, but not where a group does.
    if (problem_.result.is_mapped && (!ragged || rows >= warp_rows)) {
      if (elect_one()) store_box(problem_.result.map, box, column, row, batch());
      return;
    }
    const int piece = lane_index() % 8;
    if (column + piece * 8 >= problem_.n) return;
    u8* const start = problem_.result.start + batch() * problem_.result.batch_bytes + column * 2ll;
#pragma unroll 1
    for (int line = lane_index() / 8; line < min(rows, warp_rows); line += 4) {
      RdPiece<f32, 4> bits;
      load_shared<4>(bits.at, piece_address(box, line, piece));
      reinterpret_cast<RdPiece<f32, 4>*>(start + (row + line) * problem_.result.row_bytes)[piece] = bits;
    }
  }

  const Problem& problem_;
  const Arguments& arguments_;
  u32 staging_;
  Tile corner_ = {};
  bool is_holding_ = false;
  u32 words_[boxes][box_words] = {};
};
