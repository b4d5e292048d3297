#include "kernels/contraction/contraction_kernels.h"
#include "lang/gpu.h"

namespace raddle::kernels {
namespace {

OperandCode read_operand(FusedCode& code, int binding, std::int64_t outer_stride, std::int64_t k_stride) {
  const Problem& problem = code.problem();
  const auto arguments = code.next_arguments<4>();
  return {.array = code.builder().global(binding, problem.contraction.dtype),
          .batch_strides = {arguments[0], arguments[1]},
          .outer_stride = outer_stride == 1 ? code.index(1) : arguments[2],
          .k_stride = k_stride == 1 ? code.index(1) : arguments[3],
          .outer_extent = code.extent(problem.axes[1 + binding]),
          // The same preference as the key's, for an operand with two unit strides.
          .along_k = binding == 0 ? k_stride == 1 || outer_stride != 1 : k_stride == 1 && outer_stride != 1,
          .aligned = problem.aligned_operands[binding]};
}

}  // namespace

ContractionCode::ContractionCode(FusedCode& code)
    : inner_batches(code.next_argument()), k(code.next_argument()) {
  const ContractionGeometry& geometry = code.problem().contraction;
  a = read_operand(code, 0, geometry.a_strides[2], geometry.a_strides[3]);
  b = read_operand(code, 1, geometry.b_strides[3], geometry.b_strides[2]);
}

void ContractionCode::add_arguments(const ContractionGeometry& geometry, Launcher& launcher) {
  launcher.add({geometry.batches[1], geometry.k});
  launcher.add(geometry.a_strides);
  launcher.add({geometry.b_strides[0], geometry.b_strides[1], geometry.b_strides[3], geometry.b_strides[2]});
}

Value ContractionCode::batch_offset(const OperandCode& operand, Value batch) const {
  return batch / inner_batches * operand.batch_strides[0] + batch % inner_batches * operand.batch_strides[1];
}

ContractionCode::Tile ContractionCode::locate_tile(int rows, int columns) const {
  // Tiles go down bands of a few rows, so that those in flight together share their operands in the cache.
  constexpr int band = 8;
  const Value row_tiles = (a.outer_extent + (rows - 1)) / rows;
  const Value column_tiles = (b.outer_extent + (columns - 1)) / columns;
  const Value group = k.builder().group_id(k.dtype());
  const Value tile = group % (row_tiles * column_tiles);
  const Value first_row = tile / (column_tiles * band) * band;
  const Value height = minimum(row_tiles - first_row, band);
  const Value within = tile % (column_tiles * band);
  return {group / (row_tiles * column_tiles), (first_row + within % height) * rows,
          within / height * columns};
}

void write_in_bands(const FusedCode& code, const ContractionCode& in, const ContractionCode::Tile& tile,
                    DType dtype, const GemmTiling& tiling, int band_rows,
                    FunctionRef<void(int, const SharedResult&)> store) {
  Builder& builder = in.k.builder();
  const SharedResult result(builder, dtype, band_rows, tiling.columns);
  // A loop, so that the fused steps are compiled once.
  builder.loop(code.index(0), tiling.rows, band_rows, [&](Value first) {
    lang::barrier(builder);
    for (int band = 0; band * band_rows < tiling.rows; ++band) {
      builder.when(first == band * band_rows, [&] { store(band, result); });
    }
    const Value first_row = tile.row + first;
    result.for_each_run(in.a.outer_extent - first_row, in.b.outer_extent - tile.column, code.problem().lanes,
                        [&](Value row, Value column, Value values) {
                          finish_run(code, tile.batch, first_row + row, tile.column + column, values);
                        });
  });
}

}  // namespace raddle::kernels
