#include "codegen/spirv_matrices.h"

#include <algorithm>

#include "core/fail.h"
#include "core/numbers.h"

namespace raddle::codegen::spirv {

using ir::Role;
using ir::tile_size;

bool Matrices::has_blocks(ir::Type type) {
  return type.role == Role::accumulator ? type.dtype == float32
                                        : type.role != Role::none && is_narrow_float(type.dtype);
}

Matrices::Grid Matrices::grid_of(Role role) const {
  const auto [rows, columns, depth] = target_.matrix_shape;
  if (rows == 0) fail<DeviceError>("vulkan: this device has no cooperative matrices.");
  return {role == Role::right ? depth : rows, role == Role::left ? depth : columns};
}

const FragmentLayout& Matrices::layout() const {
  if (!target_.fragment_layout)
    fail<DeviceError>("vulkan: the rows of this device's matrices cannot be told apart.");
  return *target_.fragment_layout;
}

Id Matrices::component_type(DType dtype) {
  return dtype == float32 ? module_.real() : scalars_.narrow_type(dtype);
}

Id Matrices::block_type(ir::Type type) {
  module_.require(CapabilityCooperativeMatrixKHR, "SPV_KHR_cooperative_matrix");
  if (type.dtype == bfloat16) module_.require(CapabilityBFloat16CooperativeMatrixKHR);
  const Grid grid = grid_of(type.role);
  const Word use = type.role == Role::left    ? CooperativeMatrixUseMatrixAKHR
                   : type.role == Role::right ? CooperativeMatrixUseMatrixBKHR
                                              : CooperativeMatrixUseMatrixAccumulatorKHR;
  return module_.type(OpTypeCooperativeMatrixKHR,
                      {component_type(type.dtype), module_.u32(ScopeSubgroup), module_.u32(grid.block_rows),
                       module_.u32(grid.block_columns), module_.u32(use)});
}

Words Matrices::assemble(ir::Type type, const Words& components) {
  const Id block = block_type(type);
  const Word length = type.lanes / grid_of(type.role).count();
  Words blocks;
  for (Word i = 0; i < type.lanes; ++i) {
    if (i % length == 0) {
      blocks.push_back(module_.emit(OpCompositeConstruct, block, {components[i]}));
    } else if (components[i] != components[i - i % length]) {
      blocks.back() = module_.emit(OpCompositeInsert, block, {components[i], blocks.back(), i % length});
    }
  }
  return blocks;
}

Words Matrices::blocks_from(ir::Type type, const Words& lanes) {
  if (type.dtype == float32) return assemble(type, lanes);
  Words components(lanes.size());
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    components[i] =
        i > 0 && lanes[i] == lanes[0] ? components[0] : scalars_.narrow_from_bits(type.dtype, lanes[i]);
  }
  return assemble(type, components);
}

Words Matrices::lanes_from(ir::Type type, const Words& blocks) {
  const Word length = type.lanes / blocks.size();
  Words lanes(type.lanes);
  for (Word i = 0; i < type.lanes; ++i) {
    lanes[i] = module_.emit(OpCompositeExtract, component_type(type.dtype), {blocks[i / length], i % length});
    if (type.dtype != float32) lanes[i] = scalars_.bits_of_narrow(type.dtype, lanes[i]);
  }
  return lanes;
}

