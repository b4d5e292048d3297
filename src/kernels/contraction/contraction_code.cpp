#include "kernels/contraction/contraction_kernels.h"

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
          .layout = {.along_k = binding == 0 ? k_stride == 1 || outer_stride != 1
                                             : k_stride == 1 && outer_stride != 1,
                     .has_runs = problem.aligned_operands[binding]}};
}

}  // namespace

ContractionCode::ContractionCode(FusedCode& fused)
    : GemmCode(fused), inner_batches(code.next_argument()), k(code.next_argument()) {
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

GemmTile ContractionCode::locate_tile(Value index, int rows, int columns) const {
  return regular_tile(index, a.outer_extent, b.outer_extent, k, rows, columns);
}

std::unique_ptr<GemmOperand> ContractionCode::read(const OperandCode& operand, Value batch) const {
  return std::make_unique<StridedOperand>(operand.array, operand.layout, batch_offset(operand, batch),
                                          operand.outer_stride, operand.k_stride);
}

}  // namespace raddle::kernels
