// A workgroup takes a tile of rows and columns. It computes along the rows, like any map, and moves the
// transposed arrays down the columns, through shared memory. Every access to global memory is then coalesced.

#include "kernels/row/transposing_map.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/format.h"
#include "core/layout.h"
#include "core/numbers.h"
#include "kernels/fused_code.h"
#include "lang/gpu.h"

namespace raddle::kernels {
namespace {

struct Tile {
  int rows;
  int columns;
  int threads;

  /// An odd distance between rows spreads a column over the banks.
  int pitch() const { return columns + 1; }
  int elements() const { return rows * pitch(); }
};

class TileTracer {
 public:
  TileTracer(const Problem& problem, const Transposed& transposed, Tile tile)
      : problem_(problem),
        transposed_(transposed),
        tile_(tile),
        builder_("transposing_map", tile.threads),
        code_(builder_, problem),
        thread_(builder_.thread_id()),
        corner_(code_, transposed, tile.rows, tile.columns) {}

  ir::Kernel trace() {
    for (const int step : transposed_.loads) load_tiles_.push_back(tile_for(step));
    for (const Store store : transposed_.stores) store_tiles_.push_back(tile_for(store.step));
    if (!load_tiles_.empty()) {
      stage_loads();
      lang::barrier(builder_);
    }
    compute();
    if (!store_tiles_.empty()) {
      lang::barrier(builder_);
      write_staged_stores();
    }
    return builder_.take();
  }

 private:
  /// Elements of the tile that one thread handles at once.
  struct Place {
    Point point;  ///< Past an edge it repeats the last real place, so that loads need no branch.
    Value is_real;
    Value slot;  ///< In a shared tile.
  };

  Array tile_for(int step) {
    return builder_.shared(accumulator_of(problem_.steps[step].dtype), tile_.elements());
  }

  Place place_at(Value row, Value column, int lanes) {
    const Value global_row = corner_.first_row + cast(row, problem_.index_dtype);
    const Value global_column = corner_.first_column + cast(column, problem_.index_dtype);
    Place place{
        .point = corner_.batch, .is_real = global_row < corner_.rows, .slot = row * tile_.pitch() + column};
    place.is_real = place.is_real & (global_column < corner_.columns);
    if (lanes > 1) place.slot = place.slot + builder_.iota(int32, lanes);
    code_.fix(place.point, transposed_.row_axis(), {.index = minimum(global_row, corner_.rows - 1)});
    code_.fix(place.point, problem_.axes[1],
              {.index = minimum(global_column, corner_.columns - lanes), .lanes = lanes});
    return place;
  }

  /// Neighbouring threads get neighbouring rows.
  std::vector<Place> places_down_columns() {
    const Value row = thread_ % tile_.rows;
    const Value column = thread_ / tile_.rows;
    std::vector<Place> places;
    for (int shift = 0; shift < tile_.columns; shift += tile_.threads / tile_.rows)
      places.push_back(place_at(row, column + shift, 1));
    return places;
  }

  std::vector<Place> places_along_rows() {
    const int spans = tile_.columns / problem_.lanes;
    const Value row = thread_ / spans;
    const Value column = thread_ % spans * problem_.lanes;
    std::vector<Place> places;
    for (int shift = 0; shift < tile_.rows; shift += tile_.threads / spans)
      places.push_back(place_at(row + shift, column, problem_.lanes));
    return places;
  }

  // Here and below, all of a thread's loads start before the first is needed.
  void stage_loads() {
    std::vector<Place> places = places_down_columns();
    for (Place& place : places) {
      for (const int step : transposed_.loads)
        place.point.values[step] = code_.trace(place.point, problem_.steps[step]);
    }
    for (const Place& place : places) {
      for (std::size_t i = 0; i < load_tiles_.size(); ++i)
        load_tiles_[i].store(place.slot, place.point.values[transposed_.loads[i]]);
    }
  }

  void compute() {
    std::vector<Place> places = places_along_rows();
    for (Place& place : places) {
      for (std::size_t i = 0; i < load_tiles_.size(); ++i)
        place.point.values[transposed_.loads[i]] = load_tiles_[i].load(place.slot, problem_.lanes);
      code_.evaluate(place.point);
    }
    for (const Place& place : places) {
      builder_.when(place.is_real, [&] {
        for (const Store store : transposed_.other_stores) code_.store(place.point, store);
        for (std::size_t i = 0; i < store_tiles_.size(); ++i)
          store_tiles_[i].store(place.slot,
                                splat(place.point.values[transposed_.stores[i].step], problem_.lanes));
      });
    }
  }

  void write_staged_stores() {
    for (Place& place : places_down_columns()) {
      builder_.when(place.is_real, [&] {
        for (std::size_t i = 0; i < store_tiles_.size(); ++i) {
          place.point.values[transposed_.stores[i].step] = store_tiles_[i].load(place.slot);
          code_.store(place.point, transposed_.stores[i]);
        }
      });
    }
  }

  const Problem& problem_;
  const Transposed& transposed_;
  Tile tile_;
  Builder builder_;
  FusedCode code_;
  Value thread_;
  TileCorner corner_;
  std::vector<Array> load_tiles_;
  std::vector<Array> store_tiles_;
};

class TransposingMap final : public Variant {
 public:
  TransposingMap(Transposed transposed, Tile tile) : transposed_(std::move(transposed)), tile_(tile) {}

