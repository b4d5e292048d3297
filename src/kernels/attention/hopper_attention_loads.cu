// How Hopper's attention lays out shared memory, finds its tiles and loads them. It follows pipeline.cu, and
// the constants that hopper_attention.cpp writes.

// As in hopper_attention.cpp.
struct Problem {
  TensorMap maps[3];  // q, k and v.
  int steps[3][2];    // For each, along heads and batches: 0 where it repeats, and else 1.
  int tiles, head_tiles;
  int mixed_heads;
  f32 scale;  // From a score to its power of two.
};

constexpr int consumer_warps = consumers * warpgroup_warps;
constexpr int warp_rows = wgmma_rows / warpgroup_warps;
constexpr int line_elements = swizzle_line_bytes / 2;
constexpr int page_lines = page_size > 0 ? page_size : 1;

// A tile is made of panels: a line of each of its rows, for 64 columns.
constexpr int key_panels = (key_size + line_elements - 1) / line_elements;
constexpr int value_panels = (value_size + line_elements - 1) / line_elements;
constexpr int query_panel_bytes = consumers * wgmma_rows * swizzle_line_bytes;
constexpr int panel_bytes = step_keys * swizzle_line_bytes;
constexpr int keys_at = key_panels * query_panel_bytes;
constexpr int values_at = keys_at + stages * key_panels * panel_bytes;
constexpr int staging_at = values_at + stages * value_panels * panel_bytes;
constexpr int barriers_at = staging_at + consumer_warps * warp_rows * staging_stride * 4;

// One product gives this many panels of the result.
constexpr int part_panels = value_panels % 2 == 0 ? 2 : 1;
constexpr int part_sums = part_panels * line_elements / 2;
using Sums = f32[value_panels / part_panels][part_sums];
using Scores = f32[step_keys / 2];
using Weights = u32[step_keys / 4];

// Asks the traced function, which has the layouts, the caller's functions and the fused steps. Its answers
// stay in registers once it is inlined.
struct Traced {
  Arguments arguments;
  int* answers;

  RD_INLINE void ask(int job, int a = 0, int b = 0, int c = 0, int d = 0, int e = 0, f32 x = 0,
                     f32 y = 0) const {
    const f32 values[lanes] = {x, y};
    attention_job(arguments, job, a, b, c, d, e, values);
  }
};

// The answers to `locate_job`.
struct Tile {
  int batch, head, key_head, first_query, stop_query, query_start, key_start, keys, shift, list, first, stop;
};

// A head's tiles are numbered from the longest to the shortest. A set of heads runs all its long ones first,
// so that only short ones are left at the end. Every other wave runs backwards, which evens out the shares of
// persistent workgroups.
RD_INLINE int tile_in_turn(const Problem& problem, u32 turn) {
  if (problem.mixed_heads == 1) return turn;
  const u32 wave = turn / gridDim.x;
  if (wave % 2 == 1) turn = min((wave + 1) * gridDim.x, problem.tiles) - 1 - blockIdx.x;
  const u32 first_head = turn / (problem.mixed_heads * problem.head_tiles) * problem.mixed_heads;
  const u32 heads = min(problem.mixed_heads, u32(problem.tiles) / problem.head_tiles - first_head);
  const u32 within = turn - first_head * problem.head_tiles;
  return (first_head + within % heads) * problem.head_tiles + within / heads;
}

RD_INLINE Tile locate(const Problem& problem, const Traced& traced, int turn) {
  traced.ask(locate_job, tile_in_turn(problem, turn));
  const int* at = traced.answers;
  return {at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7], at[8], at[9], at[10], at[11]};
}

RD_INLINE int key_at(const Traced& traced, const Tile& tile, int turn) {
  traced.ask(key_job, tile.list, turn, tile.stop);
  return traced.answers[0];
}

struct Rings {
  using Ring = Pipeline<stages, 1>;

  u32 shared;
  Pipeline<1, 1> queries;
  Ring keys, values;
  Pipeline<1, 1>::Cursor query;
  Ring::Cursor key, value;

  RD_INLINE explicit Rings(u32 start)
      : shared(start),
        queries{start + barriers_at + 2 * Ring::bytes},
        keys{start + barriers_at},
        values{start + barriers_at + Ring::bytes} {}

  RD_INLINE u32 key_tile() const { return shared + keys_at + key.stage * key_panels * panel_bytes; }
  RD_INLINE u32 value_tile() const { return shared + values_at + value.stage * value_panels * panel_bytes; }
};

// A step's keys or values come in one box, or in one for each page.
template <int operand, int panels>
RD_INLINE void load_step(const Problem& problem, const Traced& traced, const Tile& tile, int key,
                         const Rings::Ring& ring, Rings::Ring::Cursor& cursor, u32 target) {
  int outer[step_keys / box_keys];
#pragma unroll
  for (int box = 0; box < step_keys / box_keys; ++box) {
    traced.ask(page_job, tile.batch, key + box * box_keys, tile.keys);
    outer[box] = traced.answers[0] * problem.steps[operand][1];
  }
  const u32 barrier = ring.begin_filling(cursor, panels * panel_bytes);
#pragma unroll
  for (int box = 0; box < step_keys / box_keys; ++box) {
    const u32 line = tile.key_start + key + box * box_keys;
#pragma unroll
    for (int panel = 0; panel < panels; ++panel) {
      load_box<1>(target + panel * panel_bytes + box * box_keys * swizzle_line_bytes, problem.maps[operand],
                  barrier, panel * line_elements, page_size > 0 ? line % page_lines : line,
                  tile.key_head * problem.steps[operand][0], outer[box]);
    }
  }
  cursor.advance();
}

RD_INLINE void produce(const Problem& problem, const Traced& traced, Rings& rings) {
#pragma unroll 1
  for (int index = blockIdx.x; index < problem.tiles; index += gridDim.x) {
    const Tile tile = locate(problem, traced, index);
    if (tile.first >= tile.stop) continue;
    int key = key_at(traced, tile, tile.first);
    const auto load_keys = [&](int at) {
      load_step<1, key_panels>(problem, traced, tile, at, rings.keys, rings.key, rings.key_tile());
    };
    load_keys(key);
    const u32 barrier = rings.queries.begin_filling(rings.query, key_panels * query_panel_bytes);
#pragma unroll
    for (int panel = 0; panel < key_panels; ++panel) {
      load_box<1>(rings.shared + panel * query_panel_bytes, problem.maps[0], barrier, panel * line_elements,
                  tile.query_start + tile.first_query, tile.head * problem.steps[0][0],
                  tile.batch * problem.steps[0][1]);
    }
    rings.query.advance();
    // The consumers need a step's values together with the next one's keys.
#pragma unroll 1
    for (int turn = tile.first + step_keys; turn < tile.stop + step_keys; turn += step_keys) {
      const int next = key_at(traced, tile, turn);
      if (turn < tile.stop) load_keys(next);
      load_step<2, value_panels>(problem, traced, tile, key, rings.values, rings.value, rings.value_tile());
      key = next;
    }
  }
}
