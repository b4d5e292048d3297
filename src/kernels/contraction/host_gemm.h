#pragma once

#include "kernels/geometry.h"
#include "kernels/host_tile.h"

namespace raddle::kernels {

bool suits_host_gemm(const ContractionGeometry& geometry);

/// How many blockings `host_gemm` offers autotune for this problem. Blocking 0 is the heuristic's choice.
int host_gemm_blockings(const ContractionGeometry& geometry);

/// The packed, multi-threaded product of float32, float16 or bfloat16 operands, accumulated in float32.
/// The sums of float64 operands are float64: a tile points to those, and `output` must not be direct.
/// Any blocking below a count that `host_gemm_blockings` can return is valid for any problem.
void host_gemm(const ContractionGeometry& geometry, const void* a, const void* b, const HostOutput& output,
               int blocking);

}  // namespace raddle::kernels
