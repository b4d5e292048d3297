#include "kernels/contraction/host_gemm.h"

#include <algorithm>

#include "kernels/contraction/host_problem.h"

namespace raddle::kernels {
namespace {

/// A batch that shares one `b`, and whose rows follow on evenly, is one tall product.
bool stacks_rows(const ContractionGeometry& geometry, std::int64_t row_stride) {
  std::int64_t rows = geometry.m;
  for (const int axis : {1, 0}) {
    if (geometry.batches[axis] == 1) continue;
    if (geometry.b_strides[axis] != 0 || geometry.a_strides[axis] != rows * row_stride) return false;
    rows *= geometry.batches[axis];
  }
  return rows > geometry.m;
}

HostOperand operand(const ContractionGeometry& geometry, const void* data,
                    const std::array<std::int64_t, 4>& strides) {
  return {{data, geometry.dtype, strides[2], strides[3]}, {strides[0], strides[1]}, geometry.batches[1]};
}

void run(const HostProblem& problem, int blocking) {
  const HostProblem flat = problem.m <= problem.n ? problem : problem.transposed();
  if (is_skinny(flat)) return multiply_skinny(flat);
  multiply_blocked(problem, blocking);
}

}  // namespace

int host_gemm_blockings(const ContractionGeometry& geometry) {
  const bool large = std::min({geometry.m, geometry.n, geometry.k}) > 256 &&
                     static_cast<double>(geometry.m) * static_cast<double>(geometry.n * geometry.k) > 0x1p27;
  return large ? blocking_count : 1;
}

void host_gemm(const ContractionGeometry& geometry, const void* a, const void* b, const HostOutput& output,
               int blocking) {
  const std::int64_t batches = geometry.batches[0] * geometry.batches[1];
  const std::int64_t m = geometry.m;
  HostOperand left = operand(geometry, a, geometry.a_strides);
  const HostOperand right = operand(geometry, b, geometry.b_strides);
  if (m == 1) left.first.row_stride = geometry.a_strides[geometry.batches[1] > 1 ? 1 : 0];
  if (!stacks_rows(geometry, left.first.row_stride)) {
    return run({left, right, batches, m, geometry.n, geometry.k, {output, m, geometry.n}}, blocking);
  }
  const auto unstack = [&](const HostTile& tile) {
    for (std::int64_t done = 0; done < tile.rows;) {
      const std::int64_t row = tile.row + done;
      const std::int64_t rows = std::min(tile.rows - done, m - row % m);
      output.consume({row / m, row % m, tile.column, rows, tile.columns, tile.values + done * tile.row_stride,
                      tile.row_stride});
      done += rows;
    }
  };
  const HostOutput stacked = {unstack, output.direct};
  run({left, right, 1, batches * m, geometry.n, geometry.k, {stacked, batches * m, geometry.n}}, blocking);
}

}  // namespace raddle::kernels
