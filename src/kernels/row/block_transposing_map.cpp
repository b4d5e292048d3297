// A thread reads a block of `lanes` columns of each transposed array, a vector down each, and exchanges their
// lanes until they run along the rows. It then computes those rows like any map.

#include "kernels/row/block_transposing_map.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/format.h"
#include "core/layout.h"
#include "core/numbers.h"
#include "kernels/fused_code.h"
#include "kernels/key_writer.h"
#include "kernels/row/transposing_map.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

/// A workgroup's share, in blocks. A GPU has a thread for each.
struct Tile {
  int rows;
  int columns;
  bool streams = false;  ///< On a CPU: see `FusedCode::stream`.

  /// Of a CPU's copy, in elements. The spare block moves each row to other sets of the cache.
  int pitch() const { return (columns + 1) * cpu_block_lanes; }
  std::int64_t elements() const { return std::int64_t{rows} * cpu_block_lanes * pitch(); }
};

/// Transposes a square of vectors, by swapping ever smaller squares across its diagonal.
void transpose(std::vector<Value>& vectors) {
  const int lanes = static_cast<int>(vectors.size());
  const Value lane = vectors[0].builder().iota(int32, lanes);
  for (int side = lanes / 2; side > 0; side /= 2) {
    const Value is_left = (lane & side) == 0;
    for (int i = 0; i < lanes; ++i) {
      if ((i & side) != 0) continue;
      const Value upper = vectors[i];
      const Value lower = vectors[i + side];
      vectors[i] = select(is_left, upper, shift_lanes(lower, side, lower));
      vectors[i + side] = select(is_left, shift_lanes(upper, lanes - side, upper), lower);
    }
  }
}

class BlockTracer {
 public:
  BlockTracer(const Problem& problem, const Transposed& transposed, Tile tile, bool is_gpu)
      : problem_(problem),
        transposed_(transposed),
        tile_(tile),
        lanes_(problem.lanes),
        builder_("block_transposing_map", is_gpu ? tile.rows * tile.columns : 1),
        code_(builder_, problem),
        corner_(code_, transposed, tile.rows * lanes_, tile.columns * lanes_) {}

  /// Blocks divide the space evenly.
  ir::Kernel trace_for_gpu() {
    const Value thread = cast(builder_.thread_id(), problem_.index_dtype);
    const Value row = corner_.first_row + thread / tile_.columns * lanes_;
    const Value column = corner_.first_column + thread % tile_.columns * lanes_;
    builder_.when((row < corner_.rows) & (column < corner_.columns), [&] {
      std::vector<Point> points;
      points.reserve(lanes_);
      for (int i = 0; i < lanes_; ++i)
        points.push_back(point_at(row + i, {.index = column, .lanes = lanes_}));
      for (const int step : transposed_.loads) {
        const std::vector<Value> block = load_block(step, row, column);
        for (int i = 0; i < lanes_; ++i) points[i].values[step] = block[i];
      }
      for (Point& point : points) code_.evaluate(point);
      for (const Point& point : points) store(point);
    });
    return builder_.take();
  }

  /// Memory is only quick in long runs, so the whole tile is first read, down its columns, and waits on the
  /// stack.
  ir::Kernel trace_for_cpu() {
    const Value rows = minimum(corner_.rows - corner_.first_row, tile_.rows * lanes_);
    const Value columns = minimum(corner_.columns - corner_.first_column, tile_.columns * lanes_);
    std::vector<Array> tiles;
    tiles.reserve(transposed_.loads.size());
    for (const int step : transposed_.loads) tiles.push_back(stage(step, rows, columns));

    if (tile_.streams)
      code_.stream(std::int64_t{tile_.columns} * lanes_ * size_of(problem_.accesses[0].dtype));
    lang::Team team(builder_, 1, {}, problem_.index_dtype);
    builder_.loop(code_.index(0), rows, 1, [&](Value row) {
      team.for_each(code_.index(0), columns, lanes_, [&](const Span& span) {
        Point point =
            point_at(corner_.first_row + row,
                     {.index = corner_.first_column + span.index, .lanes = lanes_, .count = span.count});
        for (std::size_t i = 0; i < tiles.size(); ++i)
          point.values[transposed_.loads[i]] =
              tiles[i].load(row * tile_.pitch() + span.index, lanes_, span.count);
        code_.evaluate(point);
        store(point);
      });
    });
    return builder_.take();
  }

 private:
  Point point_at(Value row, const Span& columns) const {
    Point point = corner_.batch;
    code_.fix(point, transposed_.row_axis(), {.index = row});
    code_.fix(point, problem_.axes[1], columns);
    return point;
  }

  /// A vector for each of its rows.
  std::vector<Value> load_block(int step, Value row, Value column) {
    const int access = problem_.steps[step].access;
    const Array array = builder_.global(problem_.accesses[access].binding, problem_.accesses[access].dtype);
    std::vector<Value> block(lanes_);
    for (int i = 0; i < lanes_; ++i) {
      const Value position = point_at(row, {.index = column + i}).offsets[access];
      block[i] = cast(array.load(position, lanes_), accumulator_of(array.dtype()));
    }
    transpose(block);
    return block;
  }

  void store(const Point& point) const {
    for (const Store output : problem_.stores) code_.store(point, output);
  }

