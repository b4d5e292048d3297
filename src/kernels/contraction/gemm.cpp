#include "kernels/contraction/gemm.h"

#include "core/arithmetic.h"
#include "kernels/contraction/gemm_kernels.h"
#include "lang/gpu.h"

namespace raddle::kernels {

GemmOperand::State StoredOperand::fetch(const State& line, Value k, int lanes) const {
  const Address at = address(line, k);
  if (!at.real) return {array.load(at.index, lanes)};
  return {array.load(select(at.real, at.index, 0), lanes), at.real};
}

Value StoredOperand::decode(const State& /*line*/, Value /*k*/, const State& fetched) const {
  return fetched.size() == 1 ? fetched[0] : select(fetched[1], fetched[0], 0);
}

void GemmCode::finish(const GemmTile& tile, Value row, Value column, Value sums) const {
  finish_run(code, tile.batch, row, column, sums);
}

GemmTile regular_tile(Value index, Value m, Value n, Value k, int rows, int columns) {
  // Tiles go down bands of a few rows, so that those in flight together share their operands in the cache.
  constexpr int band = 8;
  const Value row_tiles = (m + (rows - 1)) / rows;
  const Value column_tiles = (n + (columns - 1)) / columns;
  const Value tile = index % (row_tiles * column_tiles);
  const Value first_row = tile / (column_tiles * band) * band;
  const Value height = minimum(row_tiles - first_row, band);
  const Value within = tile % (column_tiles * band);
  return {.batch = index / (row_tiles * column_tiles),
          .row = (first_row + within % height) * rows,
          .column = within / height * columns,
          .row_stop = m,
          .column_stop = n,
          .k = k};
}

GemmSizes GemmSizes::rounded() const {
  return {dtype, power_of_two_above(batches), power_of_two_above(m), power_of_two_above(n), semiring};
}

std::int64_t GemmSizes::tiles(int rows, int columns) const {
  return batches * ceil_div(m, rows) * ceil_div(n, columns);
}

void write_in_bands(const GemmCode& in, const GemmTile& tile, DType dtype, const GemmTiling& tiling,
                    int band_rows, FunctionRef<void(int, const SharedResult&)> store) {
  Builder& builder = in.code.builder();
  const SharedResult result(builder, dtype, band_rows, tiling.columns);
  // A loop, so that the fused steps are compiled once.
  builder.loop(in.code.index(0), tiling.rows, band_rows, [&](Value first) {
    lang::barrier(builder);
    for (int band = 0; band * band_rows < tiling.rows; ++band) {
      builder.when(first == band * band_rows, [&] { store(band, result); });
    }
    const Value first_row = tile.row + first;
    result.for_each_run(tile.row_stop - first_row, tile.column_stop - tile.column, in.code.problem().lanes,
                        [&](Value row, Value column, Value sums) {
                          in.finish(tile, first_row + row, tile.column + column, sums);
                        });
  });
}

}  // namespace raddle::kernels
