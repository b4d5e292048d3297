#pragma once

#include <cstdint>

#include "raddle/tensor.h"

namespace raddle::nn {

/// The rows of `weight` at `indices`. A negative or too large index throws IndexError when the result is
/// read.
RADDLE_API Tensor embedding(const Tensor& indices, const Tensor& weight);

enum class BagMode : std::uint8_t { sum, mean, max };

struct EmbeddingBagOptions {
  Tensor offsets =
      {};  ///< If defined, `indices` has one axis, and these say where each bag starts, ascending.
  BagMode mode = BagMode::mean;
  Tensor per_sample_weights = {};  ///< If defined, a factor for each index. Only for a sum.
};

/// The rows of `weight` at each bag of `indices`, which is `[bags, size]`, folded into one. An empty bag
/// gives 0.
RADDLE_API Tensor embedding_bag(const Tensor& indices, const Tensor& weight,
                                const EmbeddingBagOptions& options = {});

}  // namespace raddle::nn
