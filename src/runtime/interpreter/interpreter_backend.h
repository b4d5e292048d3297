#pragma once

#include <memory>

#include "runtime/backend.h"

namespace raddle::runtime {

/// The device `interpreter`, which has every feature.
inline constexpr Capabilities full_gpu = {
    .subgroup_size = 32,
    .max_threads = 1024,
    .shared_bytes = 96 << 10,
    .compute_units = 4,
    .max_buffer_bytes = 1 << 30,
    .matrix_fragments = true,
    .matrix_bfloat16 = true,
    .matrix_rows = true,
    .async_copies = true,
    .float_atomics = true,
    .simulated = true,
    .checks = true,
};

/// The device `interpreter:1`, which has what WebGPU promises and no more. Every kernel must run on it.
inline constexpr Capabilities baseline_gpu = {
    .max_threads = 256,
    .shared_bytes = 16 << 10,
    .compute_units = 4,
    .max_bindings = 8,
    .max_buffer_bytes = 256 << 20,
    .max_binding_bytes = 128 << 20,
    .has_float64 = false,
    .has_addresses = false,
    .simulated = true,
    .checks = true,
};

/// A simulated GPU that refuses each kernel and launch beyond `capabilities`.
std::unique_ptr<Backend> make_interpreter(const Capabilities& capabilities);

}  // namespace raddle::runtime
