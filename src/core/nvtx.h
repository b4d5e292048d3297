#pragma once

// Ranges for NVIDIA's profilers. NVTX has no library: a profiler names its own in NVTX_INJECTION64_PATH, and
// that fills in each client's table of functions.

namespace raddle::nvtx {

/// Whether a profiler takes ranges. Call it once, before the others.
bool attach();
void push(const char* name);
void pop();

}  // namespace raddle::nvtx
