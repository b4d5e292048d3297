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

/// Uniform on [0, 1), in each part if complex. A seed gives the same bits on every device.
RADDLE_API Tensor uniform(const Shape& shape, DType dtype = float32, Device device = {},
                          Options options = {});

/// Normal with mean 0 and variance 1, which the parts of a complex number share equally.
RADDLE_API Tensor normal(const Shape& shape, DType dtype = float32, Device device = {}, Options options = {});

/// Integers from `low` up to but not including `high`. A seed gives the same values on every device.
RADDLE_API Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape, DType dtype = int64,
                          Device device = {}, Options options = {});

/// bool, true with probability `p`. It is `uniform(shape, float32) < p`, so `p` counts in steps of 2^-24.
RADDLE_API Tensor bernoulli(double p, const Shape& shape, Device device = {}, Options options = {});
/// The same with a probability for each element.
RADDLE_API Tensor bernoulli(const Tensor& p, Options options = {});

struct CategoricalOptions {
  int axis = -1;
  /// If set, the result has a last axis of this many independent draws.
  std::optional<std::int64_t> num_samples = {};
  std::optional<std::uint64_t> seed = {};
};
/// Positions along an axis as int64, drawn with the probabilities `softmax(logits)`.
RADDLE_API Tensor categorical(const Tensor& logits, CategoricalOptions options = {});

}  // namespace raddle::random
