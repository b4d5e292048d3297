#pragma once

#include "kernels/attention/attention_geometry.h"
#include "kernels/host_tile.h"

namespace raddle::kernels {

/// Blocked, multi-threaded attention on float32, float16 or bfloat16, accumulated in float32.
void host_attention(const AttentionGeometry& geometry, const void* q, const void* k, const void* v,
                    const void* mask, const HostOutput& output);

}  // namespace raddle::kernels
