#pragma once

#include <cstdint>
#include <utility>

#include "core/arithmetic.h"
#include "kernels/contraction/host_loops.h"

namespace raddle::kernels {

/// Brings the operands that a product needs next into the level 2 cache, a few lines at each turn of its
/// inner loop. Packing then finds them there, where it would otherwise wait for memory with the multipliers
/// idle.
class Lookahead {
 public:
  /// Rows or columns of a matrix, whichever are dense.
  struct Region {
    std::uintptr_t first = 0;
    std::int64_t stride = 0;
    std::int64_t bytes = 0;
    std::int64_t runs = 0;

    static Region of(const HostMatrix& matrix, std::int64_t rows, std::int64_t columns) {
      if (matrix.column_stride != 1)
        return matrix.row_stride == 1 ? of(matrix.transposed(), columns, rows) : Region{};
      const std::int64_t size = size_of(matrix.dtype);
      return {reinterpret_cast<std::uintptr_t>(matrix.data), matrix.row_stride * size, columns * size, rows};
    }

    /// One of `count` nearly equal parts.
    Region part(std::int64_t index, std::int64_t count) const {
      const std::int64_t skipped = runs * index / count;
      return {first + skipped * stride, stride, bytes, runs * (index + 1) / count - skipped};
    }
    std::int64_t lines() const { return runs * (ceil_div(bytes, line) + ((first | stride) % line != 0)); }
  };

  Lookahead() = default;
  Lookahead(Region sooner, Region later, std::int64_t turns)
      : pace_(ceil_div(sooner.lines() + later.lines(), turns)), region_(sooner), later_(later) {
    start_run();
  }

  [[gnu::always_inline]] void turn() {
    for (std::int64_t done = 0; done < pace_; ++done) {
      __builtin_prefetch(reinterpret_cast<const void*>(address_), 0, 2);
      address_ += line;
      if (address_ >= stop_) [[unlikely]]
        start_run();
    }
  }

 private:
  static constexpr std::int64_t line = 64;

  [[gnu::always_inline]] void start_run() {
    if (region_.runs == 0) region_ = std::exchange(later_, {});
    if (region_.runs == 0) {
      pace_ = 0;
      return;
    }
    address_ = region_.first & -line;
    stop_ = region_.first + region_.bytes;
    region_.first += region_.stride;
    --region_.runs;
  }

  std::int64_t pace_ = 0;
  std::uintptr_t address_ = 0;
  std::uintptr_t stop_ = 0;
  Region region_;
  Region later_;
};

}  // namespace raddle::kernels
