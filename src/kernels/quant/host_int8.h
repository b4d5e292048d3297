#pragma once

#include <cstdint>

#include "kernels/host_tile.h"

namespace raddle::kernels {

/// Row-major `[m, k]` and `[n, k]`, or their transposes if not along k.
struct HostInt8Product {
  const void* a;
  const void* b;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  bool a_along_k;
  bool b_along_k;
};

/// Hands `output`, which must not be direct, the bits of the int32 sums. Blockings are `host_gemm`'s.
void host_int8_gemm(const HostInt8Product& product, const HostOutput& output, int blocking);

}  // namespace raddle::kernels
