#include "kernels/contraction/host_work.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "core/fail.h"
#include "raddle/settings.h"
#include "runtime/cpu/thread_pool.h"

namespace raddle::kernels {
namespace {

struct Area {
  float* data = nullptr;
  std::int64_t floats = 0;

  void release() {
    std::free(data);
    *this = {};
  }
};

// The areas have no destructor of their own, so a kernel that runs from a later destructor still finds them.
thread_local constinit std::array<Area, 4> areas = {};

struct AreaOwner {
  ~AreaOwner() {
    for (Area& area : areas) area.release();
  }
};

void grow(Area& area, std::int64_t floats) {
  thread_local const AreaOwner owner;
  area.release();
  // On small pages, a block that should fit the level 2 cache collides with itself there.
  constexpr std::int64_t huge_page = 2 << 20;
  const std::int64_t wanted = power_of_two_above(std::max<std::int64_t>(floats * sizeof(float), 4096));
  const std::int64_t alignment = wanted >= huge_page / 4 ? huge_page : 4096;
  const std::int64_t bytes = round_up(wanted, alignment);
  area.data = static_cast<float*>(std::aligned_alloc(alignment, bytes));
  if (area.data == nullptr) fail<MemoryError>("cpu: out of memory for {} bytes of workspace.", bytes);
  area.floats = bytes / static_cast<std::int64_t>(sizeof(float));
#ifdef MADV_HUGEPAGE
  if (alignment == huge_page) madvise(area.data, bytes, MADV_HUGEPAGE);
#endif
}

}  // namespace

std::int64_t threads_for(double work) {
  constexpr double work_per_thread = 200e3;  // About two microseconds.
  return static_cast<std::int64_t>(std::clamp<double>(work / work_per_thread, 1, threads()));
}

void run_tasks(std::int64_t count, std::int64_t team, FunctionRef<void(std::int64_t, std::int64_t)> body) {
  if (team == 1) return body(0, count);
  runtime::parallel_for(count, body);
}

float* scratch(Scratch use, std::int64_t floats) {
  Area& area = areas[static_cast<int>(use)];
  if (area.floats < floats) grow(area, floats);
  return area.data;
}

void Destination::deliver(Corner corner, const HostMatrix& block, std::int64_t block_rows,
                          std::int64_t block_columns) const {
  if (output.direct != nullptr) return pack(block, block_rows, block_columns, direct(corner));
  HostMatrix dense = block;
  if (block.column_stride != 1 && block_columns > 1) {
    const HostRows copy = {scratch(Scratch::delivery, block_rows * block_columns), block_columns};
    dense = as_float_rows(block, block_rows, block_columns, copy);
  }
  output.consume({corner.batch, corner.row, corner.column, block_rows, block_columns,
                  static_cast<const float*>(dense.data), dense.row_stride});
}

}  // namespace raddle::kernels
