#include "kernels/contraction/host_gemm.h"

#include <algorithm>

#include "core/numbers.h"
#include "kernels/contraction/host_problem.h"
#include "kernels/contraction/host_words.h"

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

/// The processor's own bfloat16 product, where it beats widening. `flat` has no more rows than columns.
std::optional<WordKernel> word_kernel_for(const HostProblem& flat) {
  // Padding would outweigh a tiny product, and a matrix-vector product only waits for memory.
  if (flat.a.first.dtype != bfloat16 || flat.m <= 2 || flat.k < 16 || flat.m * flat.n < 128) return {};
  const std::optional<WordKernel> kernel = bfloat16_kernel();
  // Only the skinny product shares out the depth of a small result.
  const bool is_deep = flat.batches * flat.n < 256 && flat.k > 4096;
  if (kernel && is_skinny(flat) && (is_deep || flat.m < kernel->least_rows)) return {};
  return kernel;
}

void run(const HostProblem& problem, int blocking) {
  if (problem.a.first.dtype == float64) return multiply_doubles(problem);
  const HostProblem flat = problem.m <= problem.n ? problem : problem.transposed();
  const std::optional<WordKernel> kernel = word_kernel_for(flat);
  if (kernel) return multiply_words(problem, *kernel, blocking);
  if (is_skinny(flat)) return multiply_skinny(flat);
  multiply_blocked(problem, blocking);
}

}  // namespace

bool suits_host_gemm(const ContractionGeometry& geometry) {
  // Packing float64 pays once each element is used a few times.
  if (geometry.dtype == float64) return std::min(geometry.m, geometry.n) > 4;
  return accumulator_of(geometry.dtype) == float32;
}

int host_gemm_blockings(const ContractionGeometry& geometry) {
  const bool large = std::min({geometry.m, geometry.n, geometry.k}) > 256 &&
                     static_cast<double>(geometry.m) * static_cast<double>(geometry.n * geometry.k) > 0x1p27;
  return large && geometry.dtype != float64 ? blocking_count : 1;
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
  const std::int64_t floats_per_sum = geometry.dtype == float64 ? 2 : 1;
  const auto unstack = [&](const HostTile& tile) {
    for (std::int64_t done = 0; done < tile.rows;) {
      const std::int64_t row = tile.row + done;
      const std::int64_t rows = std::min(tile.rows - done, m - row % m);
      output.consume({row / m, row % m, tile.column, rows, tile.columns,
                      tile.values + done * tile.row_stride * floats_per_sum, tile.row_stride});
      done += rows;
    }
  };
  const HostOutput stacked = {unstack, output.direct};
  run({left, right, 1, batches * m, geometry.n, geometry.k, {stacked, batches * m, geometry.n}}, blocking);
}

}  // namespace raddle::kernels
