// Hopper's own instructions. It follows the emitter's prelude, and RD_OPERAND_TYPE must be "bf16" or "f16".
// Shared memory is named by 32-bit addresses throughout.

constexpr int warp_threads = 32;
constexpr int warpgroup_threads = 128;
constexpr int warpgroup_warps = warpgroup_threads / warp_threads;

struct alignas(64) TensorMap {
  u64 opaque[16];
};

// Threads and clusters.

// The shuffle tells the compiler that the whole warp agrees, so what follows from it takes uniform registers.
RD_INLINE int warp_index() { return __shfl_sync(0xffffffffu, threadIdx.x / warp_threads, 0); }
RD_INLINE int lane_index() { return threadIdx.x % warp_threads; }

// True in one thread of the warp. Unlike a test of the lane, it lets the compiler keep uniform registers.
RD_INLINE bool elect_one() {
  u32 elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected != 0;
}

RD_INLINE void cluster_synchronize() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// Orders no memory, and so saves a fence that reaches the whole device.
RD_INLINE void cluster_rendezvous() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

// The same place in the shared memory of the cluster's workgroup `rank`.
RD_INLINE u32 in_workgroup(u32 address, int rank) {
  u32 mapped;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(address), "r"(rank));
  return mapped;
}

RD_INLINE void named_barrier_wait(int name, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

RD_INLINE void named_barrier_arrive(int name, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

template <int count>
RD_INLINE void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(count));
}

template <int count>
RD_INLINE void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(count));
}

// Shared memory.

RD_INLINE void store_shared(u32 address, f32 a, f32 b) {
  asm volatile("st.shared.v2.f32 [%0], {%1, %2};" ::"r"(address), "f"(a), "f"(b) : "memory");
}

RD_INLINE void store_shared(u32 address, f64 a, f64 b) {
  asm volatile("st.shared.v2.f64 [%0], {%1, %2};" ::"r"(address), "d"(a), "d"(b) : "memory");
}

template <int count>
RD_INLINE void load_shared(f64* out, u32 address) {
  if constexpr (count == 1) {
    asm volatile("ld.shared.f64 %0, [%1];" : "=d"(out[0]) : "r"(address) : "memory");
  } else {
    static_assert(count == 2);
    asm volatile("ld.shared.v2.f64 {%0, %1}, [%2];" : "=d"(out[0]), "=d"(out[1]) : "r"(address) : "memory");
  }
}

template <int count>
RD_INLINE void load_shared(f32* out, u32 address) {
  if constexpr (count == 1) {
    asm volatile("ld.shared.f32 %0, [%1];" : "=f"(out[0]) : "r"(address) : "memory");
  } else if constexpr (count == 2) {
    asm volatile("ld.shared.v2.f32 {%0, %1}, [%2];" : "=f"(out[0]), "=f"(out[1]) : "r"(address) : "memory");
  } else {
    static_assert(count == 4);
    asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(out[0]), "=f"(out[1]), "=f"(out[2]), "=f"(out[3])
                 : "r"(address)
                 : "memory");
  }
}

// For a whole warp. Stores four 8 x 8 matrices of 16-bit elements, whose words lie as pairs of wgmma's sums
// do. Lane l gives the address of row `l % 8` of matrix `l / 8`.
RD_INLINE void store_matrices(u32 address, const u32* words) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address),
               "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
               : "memory");
}

// `address` comes from `in_workgroup`.
RD_INLINE void load_from_cluster(f32& a, f32& b, u32 address) {
  asm volatile("ld.shared::cluster.v2.f32 {%0, %1}, [%2];" : "=f"(a), "=f"(b) : "r"(address) : "memory");
}

RD_INLINE void load_from_cluster(f64& a, f64& b, u32 address) {
  asm volatile("ld.shared::cluster.v2.f64 {%0, %1}, [%2];" : "=d"(a), "=d"(b) : "r"(address) : "memory");
}

// Puts this thread's loads and stores before those of wgmma and the copy engine, once it has passed a
// barrier.
RD_INLINE void publish_shared_to_engines() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// Barriers in shared memory, which count arrivals and the copy engine's bytes.

constexpr int mbarrier_bytes = 8;

RD_INLINE void mbarrier_initialize(u32 barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

RD_INLINE void mbarrier_publish() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

RD_INLINE void mbarrier_arrive(u32 barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

RD_INLINE void mbarrier_arrive_in(u32 barrier, int rank) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_workgroup(barrier, rank)) : "memory");
}

