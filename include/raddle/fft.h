#pragma once

#include <cstdint>
#include <optional>

#include "raddle/tensor.h"

// Discrete Fourier transforms of any length. float64 and complex128 keep their precision, and every other
// dtype is transformed in float32.

namespace raddle::fft {

/// Which direction is divided by the length. `ortho` divides both by its square root.
enum class Norm : std::uint8_t { backward, ortho, forward };

struct Options {
  /// The signal's length. The input is cut short or padded with zeros to suit it.
  std::optional<std::int64_t> n = {};
  int axis = -1;
  Norm norm = Norm::backward;
};

RADDLE_API Tensor fft(const Tensor& x, const Options& options = {});
RADDLE_API Tensor ifft(const Tensor& x, const Options& options = {});
/// The first `n / 2 + 1` bins of a real signal.
RADDLE_API Tensor rfft(const Tensor& x, const Options& options = {});
/// The real signal that has these bins. By default its length is `2 * (bins - 1)`.
RADDLE_API Tensor irfft(const Tensor& x, const Options& options = {});
/// The real spectrum of a Hermitian signal, given its first half. By default `n` is as for `irfft`.
RADDLE_API Tensor hfft(const Tensor& x, const Options& options = {});
RADDLE_API Tensor ihfft(const Tensor& x, const Options& options = {});

struct AxesOptions {
  /// The signal's length along each of `axes`, where -1 keeps the input's.
  std::optional<Shape> s = {};
  /// By default all of them, or as many of the last as `s` has.
  Axes axes = {};
  Norm norm = Norm::backward;
};

RADDLE_API Tensor fftn(const Tensor& x, const AxesOptions& options = {});
RADDLE_API Tensor ifftn(const Tensor& x, const AxesOptions& options = {});
/// The last of `axes` is the one that is halved.
RADDLE_API Tensor rfftn(const Tensor& x, const AxesOptions& options = {});
RADDLE_API Tensor irfftn(const Tensor& x, const AxesOptions& options = {});

// The same, by default over the last two axes.
RADDLE_API Tensor fft2(const Tensor& x, const AxesOptions& options = {});
RADDLE_API Tensor ifft2(const Tensor& x, const AxesOptions& options = {});
RADDLE_API Tensor rfft2(const Tensor& x, const AxesOptions& options = {});
RADDLE_API Tensor irfft2(const Tensor& x, const AxesOptions& options = {});

/// The frequency of each bin of `fft`, or of `rfft`, for `n` samples that are `d` apart.
RADDLE_API Tensor fftfreq(std::int64_t n, double d = 1, DType dtype = float32, Device device = {});
RADDLE_API Tensor rfftfreq(std::int64_t n, double d = 1, DType dtype = float32, Device device = {});

/// Moves frequency 0 to the middle, and back.
RADDLE_API Tensor fftshift(const Tensor& x, const Axes& axes = {});
RADDLE_API Tensor ifftshift(const Tensor& x, const Axes& axes = {});

}  // namespace raddle::fft
