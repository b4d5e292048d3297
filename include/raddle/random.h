#pragma once

#include <cstdint>
#include <optional>

#include "raddle/tensor.h"

namespace raddle::random {

struct Options {
  /// Fixes this call's values. Without it, each call takes the next key of the process's sequence.
  std::optional<std::uint64_t> seed = {};
};

/// Restarts the process's sequence, which otherwise starts from the system's entropy.
RADDLE_API void seed(std::uint64_t value);

/// Uniform on [0, 1). A seed gives the same bits on every device.
RADDLE_API Tensor uniform(const Shape& shape, DType dtype = float32, Device device = {},
                          Options options = {});

/// Normal with mean 0 and variance 1.
RADDLE_API Tensor normal(const Shape& shape, DType dtype = float32, Device device = {}, Options options = {});

}  // namespace raddle::random