RD_INLINE void mbarrier_arrive_expecting(u32 barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

// Waits until the phase with this parity is over. On a new barrier, parity 1 is over already.
RD_INLINE void mbarrier_wait(u32 barrier, u32 parity) {
  asm volatile(
      "{ .reg .pred over;\n"
      "again: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1;\n"
      "@!over bra again; }" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

// The copy engine (TMA).

RD_INLINE void prefetch_tensor_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

RD_INLINE void prefetch_box(const TensorMap& map, int x, int y, int z, int w) {
  asm volatile("cp.async.bulk.prefetch.tensor.4d.L2.global [%0, {%1, %2, %3, %4}];" ::"l"(&map), "r"(x),
               "r"(y), "r"(z), "r"(w)
               : "memory");
}

// Starts to copy the box at (x, y, z, w), innermost first, to the same address in the cluster's first
// `receivers` workgroups, or to this one alone. Each receiver's own `barrier` counts the bytes.
template <int receivers>
RD_INLINE void load_box(u32 destination, const TensorMap& map, u32 barrier, int x, int y, int z, int w,
                        bool is_read_once = false) {
#define RD_LOAD_BOX "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
  if (receivers == 1 && is_read_once) {
    // It should not push what is read again out of L2.
    constexpr u64 evict_first = 0x12F0000000000000;
    asm volatile(RD_LOAD_BOX ".L2::cache_hint [%0], [%1, {%3, %4, %5, %6}], [%2], %7;" ::"r"(destination),
                 "l"(&map), "r"(barrier), "r"(x), "r"(y), "r"(z), "r"(w), "l"(evict_first)
                 : "memory");
  } else if constexpr (receivers == 1) {
    asm volatile(RD_LOAD_BOX " [%0], [%1, {%3, %4, %5, %6}], [%2];" ::"r"(destination), "l"(&map),
                 "r"(barrier), "r"(x), "r"(y), "r"(z), "r"(w)
                 : "memory");
  } else {
    asm volatile(RD_LOAD_BOX ".multicast::cluster [%0], [%1, {%3, %4, %5, %6}], [%2], %7;" ::"r"(destination),
                 "l"(&map), "r"(barrier), "r"(x), "r"(y), "r"(z), "r"(w), "h"(u16((1 << receivers) - 1))
                 : "memory");
  }
#undef RD_LOAD_BOX
}

// Starts to store the box at (x, y, z, 0), as far as it lies inside the array.
RD_INLINE void store_box(const TensorMap& map, u32 source, int x, int y, int z) {
  asm volatile(
      "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%2, %3, %4, %5}], [%1];\n"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(source), "r"(x), "r"(y), "r"(z), "r"(0)
      : "memory");
}

// Waits until this thread's boxes have left shared memory.
RD_INLINE void wait_for_stored_boxes() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }

// Warpgroup matrix products (wgmma).

constexpr int wgmma_rows = 64;
[[maybe_unused]] constexpr int wgmma_depth = 16;

// The swizzle permutes the 16-byte pieces of each 128-byte line, and repeats after 8 lines.
constexpr int swizzle_piece_bytes = 16;
constexpr int swizzle_line_bytes = 128;
constexpr int swizzle_period_bytes = 8 * swizzle_line_bytes;

// The start of dynamic shared memory, declared so that it falls on a swizzle period.
RD_INLINE u32 swizzle_aligned_shared() {
  extern __shared__ __align__(swizzle_period_bytes) u8 aligned_shared[];
  return u32(__cvta_generic_to_shared(aligned_shared));
}

// Describes an operand in swizzled lines. `panel_bytes` matters only if the lines run across k: it is the
// distance to the lines that hold the next 64 rows or columns.
RD_INLINE u64 matrix_descriptor(u32 address, u32 panel_bytes) {
  constexpr u64 swizzle_128 = u64(1) << 62;
  return swizzle_128 | u64(swizzle_period_bytes >> 4) << 32 | (panel_bytes >> 4) << 16 |
         (address & 0x3ffff) >> 4;
}

RD_INLINE u64 advance_descriptor(u64 descriptor, u32 bytes) {
  return (descriptor & 0xffffffff00000000ull) | (u32(descriptor) + (bytes >> 4));
}

RD_INLINE void wgmma_begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
RD_INLINE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits for all committed groups but the latest `pending`.
template <int pending>
RD_INLINE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}

// Keeps the compiler from moving uses of accumulators above the wait that makes them valid.
template <int count>
RD_INLINE void pin_registers(f32 (&values)[count]) {
#pragma unroll
  for (int i = 0; i < count; ++i) asm volatile("" : "+f"(values[i])::"memory");
}

template <int count>
RD_INLINE void pin_registers(f64 (&values)[count]) {
#pragma unroll
  for (int i = 0; i < count; ++i) asm volatile("" : "+d"(values[i])::"memory");
}

// clang-format off
#define RD_TEN(tens) "%" #tens "0, %" #tens "1, %" #tens "2, %" #tens "3, %" #tens "4, " \
                     "%" #tens "5, %" #tens "6, %" #tens "7, %" #tens "8, %" #tens "9, "
#define RD_THIRTY(a, b, c) RD_TEN(a) RD_TEN(b) RD_TEN(c)
#define RD_SUMS_8(at) "+f"(sums[at]), "+f"(sums[at + 1]), "+f"(sums[at + 2]), "+f"(sums[at + 3]), \
                      "+f"(sums[at + 4]), "+f"(sums[at + 5]), "+f"(sums[at + 6]), "+f"(sums[at + 7])
#define RD_SUMS_32(at) RD_SUMS_8(at), RD_SUMS_8(at + 8), RD_SUMS_8(at + 16), RD_SUMS_8(at + 24)
#define RD_WGMMA(columns, sum_names, descriptor_names, flag_name, layout_names, ...)                       \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, " flag_name ", 0;\n"                                        \
               "wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32." RD_OPERAND_TYPE "." RD_OPERAND_TYPE \
               " {" sum_names "}, " descriptor_names ", p, 1, 1, " layout_names "; }"                      \
               : __VA_ARGS__                                                                               \
               : "l"(a), "l"(b), "r"(u32(accumulate)), "n"(int(!a_k_major)), "n"(int(!b_k_major)))

