// A scan in one pass. A workgroup holds a tile in its registers while it waits for the totals of the tiles
// before it. Tiles are handed out in the order in which workgroups start, and one that has started keeps
// running, so the wait ends. It follows the constants that hopper_scan.cpp writes.
//
// Totals form a tree with 32 branches, where the last tile under a node publishes that node. The order of the
// sums is thus the same in every run, and no chain of waits is longer than the tree is high.

// As in hopper_scan.cpp.
struct Problem {
  u64* board;  // Zeroed. The count of tiles handed out, and then `2 * tiles` nodes for each row.
  const u8* input;
  i64 row_bytes;
  i64 input_bytes;
  int tiles;  // Of a row.
};

constexpr u32 whole_warp = 0xffffffffu;
constexpr int branch_bits = 5;
constexpr int branches = 1 << branch_bits;
constexpr int levels = 5;
constexpr int node_words = sizeof(Total) / sizeof(u32);

// Makes the compiler finish a value here, and forget how. It would otherwise keep the terms of every sum and
// the index of every load until the stores, and spill.
template <typename T>
RD_INLINE void pin(T& value) {
  u32 bits[sizeof(T) / sizeof(u32)];
  memcpy(bits, &value, sizeof(T));
#pragma unroll
  for (u32& word : bits) asm volatile("" : "+r"(word));
  memcpy(&value, bits, sizeof(T));
}

// Each word has 32 bits of a total and a flag that they are there, so no fence is needed.
struct Node {
  u64 words[node_words];

  static RD_INLINE void publish(Node* place, Total total) {
    u32 bits[node_words];
    memcpy(bits, &total, sizeof(total));
#pragma unroll
    for (int i = 0; i < node_words; ++i) {
      asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(place->words + i),
                   "l"(u64(1) << 32 | bits[i]));
    }
  }

  RD_INLINE void poll(const Node* place) {
#pragma unroll
    for (int i = 0; i < node_words; ++i)
      asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(words[i]) : "l"(place->words + i));
  }

  RD_INLINE bool is_there() const { return (words[0] & words[node_words - 1]) >> 32 != 0; }

  RD_INLINE Total total() const {
    u32 bits[node_words];
#pragma unroll
    for (int i = 0; i < node_words; ++i) bits[i] = u32(words[i]);
    Total value;
    memcpy(&value, bits, sizeof(value));
    return value;
  }
};

// Asks the traced function. Its array stays in registers once it is inlined.
struct Traced {
  Arguments arguments;
  Total* held;

  RD_INLINE Total ask(int job, int row = 0, int run = 0, Total a = 0, Total b = 0) const {
    scan_job(arguments, job, row, run, a, b);
    return held[thread_elements];
  }

  RD_INLINE Total combine(Total a, Total b) const { return ask(combine_job, 0, 0, a, b); }

  // Over the warp's first `count` threads.
  RD_INLINE Total total_of(Total value, int count) const {
    if (threadIdx.x % warp_threads >= count) value = ask(identity_job);
#pragma unroll
    for (int distance = 1; distance < warp_threads; distance *= 2)
      value = combine(value, rd_shuffle_xor(value, distance));
    return value;
  }
};

// For the first warp: publishes the tile's `total`, and gives that of the tiles before it.
RD_INLINE Total look_back(const Traced& traced, Node* nodes, int tiles, int tile, Total total) {
  const int lane = threadIdx.x;
  const auto node_of = [&](int level) {
    return nodes + (2 * tiles - (2 * tiles >> level)) + (tile >> level * branch_bits);
  };
  const auto branch_of = [&](int level) { return (tile >> level * branch_bits) % branches; };
  Node seen[levels] = {};
  const auto is_missing = [&](int level) { return lane < branch_of(level) && !seen[level].is_there(); };

  Total before = traced.ask(identity_job);
  bool is_last = true;
#pragma unroll
  for (int level = 0; level < levels; ++level) {
    if (is_last && lane == 0) Node::publish(node_of(level), total);
    if (tile >> level * branch_bits == 0) break;
    while (__any_sync(whole_warp, is_missing(level))) {
#pragma unroll
      for (int above = level; above < levels; ++above) {
        if (is_missing(above)) seen[above].poll(node_of(above) - branch_of(above) + lane);
      }
    }
    const Total earlier = traced.total_of(seen[level].total(), branch_of(level));
    before = traced.combine(earlier, before);
    total = traced.combine(earlier, total);
    is_last = is_last && branch_of(level) == branches - 1;
  }
  return before;
}

// Workgroups that wait for each other fall into step, and memory would idle while they all wait. So each has
// a later tile brought into the level 2 cache.
RD_INLINE void prefetch_later_tile(const Problem& problem, int row, int tile) {
  // Less arrives too late, and more is pushed out again by the stores.
  constexpr i64 bytes_ahead = 10 << 20;
  const i64 first = row * problem.row_bytes + i64(tile) * tile_bytes + bytes_ahead;
  if (first + tile_bytes > problem.input_bytes) return;
  const u64 aligned = u64(problem.input + first) & ~u64(15);
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(aligned), "n"(tile_bytes));
}

extern "C" __global__ void __launch_bounds__(warps* warp_threads, resident_groups)
    hopper_scan(const Problem problem, const Arguments arguments) {
  __shared__ u32 ticket;
  __shared__ Total warp_totals[warps];
  __shared__ Total before_tile;
  alignas(16) Total held[thread_elements + 1] = {};
  Traced traced = {arguments, held};
  traced.arguments.bindings[held_binding] = held;
  rd_begin_kernel();

  if (threadIdx.x == 0) ticket = atomicAdd(reinterpret_cast<u32*>(problem.board), 1);
  __syncthreads();
  const int row = ticket / problem.tiles;
  const int tile = ticket % problem.tiles;
  const int warp = __shfl_sync(whole_warp, threadIdx.x / warp_threads, 0);
  int run = tile * warps + warp;
  const Total own = traced.ask(load_job, row, run);
#pragma unroll
  for (int i = 0; i < thread_elements; ++i) pin(held[i]);
  if (threadIdx.x % warp_threads == 0) warp_totals[warp] = own;
  __syncthreads();

  if (threadIdx.x == warp_threads) prefetch_later_tile(problem, row, tile);
  const Total earlier_warps = traced.total_of(warp_totals[threadIdx.x % warps], warp == 0 ? warps : warp);
  if (warp == 0) {
    Node* nodes = reinterpret_cast<Node*>(problem.board + 1) + i64(row) * 2 * problem.tiles;
    const Total before = look_back(traced, nodes, problem.tiles, tile, earlier_warps);
    if (threadIdx.x == 0) before_tile = before;
  }
  __syncthreads();
  pin(run);
  traced.ask(store_job, row, run, warp == 0 ? before_tile : traced.combine(before_tile, earlier_warps));
}
