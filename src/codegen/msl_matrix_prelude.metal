
// 16 x 16 fragments as four 8 x 8 SIMD-group matrices: top left, top right, bottom left, bottom right. A
// thread has two elements of each block. Between instructions they are plain scalars, so elementwise code
// applies.

template <typename T>
RD_INLINE simdgroup_matrix<T, 8, 8> rd_block(T first, T second) {
  simdgroup_matrix<T, 8, 8> block;
  block.thread_elements()[0] = first;
  block.thread_elements()[1] = second;
  return block;
}

template <typename T>
RD_INLINE simdgroup_matrix<T, 8, 8> rd_unpack_block(u32 pair) {
  return rd_block<T>(as_type<T>(u16(pair)), as_type<T>(u16(pair >> 16)));
}

template <typename T, bool transposed>
RD_INLINE u32 rd_load_block(threadgroup u16* tile, i32 stride, i32 index) {
  const i32 row = index / 2 * 8;
  const i32 column = index % 2 * 8;
  const i32 start = transposed ? column * stride + row : row * stride + column;
  simdgroup_matrix<T, 8, 8> block;
  simdgroup_load(block, (const threadgroup T*)(tile + start), u64(stride), ulong2{0, 0}, transposed);
  const T first = block.thread_elements()[0];
  const T second = block.thread_elements()[1];
  return u32(as_type<u16>(first)) | u32(as_type<u16>(second)) << 16;
}

RD_INLINE void rd_store_block(threadgroup f32* tile, i32 stride, i32 index, f32 first, f32 second) {
  simdgroup_store(rd_block<f32>(first, second), tile + (index / 2 * 8 * stride + index % 2 * 8), u64(stride),
                  ulong2{0, 0}, false);
}

// Adds a row of two left blocks times a column of two right blocks.
template <typename T>
RD_INLINE void rd_multiply_blocks(thread f32& first, thread f32& second, u32 left0, u32 left1, u32 right0,
                                  u32 right1) {
  simdgroup_matrix<f32, 8, 8> sum = rd_block<f32>(first, second);
  simdgroup_multiply_accumulate(sum, rd_unpack_block<T>(left0), rd_unpack_block<T>(right0), sum);
  simdgroup_multiply_accumulate(sum, rd_unpack_block<T>(left1), rd_unpack_block<T>(right1), sum);
  first = sum.thread_elements()[0];
  second = sum.thread_elements()[1];
}

// Where Apple's GPUs put a thread's elements: neighbours in one row, which threads 1 and 8 apart share. The
// language does not promise this, so the runtime tries it on each device before it offers `matrix_rows`.
RD_INLINE i32 rd_matrix_row(i32 id, i32 lane) { return lane / 4 * 8 + (id & 16) / 4 + (id & 6) / 2; }
RD_INLINE i32 rd_matrix_column(i32 id, i32 lane) {
  return lane / 2 % 2 * 8 + (id & 8) / 2 + (id & 1) * 2 + lane % 2;
}
