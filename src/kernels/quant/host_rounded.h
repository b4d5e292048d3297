#pragma once

#include <cstdint>

#include "kernels/contraction/host_loops.h"
#include "kernels/host_tile.h"
#include "kernels/quant/packed_layout.h"

// The CPU's integer products of GGUF's blocks with floats, which they round to 8 bits. At most 32 floats
// share a scale.

namespace raddle::kernels {

/// `[m, k]` by the transpose of `[n, k]`.
struct HostRoundedProduct {
  HostMatrix x;
  const std::uint8_t* blocks;
  Format format;
  std::int64_t row_bytes;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
};

/// For a few rows. Vectors run along k, and the blocks are read once, in place.
void host_rounded_matvec(const HostRoundedProduct& product, const HostOutput& output);

/// For many rows. Vectors run across them, so the blocks need no transposing.
void host_rounded_gemm(const HostRoundedProduct& product, const HostOutput& output);

}  // namespace raddle::kernels

/// As RADDLE_DISPATCH, but an AVX-512 processor without VNNI gets the AVX2 build.
#define RADDLE_DISPATCH_WITH_VNNI(function)                      \
  ::raddle::runtime::choose_build(                               \
      &HWY_STATIC_DISPATCH(function), HWY_CHOOSE_AVX2(function), \
      ::raddle::runtime::can_use(::raddle::runtime::Extension::vnni) ? HWY_CHOOSE_AVX3(function) : nullptr)