  std::string name() const override {
    return text("transposing {}x{} threads {}", tile_.rows, tile_.columns, tile_.threads);
  }
  void build(const Problem& problem, runtime::Backend& backend) override {
    kernel_ = &compile(backend, TileTracer(problem, transposed_, tile_).trace());
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    launch_tiles(problem, transposed_, tile_.rows, tile_.columns, *kernel_, launcher);
  }

 private:
  Transposed transposed_;
  Tile tile_;
  const runtime::Executable* kernel_ = nullptr;
};

std::int64_t shared_bytes_of(const Problem& problem, const Transposed& transposed, Tile tile) {
  const auto bytes_for = [&](int step) {
    return round_up(tile.elements() * shared_size_of(problem.steps[step].dtype), 16);
  };
  std::int64_t bytes = 0;
  for (const int step : transposed.loads) bytes += bytes_for(step);
  for (const Store store : transposed.stores) bytes += bytes_for(store.step);
  return bytes;
}

}  // namespace

Transposed::Transposed(const Problem& problem, int row_dimension) : dimension(row_dimension) {
  for (int i = 0; i < std::ssize(problem.steps); ++i) {
    const Step& step = problem.steps[i];
    if (step.kind == StepKind::load && is_transposed(problem.accesses[step.access], dimension))
      loads.push_back(i);
  }
  for (const Store store : problem.stores)
    (is_transposed(problem.accesses[store.access], dimension) ? stores : other_stores).push_back(store);
}

TileCorner::TileCorner(FusedCode& code, const Transposed& transposed, int tile_rows, int tile_columns)
    : rows(code.extent(transposed.row_axis())), columns(code.extent(code.problem().axes[1])) {
  const Problem& problem = code.problem();
  const auto [row_tiles, column_tiles] = code.next_arguments<2>();
  const Value group = code.builder().group_id(problem.index_dtype);
  const Value band = group / column_tiles;
  first_column = (group - band * column_tiles) * tile_columns;
  const Value matrix = band / row_tiles;
  first_row = (band - matrix * row_tiles) * tile_rows;

  const Axis later{transposed.dimension + 1, problem.axes[0].stop};
  const Value later_extent = code.extent(later);
  batch = code.along(code.origin(), {0, transposed.dimension}, matrix / later_extent);
  batch = code.along(batch, later, matrix % later_extent);
}

void launch_tiles(const Problem& problem, const Transposed& transposed, int tile_rows, int tile_columns,
                  const runtime::Executable& kernel, Launcher& launcher) {
  const std::int64_t rows = problem.extents[transposed.dimension];
  const std::int64_t row_tiles = ceil_div(rows, tile_rows);
  const std::int64_t column_tiles = ceil_div(problem.extents.back(), tile_columns);
  launcher.begin(problem);
  launcher.add({row_tiles, column_tiles});
  launcher.launch(kernel, problem.extent(problem.axes[0]) / rows * row_tiles * column_tiles);
}

int transposed_dimension(const Problem& problem) {
  // A smaller map's time is its launch, and a narrower one would leave most of a tile idle.
  constexpr std::int64_t least_elements = 16 << 10;
  constexpr std::int64_t least_extent = 16;
  if (problem.skeleton != Skeleton::row || problem.axes[1].dimensions() != 1 ||
      problem.extents.back() < least_extent || element_count(problem.extents) < least_elements) {
    return -1;
  }
  for (int dimension = problem.axes[0].stop - 1; dimension >= 0; --dimension) {
    const auto needs_tiles = [&](const Access& access) {
      return access.binding >= 0 && access.gather_stride == 0 && is_transposed(access, dimension);
    };
    if (problem.extents[dimension] < least_extent ||
        std::none_of(problem.accesses.begin(), problem.accesses.end(), needs_tiles)) {
      continue;
    }
    // At a tile's edge, repeated places mix values of different points, which must not become indices.
    const auto is_pointwise = [](const Step& step) {
      return step.kind != StepKind::reduce && step.kind != StepKind::gather;
    };
    const auto fills_space = [&](Store store) {
      const Strides& strides = problem.accesses[store.access].strides;
      return std::find(strides.begin(), strides.end(), 0) == strides.end();
    };
    return std::all_of(problem.steps.begin(), problem.steps.end(), is_pointwise) &&
                   std::all_of(problem.stores.begin(), problem.stores.end(), fills_space)
               ? dimension
               : -1;
  }
  return -1;
}

Variants transposing_map_variants(const Problem& problem, const runtime::Capabilities& capabilities) {
  // More would leave too few workgroups on a compute unit to cover the barriers.
  constexpr std::int64_t most_shared_bytes = 36 << 10;
  Variants variants;
  const int dimension = capabilities.is_gpu() ? transposed_dimension(problem) : -1;
  if (dimension < 0) return variants;
  const Transposed transposed(problem, dimension);
  for (const Tile tile : {Tile{64, 64, 256}, Tile{64, 32, 128}, Tile{32, 32, 128}}) {
    if (tile.threads <= capabilities.max_threads &&
        shared_bytes_of(problem, transposed, tile) <=
            std::min(capabilities.shared_bytes, most_shared_bytes)) {
      variants.push_back(std::make_unique<TransposingMap>(transposed, tile));
    }
  }
  return variants;
}

}  // namespace raddle::kernels
