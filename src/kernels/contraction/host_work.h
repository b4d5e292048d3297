#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/arithmetic.h"
#include "core/function_ref.h"
#include "kernels/contraction/host_loops.h"
#include "kernels/host_tile.h"

// What the CPU's products and attention share around their loops: threads, scratch memory and results.

namespace raddle::kernels {

/// The threads that repay their start on `work`, which counts multiply-adds at the processor's peak rate.
std::int64_t threads_for(double work);

/// The work that reading a byte from beyond the core's own caches is worth.
constexpr double work_per_byte = 4;

/// `parallel_for`, unless `team` is 1.
void run_tasks(std::int64_t count, std::int64_t team, FunctionRef<void(std::int64_t, std::int64_t)> body);

enum class Scratch : std::uint8_t {
  task,      ///< For the task that this thread is running.
  partials,  ///< For results that the tasks of this thread's call hand to each other.
  delivery,  ///< For `Destination`.
  progress,  ///< For `ReliefBoard`.
};

/// This thread's memory for one use, aligned to a cache line. It is kept for the next request, which ends its
/// contents.
float* scratch(Scratch use, std::int64_t floats);

/// One aligned array for each size, all from the task's scratch memory.
template <std::size_t count>
std::array<float*, count> task_arrays(const std::int64_t (&sizes)[count]) {
  std::int64_t total = 0;
  for (const std::int64_t size : sizes) total += round_up(size, widest_lanes);
  float* next = scratch(Scratch::task, total);
  std::array<float*, count> arrays;
  for (std::size_t index = 0; index < count; ++index) {
    arrays[index] = next;
    next += round_up(sizes[index], widest_lanes);
  }
  return arrays;
}

/// The size of the fewest equal pieces of `extent` that are at most `limit`.
constexpr std::int64_t even_piece(std::int64_t extent, std::int64_t limit) {
  return ceil_div(extent, ceil_div(extent, limit));
}

/// An odd number of cache lines, so that the rows of a block spread over the cache's sets.
constexpr std::int64_t spread_stride(std::int64_t columns) {
  return (ceil_div(columns, widest_lanes) | 1) * widest_lanes;
}

/// A place in the result.
struct Corner {
  std::int64_t batch;
  std::int64_t row;
  std::int64_t column;
};

/// Takes the finished blocks of a `[batch, rows, columns]` result.
struct Destination {
  const HostOutput& output;
  std::int64_t rows;
  std::int64_t columns;

  /// Only if the output is direct.
  HostRows direct(Corner corner) const {
    return {output.direct + (corner.batch * rows + corner.row) * columns + corner.column, columns};
  }

  /// `block` is float32, with any strides.
  void deliver(Corner corner, const HostMatrix& block, std::int64_t block_rows,
               std::int64_t block_columns) const;
};

}  // namespace raddle::kernels