// Starts `sums = a @ b`, plus `sums` if `accumulate`, for 64 rows, `2 * count` columns and a depth of 16.
// Warp w has the rows from 16 * w. In them, lane l's `sums[i]` is at row `l / 4 + i / 2 % 2 * 8` and column
// `i / 4 * 8 + l % 4 * 2 + i % 2`.
template <bool a_k_major, bool b_k_major, int count>
RD_INLINE void wgmma(f32 (&sums)[count], u64 a, u64 b, bool accumulate) {
  if constexpr (count == 32) {
    RD_WGMMA(64, RD_THIRTY(, 1, 2) "%30, %31", "%32, %33", "%34", "%35, %36", RD_SUMS_32(0));
  } else if constexpr (count == 64) {
    RD_WGMMA(128, RD_THIRTY(, 1, 2) RD_THIRTY(3, 4, 5) "%60, %61, %62, %63", "%64, %65", "%66", "%67, %68",
             RD_SUMS_32(0), RD_SUMS_32(32));
  } else {
    static_assert(count == 128);
    RD_WGMMA(256, RD_THIRTY(, 1, 2) RD_THIRTY(3, 4, 5) RD_THIRTY(6, 7, 8) RD_THIRTY(9, 10, 11)
             "%120, %121, %122, %123, %124, %125, %126, %127", "%128, %129", "%130", "%131, %132",
             RD_SUMS_32(0), RD_SUMS_32(32), RD_SUMS_32(64), RD_SUMS_32(96));
  }
}

#define RD_WGMMA_FROM_REGISTERS(columns, sum_names, left_names, descriptor_name, ...)                      \
  asm volatile("{ .reg .pred p; setp.eq.u32 p, 0, 0;\n"                                                    \
               "wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32." RD_OPERAND_TYPE "." RD_OPERAND_TYPE \
               " {" sum_names "}, {" left_names "}, " descriptor_name ", p, 1, 1, 1; }"                    \
               : __VA_ARGS__                                                                               \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b))

// Starts `sums += a @ b`, where the lines of `b` run across k. `a` is four pairs, laid out as 8 sums are.
template <int count>
RD_INLINE void wgmma_from_registers(f32 (&sums)[count], const u32* a, u64 b) {
  if constexpr (count == 32) {
    RD_WGMMA_FROM_REGISTERS(64, RD_THIRTY(, 1, 2) "%30, %31", "%32, %33, %34, %35", "%36", RD_SUMS_32(0));
  } else {
    static_assert(count == 64);
    RD_WGMMA_FROM_REGISTERS(128, RD_THIRTY(, 1, 2) RD_THIRTY(3, 4, 5) "%60, %61, %62, %63",
                            "%64, %65, %66, %67", "%68", RD_SUMS_32(0), RD_SUMS_32(32));
  }
}
// clang-format on
