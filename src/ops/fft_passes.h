#pragma once

#include <cstdint>

#include "raddle/tensor.h"

// Fourier transforms along one axis, as passes through memory. Callers have checked their arguments: the
// precision is float32 or float64, and the axis is not negative.

namespace raddle::ops {

struct Fourier {
  int axis = 0;
  bool inverse = false;  ///< The sign of the exponent is positive.
  double scale = 1;
};

Tensor complex_transform(const Tensor& x, Fourier fourier);

struct RealExtras {
  Tensor window =
      {};  ///< Multiplies each line first. It has the dtype of `x`, whose last axis is transformed.
  bool squared = false;  ///< Gives each bin's squared magnitude.
};
/// The first `n / 2 + 1` bins.
Tensor transform_from_real(const Tensor& x, Fourier fourier, const RealExtras& extras = {});

/// `bins` has `length / 2 + 1` along the axis.
Tensor transform_to_real(const Tensor& bins, std::int64_t length, Fourier fourier);

/// The view from `first` up to `stop` along one axis.
Tensor span_of(const Tensor& x, int axis, std::int64_t first, std::int64_t stop);
/// Cuts the axis short, or adds zeros at its end.
Tensor resized(const Tensor& x, int axis, std::int64_t length);

}  // namespace raddle::ops
