#pragma once

#include <cstdint>

#include "kernels/host_tile.h"

namespace raddle::kernels {

/// Row-major `[m, k]` and `[n, k]`, aligned to 4 bytes. `k` is a multiple of 4.
struct HostInt8Product {
  const void* a;
  const void* b;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
};

/// Hands `output`, which must not be direct, the bits of the int32 sums.
void host_int8_gemm(const HostInt8Product& product, const HostOutput& output);

}  // namespace raddle::kernels
