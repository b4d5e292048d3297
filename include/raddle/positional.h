#pragma once

#include <cstdint>
#include <optional>

#include "raddle/tensor.h"

namespace raddle::nn {

/// Llama 3's stretch of the slow rotations. The names are those of a checkpoint's `rope_scaling`.
struct Llama3Scaling {
  double factor = 8;
  double low_freq_factor = 1;
  double high_freq_factor = 4;
  std::int64_t original_max_position_embeddings = 8192;
};

struct RopeOptions {
  std::int64_t offset = 0;  ///< The position of the first row.
  double base = 10000;
  bool interleaved = false;  ///< Rotates neighbours, instead of element `i` with `i + size / 2`.
  std::optional<Llama3Scaling> scaling = {};
};

/// Rotary position embedding on `[..., length, size]`.
RADDLE_API Tensor rope(const Tensor& x, const RopeOptions& options = {});

}  // namespace raddle::nn