Words Matrices::transfer_operands(ir::Type type, int block, const Place& place, Stride stride,
                                  bool transposed, Id stored) {
  const Grid grid = grid_of(type.role);
  const int row = block / grid.columns() * grid.block_rows;
  const int column = block % grid.columns() * grid.block_columns;
  const int unit = memories_.shared_unit(16);
  const int line = transposed ? column : row;
  Place corner = place.after(line * stride.elements + (transposed ? row : column));
  // SPIR-V's stride counts what the pointer points to.
  const int per_unit = unit / size_of(type.dtype);
  Id units_apart = module_.u32(stride.elements / per_unit);
  if (stride.varying != 0) {
    const Id skipped = scalars_.cast(int32, place.index_dtype, scalars_.with(OpIMul, stride.varying, line));
    corner.index = scalars_.binary(ir::Op::add, place.index_dtype, place.index, skipped);
    units_apart = scalars_.with(OpUDiv, stride.varying, per_unit);
  }
  Words operands = {memories_.pointer_to(corner, unit)};
  if (stored != 0) operands.push_back(stored);
  operands.push_back(
      module_.u32(transposed ? CooperativeMatrixLayoutColumnMajorKHR : CooperativeMatrixLayoutRowMajorKHR));
  operands.push_back(units_apart);
  for (const Word operand : memories_.access_operands(place, unit, stored != 0)) operands.push_back(operand);
  return operands;
}

Words Matrices::load(ir::Type type, const Place& place, Stride stride, bool transposed) {
  Words blocks(grid_of(type.role).count());
  for (int i = 0; i < std::ssize(blocks); ++i) {
    const Words operands = transfer_operands(type, i, place, stride, transposed, 0);
    blocks[i] = module_.emit(OpCooperativeMatrixLoadKHR, block_type(type), operands);
  }
  return blocks;
}

void Matrices::store(ir::Type type, const Place& place, Stride stride, const Words& blocks) {
  for (int i = 0; i < std::ssize(blocks); ++i) {
    module_.effect(OpCooperativeMatrixStoreKHR, transfer_operands(type, i, place, stride, false, blocks[i]));
  }
}

Words Matrices::multiply(const Words& left, const Words& right, Words sums, ir::Type sum_type) {
  const int columns = grid_of(Role::accumulator).columns();
  const int steps = grid_of(Role::left).columns();
  for (int step = 0; step < steps; ++step) {
    for (int i = 0; i < std::ssize(sums); ++i) {
      sums[i] =
          module_.emit(OpCooperativeMatrixMulAddKHR, block_type(sum_type),
                       {left[i / columns * steps + step], right[step * columns + i % columns], sums[i]});
    }
  }
  return sums;
}

Words Matrices::as_left(ir::Type left, const Words& lanes) {
  Words components;
  for (const int source : layout().left_lanes)
    components.push_back(module_.emit(OpFConvert, component_type(left.dtype), {lanes[source]}));
  return assemble(left, components);
}

Words Matrices::reduce_rows(ir::Op combine, DType dtype, const Words& lanes) {
  const std::vector<int>& firsts = layout().row_lanes;
  Words totals = lanes;
  for (int i = 0; i < std::ssize(lanes); ++i) {
    if (firsts[i] != i) totals[firsts[i]] = scalars_.binary(combine, dtype, totals[firsts[i]], lanes[i]);
  }
  for (int i = 0; i < std::ssize(lanes); ++i) {
    if (firsts[i] != i) {
      totals[i] = totals[firsts[i]];
      continue;
    }
    for (const int bit : layout().row_threads)
      totals[i] = scalars_.binary(combine, dtype, totals[i], scalars_.shuffle_xor(dtype, totals[i], bit));
  }
  return totals;
}

Words Matrices::coordinates(Id thread, bool rows) {
  const auto part_of = [&](int number) { return rows ? number / tile_size : number % tile_size; };
  Id common = module_.u32(0);
  for (Word bit = 0; bit < layout().thread_terms.size(); ++bit) {
    const Id is_set = scalars_.with(OpBitwiseAnd, scalars_.with(OpShiftRightLogical, thread, bit), 1);
    common = scalars_.binary(ir::Op::bit_xor, int32, common,
                             scalars_.with(OpIMul, is_set, part_of(layout().thread_terms[bit])));
  }
  Words lanes;
  for (const int term : layout().lane_terms)
    lanes.push_back(scalars_.with(OpBitwiseXor, common, part_of(term)));
  return lanes;
}

}  // namespace raddle::codegen::spirv
