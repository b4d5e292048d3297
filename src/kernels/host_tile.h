#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace raddle::kernels {

/// A finished block of a native CPU kernel's result, still in the cache.
struct HostTile {
  std::int64_t batch;
  std::int64_t row;
  std::int64_t column;
  std::int64_t rows;
  std::int64_t columns;
  const float* values;
  std::int64_t row_stride;
};

/// Where a native CPU kernel's float32 result goes.
struct HostOutput {
  /// Called once for each part of the result, from any of the pool's threads, unless `direct` is set.
  FunctionRef<void(const HostTile&)> consume;
  /// If set, the result is written here, as row-major `[batch, rows, columns]`. It overlaps no input.
  float* direct = nullptr;
};

}  // namespace raddle::kernels
