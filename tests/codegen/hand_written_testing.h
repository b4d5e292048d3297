#pragma once

#include "codegen/hand_written.h"

namespace raddle::codegen {

/// CUDA that is also HIP. It has every dtype, each kind of parameter, shared memory and a header.
inline HandWritten sample_with_pointers() {
  HandWritten kernel{
      .name = "sample",
      .outputs = {{"y", bfloat16}},
      .scalars = {{"n", int64}, {"alpha", float32}},
      .parameters = {{"T", float16}, {"WIDTH", std::int64_t{64}}, {"NEGATES", true}},
      .threads = 64,
      .header = "template <typename U> __device__ float twice(U x) { return 2 * float(x); }",
      .body =
          "__shared__ T staged[WIDTH];\n"
          "staged[thread_id] = twice(in_float16[threadIdx.x]);\n"
          "__syncthreads();\n"
          "if (blockIdx.x < n) y[thread_id] = (NEGATES ? -alpha : alpha) * staged[group_size - 1];"};
  for (const DTypeInfo& info : dtype_table)
    kernel.inputs.push_back({"in_" + std::string(info.name), info.dtype});
  return kernel;
}

}  // namespace raddle::codegen
