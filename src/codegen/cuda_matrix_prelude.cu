
// Asynchronous copies and 16 x 16 matrix fragments, for sm_80 and later.
// A fragment is four 8 x 8 blocks, in the order top left, bottom left, top right, bottom right.

RD_INLINE u32 rd_shared_address() { return u32(__cvta_generic_to_shared(rd_shared)); }

RD_INLINE void rd_copy_async(u32 destination, const void* source, bool active) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(destination), "l"(source),
               "r"(active ? 16 : 0)
               : "memory");
}

RD_INLINE void rd_copy_commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int pending>
RD_INLINE void rd_copy_wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
}

template <bool left, bool transposed>
RD_INLINE void rd_matrix_load(u32& a, u32& b, u32& c, u32& d, u32 tile, u32 stride) {
  // Each thread gives the address of one line of one block.
  const u32 line = threadIdx.x & 7, row = threadIdx.x & 8, column = (threadIdx.x & 16) / 2;
  const u32 address =
      tile + 2 * (transposed ? (column + line) * stride + row : (row + line) * stride + column);
  // Both operands want neighbours along k in one register.
  if (left == transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
                 : "r"(address)
                 : "memory");
  }
}

RD_INLINE i32 rd_matrix_row(int lane) { return (threadIdx.x & 31) / 4 + lane / 2 % 2 * 8; }
RD_INLINE i32 rd_matrix_column(int lane) { return (threadIdx.x & 3) * 2 + lane % 2 + lane / 4 * 8; }

template <typename... Lanes>
RD_INLINE void rd_matrix_store(f32* tile, i32 stride, Lanes... lanes) {
  const f32 values[] = {lanes...};
#pragma unroll
  for (int i = 0; i < 8; i += 2) {
    *(RdPiece<f32, 2>*)(tile + rd_matrix_row(i) * stride +
                        rd_matrix_column(i)) = {{values[i], values[i + 1]}};
  }
}

#define RD_MMA(type, c0, c1, c2, c3, b0, b1)                                     \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type            \
               ".f32 "                                                           \
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)                          \
               : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1))

template <bool bfloat16>
RD_INLINE void rd_matrix_multiply(f32& c0, f32& c1, f32& c2, f32& c3, f32& c4, f32& c5, f32& c6, f32& c7,
                                  u32 a0, u32 a1, u32 a2, u32 a3, u32 b0, u32 b1, u32 b2, u32 b3) {
  if (bfloat16) {
    RD_MMA("bf16", c0, c1, c2, c3, b0, b1);
    RD_MMA("bf16", c4, c5, c6, c7, b2, b3);
  } else {
    RD_MMA("f16", c0, c1, c2, c3, b0, b1);
    RD_MMA("f16", c4, c5, c6, c7, b2, b3);
  }
}
