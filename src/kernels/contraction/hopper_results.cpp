#include "kernels/contraction/hopper_results.h"

#include <algorithm>

#include "core/format.h"
#include "core/numbers.h"
#include "ir/passes.h"
#include "kernels/contraction/pair.h"
#include "kernels/epilogue.h"

namespace raddle::kernels {
namespace {

const Access& output_of(const Problem& problem) { return problem.accesses[problem.stores[0].access]; }

/// With boxes, the function takes two columns and leaves them unrounded in its first binding.
ir::Kernel trace_epilogue(const Problem& problem, bool stores_boxes) {
  if (!stores_boxes && !is_pair(problem)) return trace_epilogue_function(problem);
  Builder builder("epilogue");
  const FusedCode code(builder, problem);
  std::array<Value, 3> place;
  for (Value& coordinate : place) coordinate = cast(builder.input({int32}), problem.index_dtype);
  std::vector<Value> sums(is_pair(problem) ? 2 : 1);
  const auto lanes = static_cast<std::uint16_t>(stores_boxes ? 2 : problem.lanes);
  for (Value& sum : sums) sum = builder.input({float32, lanes});
  const Point point = evaluate_run(code, place[0], place[1], place[2], sums);
  if (stores_boxes) {
    builder.global(0, float32).store(0, splat(point.values[problem.stores[0].step], lanes));
  } else {
    for (const Store store : problem.stores) code.store(point, store);
  }
  return ir::finalize(builder.take());
}

/// A thread has a copy of the function for each two of its sums, so it must be short and have no slow path.
bool is_brief(const ir::Kernel& epilogue) {
  constexpr int most_cost = 64;
  int cost = 0;
  for (const ir::Instruction& instruction : epilogue.body) {
    if (instruction.op == Op::reciprocal || instruction.op == Op::exp2) {
      cost += 2;
    } else if (instruction.op == Op::exp || instruction.op == Op::tanh || instruction.op == Op::erf) {
      cost += 24;
    } else if (instruction.op == Op::load) {
      cost += 12;
    } else if (ir::info(instruction.op).form == ir::Form::math || instruction.op == Op::divide ||
               instruction.op == Op::modulo || instruction.op == Op::sqrt || instruction.op == Op::begin_if ||
               instruction.op == Op::begin_for || instruction.type.dtype == float64) {
      return false;
    } else if (instruction.type.lanes > 1 && instruction.op != Op::constant) {
      ++cost;
    }
  }
  return cost <= most_cost;
}

bool suits_boxes(const Problem& problem) {
  if (problem.stores.size() != 1 || problem.extents.size() != 3 || problem.lanes != 8) return false;
  const Access& output = output_of(problem);
  // In wgmma's layout, a warp's load would use half of each of eight sectors.
  const auto is_large_input = [&](const Access& access) {
    return &access != &output && access.binding >= 0 && access.strides[1] != 0 && access.strides[2] != 0;
  };
  return is_narrow_float(output.dtype) && output.aligned &&
         accumulator_of(problem.steps[problem.stores[0].step].dtype) == float32 &&
         std::none_of(problem.accesses.begin(), problem.accesses.end(), is_large_input) &&
         is_brief(trace_epilogue(problem, true));
}

}  // namespace

HopperGemmTiling fitted_to(const Problem& problem, DType dtype, HopperGemmTiling tiling) {
  tiling.products = is_pair(problem) ? 2 : 1;
  tiling.stores_boxes = is_narrow_float(dtype) && suits_boxes(problem) ? 1 : 0;
  return tiling;
}

runtime::NativeKernel fused_hopper_gemm(const Problem& problem, const ContractionGeometry& geometry,
                                        const HopperGemmTiling& tiling, std::string_view producer) {
  const bool stores_boxes = tiling.stores_boxes != 0;
  runtime::NativeKernel kernel =
      hopper_gemm_kernel(geometry, tiling, trace_epilogue(problem, stores_boxes), problem.lanes, producer);
  if (stores_boxes)
    kernel.source.insert(0, text("#define RD_ROUND_PAIR rd_to_{}_pair\n", output_of(problem).dtype));
  return kernel;
}

HopperResult hopper_result_of(const Problem& problem, runtime::Backend& backend) {
  constexpr std::int64_t stride_limit = std::int64_t{1} << 40;
  const Access& output = output_of(problem);
  const runtime::Binding& base = problem.bindings[output.binding];
  const auto bytes_along = [&](int axis) {
    return problem.extents[axis] == 1 ? piece_bytes : output.strides[axis] * size_of(output.dtype);
  };
  HopperResult result = {.start = base.address(), .batch_bytes = bytes_along(0), .row_bytes = bytes_along(1)};
  const auto [least, most] = std::minmax(result.batch_bytes, result.row_bytes);
  if (least <= 0 || most >= stride_limit) return result;
  result.is_mapped = 1;
  result.map =
      backend.encode_tensor_map({.base = base,
                                 .dtype = output.dtype,
                                 .extents = {problem.extents[2], problem.extents[1], problem.extents[0], 1},
                                 .strides = {result.row_bytes, result.batch_bytes, piece_bytes},
                                 .box = {64, 16}});
  return result;
}

}  // namespace raddle::kernels
