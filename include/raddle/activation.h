#pragma once

#include <cstdint>

#include "raddle/tensor.h"

namespace raddle::nn {

RADDLE_API Tensor relu(const Tensor& x);
RADDLE_API Tensor sigmoid(const Tensor& x);
RADDLE_API Tensor silu(const Tensor& x);

enum class GeluApproximation : std::uint8_t { none, tanh };
struct GeluOptions {
  GeluApproximation approximate = GeluApproximation::none;
};
RADDLE_API Tensor gelu(const Tensor& x, GeluOptions options = {});

}  // namespace raddle::nn