  Array stage(int step, Value rows, Value columns) {
    const Array tile = builder_.local(accumulator_of(problem_.steps[step].dtype), tile_.elements());
    builder_.loop(code_.index(0), columns, lanes_, [&](Value column) {
      const Span span{.index = corner_.first_column + column,
                      .lanes = lanes_,
                      .count = minimum(columns - column, lanes_)};
      const Value whole_rows = select(span.count == lanes_, rows & -lanes_, 0);
      builder_.loop(code_.index(0), whole_rows, lanes_, [&](Value row) {
        const std::vector<Value> block = load_block(step, corner_.first_row + row, span.index);
        for (int i = 0; i < lanes_; ++i) tile.store((row + i) * tile_.pitch() + column, block[i]);
      });
      builder_.loop(whole_rows, rows, 1, [&](Value row) {
        tile.store(row * tile_.pitch() + column,
                   code_.trace(point_at(corner_.first_row + row, span), problem_.steps[step]));
      });
    });
    return tile;
  }

  const Problem& problem_;
  const Transposed& transposed_;
  Tile tile_;
  int lanes_;
  Builder builder_;
  FusedCode code_;
  TileCorner corner_;
};

class BlockTransposingMap final : public Variant {
 public:
  BlockTransposingMap(Transposed transposed, Tile tile) : transposed_(std::move(transposed)), tile_(tile) {}

  std::string name() const override {
    return text("transposing blocks {}x{}{}", tile_.rows, tile_.columns, tile_.streams ? " streaming" : "");
  }
  void build(const Problem& problem, runtime::Backend& backend) override {
    const bool is_gpu = backend.capabilities().is_gpu();
    BlockTracer tracer(problem, transposed_, tile_, is_gpu);
    kernel_ = &compile(backend, is_gpu ? tracer.trace_for_gpu() : tracer.trace_for_cpu());
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    launch_tiles(problem, transposed_, tile_.rows * problem.lanes, tile_.columns * problem.lanes, *kernel_,
                 launcher);
  }

 private:
  Transposed transposed_;
  Tile tile_;
  const runtime::Executable* kernel_ = nullptr;
};

/// Whether a GPU can read `access` in vectors down `dimension`.
bool has_aligned_columns(const Problem& problem, const Access& access, int dimension) {
  const int size = size_of(access.dtype);
  std::int64_t bits = problem.bindings[access.binding].offset;
  for (int other = 0; other < access.strides.size(); ++other)
    bits |= other == dimension ? 0 : access.strides[other] * size;
  return bits % std::min(piece_bytes, problem.lanes * size) == 0;
}

}  // namespace

bool transposes_in_blocks(const Problem& problem, const Capabilities& capabilities) {
  const int dimension = transposed_dimension(problem);
  if (dimension < 0) return false;
  const bool is_gpu = capabilities.is_gpu();
  if (is_gpu ? problem.lanes < 4 || problem.extents[dimension] % problem.lanes != 0
             : problem.lanes != cpu_block_lanes) {
    return false;
  }
  int loads = 0;
  for (const Step& step : problem.steps) {
    if (step.kind != StepKind::load) continue;
    const Access& access = problem.accesses[step.access];
    if (!is_transposed(access, dimension)) {
      // An address for each element of a block would not fit in the registers.
      if (is_gpu && !access.aligned && access.strides.back() != 0) return false;
      continue;
    }
    if (is_complex(access.dtype) || (is_gpu && !has_aligned_columns(problem, access, dimension)))
      return false;
    ++loads;
  }
  const auto goes_across = [&](Store store) {
    return is_transposed(problem.accesses[store.access], dimension);
  };
  // Each takes a register for every element of a block, or a tile of the stack.
  return loads <= (is_gpu ? 2 : 4) && std::none_of(problem.stores.begin(), problem.stores.end(), goes_across);
}

Variants block_transposing_map_variants(const Problem& problem, const Capabilities& capabilities) {
  Variants variants;
  if (!transposes_in_blocks(problem, capabilities)) return variants;
  const Transposed transposed(problem, transposed_dimension(problem));
  const auto add = [&](Tile tile) {
    variants.push_back(std::make_unique<BlockTransposingMap>(transposed, tile));
  };
  if (capabilities.is_gpu()) {
    // Each subgroup reads whole lines of the cache, and writes whole sectors.
    for (const Tile tile : {Tile{16, 4}, Tile{16, 8}}) {
      if (tile.rows * tile.columns <= capabilities.max_threads) add(tile);
    }
    return variants;
  }
  constexpr std::int64_t most_stack_bytes = 128 << 10;
  constexpr std::int64_t outgrows_caches = 4 << 20;
  std::int64_t element_bytes = 0;
  for (const int step : transposed.loads) element_bytes += size_of(accumulator_of(problem.steps[step].dtype));
  const bool may_stream =
      power_of_two_above(problem.extent(problem.axes[0])) * size_class(problem.extents.back()) >=
      outgrows_caches;
  for (Tile tile : {Tile{8, 8}, Tile{4, 16}}) {
    while (tile.rows > 1 && tile.elements() * element_bytes > most_stack_bytes) tile.rows /= 2;
    if (may_stream) add({tile.rows, tile.columns, true});
    add(tile);
  }
  return variants;
}

}  // namespace raddle::kernels
