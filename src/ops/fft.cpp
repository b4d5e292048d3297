#include "raddle/fft.h"

#include <cmath>
#include <numeric>

#include "ops/fft_passes.h"
#include "ops/pointwise.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"

namespace raddle::fft {
namespace {

using ops::OperationScope;

/// Which side of the last transformed axis is real.
enum class Real : std::uint8_t { neither, input, output };

Shape chosen_axes(const Tensor& x, const AxesOptions& options) {
  Shape axes = options.axes.list();
  if (options.axes.is_all()) {
    axes = Shape::filled(options.s ? options.s->size() : x.ndim(), 0);
    std::iota(axes.begin(), axes.end(), -axes.size());
  }
  axis_mask(OperationScope::name(), Axes(axes), x.ndim());
  for (std::int64_t& axis : axes) axis = normalize_axis(OperationScope::name(), axis, x.ndim());
  return axes;
}

/// The signal's length along each of `axes`.
Shape signal_lengths(const Tensor& x, const Shape& axes, const std::optional<Shape>& given, Real real) {
  if (given && given->size() != axes.size()) {
    fail<ValueError>("{}: s, {}, must have a length for each of the axes {}.", OperationScope::name(), *given,
                     axes);
  }
  Shape lengths;
  for (int i = 0; i < axes.size(); ++i) {
    std::int64_t length = x.shape()[axes[i]];
    if (given && (*given)[i] != -1) length = (*given)[i];
    if (!given && real == Real::output && i == axes.size() - 1) length = 2 * (length - 1);
    if (length < 1) {
      fail<ValueError>("{}: axis {} of {} would be a signal of {} points. Give a length of at least 1.",
                       OperationScope::name(), axes[i], x.shape(), length);
    }
    lengths.push_back(length);
  }
  validate_shape(OperationScope::name(), lengths);
  return lengths;
}

Tensor transform(const char* name, const Tensor& x, const AxesOptions& options, Real real, bool inverse) {
  const OperationScope scope(name);
  if (real == Real::input && is_complex(x.dtype())) {
    fail<TypeError>("{}: needs a real signal, not {}. Take its real part, or use fft.", name, x.dtype());
  }
  const DType dtype = complex_dtype_of(x.dtype());
  Tensor result = astype(x, real == Real::input ? real_dtype_of(dtype) : dtype);
  const Shape axes = chosen_axes(x, options);
  if (real != Real::neither && axes.empty())
    fail<ValueError>("{}: needs at least one axis to transform.", name);
  const Shape lengths = signal_lengths(x, axes, options.s, real);

  const int last = axes.size() - 1;
  for (int step = 0; step <= last; ++step) {
    // The real axis comes first on the way from real numbers, and last on the way to them.
    const int i = real == Real::output ? step : last - step;
    const auto length = static_cast<double>(lengths[i]);
    const bool divides = options.norm == (inverse ? Norm::backward : Norm::forward);
    const ops::Fourier fourier = {.axis = static_cast<int>(axes[i]),
                                  .inverse = inverse,
                                  .scale = options.norm == Norm::ortho ? 1 / std::sqrt(length)
                                           : divides                   ? 1 / length
                                                                       : 1};
    if (i == last && real == Real::output) {
      return ops::transform_to_real(ops::resized(result, fourier.axis, lengths[i] / 2 + 1), lengths[i],
                                    fourier);
    }
    result = ops::resized(result, fourier.axis, lengths[i]);
    result = is_complex(result.dtype()) ? ops::complex_transform(result, fourier)
                                        : ops::transform_from_real(result, fourier);
  }
  return result;
}

Tensor transform(const char* name, const Tensor& x, const Options& options, Real real, bool inverse) {
  if (options.n && *options.n < 1) fail<ValueError>("{}: n must be at least 1, not {}.", name, *options.n);
  const std::optional<Shape> lengths = options.n ? std::optional(Shape{*options.n}) : std::nullopt;
  return transform(name, x, AxesOptions{lengths, options.axis, options.norm}, real, inverse);
}

AxesOptions over_two(AxesOptions options) {
  if (options.axes.is_all()) options.axes = {-2, -1};
  return options;
}

Tensor frequencies(const char* name, std::int64_t n, bool wraps, double d, DType dtype, Device device) {
  const OperationScope scope(name);
  if (n < 1) fail<ValueError>("{}: n must be at least 1, not {}.", name, n);
  if (d == 0) fail<ValueError>("{}: the spacing d must not be 0.", name);
  if (!is_floating(dtype)) fail<TypeError>("{}: needs a real float dtype, not {}.", name, dtype);
  Tensor bins = fusion::positions({wraps ? n : n / 2 + 1}, fusion::integers_for(-n, n), device);
  if (wraps) bins = where(bins > (n - 1) / 2, bins - n, bins);
  return astype(astype(bins, accumulator_of(dtype)) / (static_cast<double>(n) * d), dtype);
}

Tensor shifted(const char* name, const Tensor& x, const Axes& axes, int direction) {
  const OperationScope scope(name);
  const Shape chosen = chosen_axes(x, {.axes = axes});
  if (chosen.empty()) return x;
  Shape shifts;
  for (const std::int64_t axis : chosen) shifts.push_back(x.shape()[axis] / 2 * direction);
  return roll(x, shifts, Axes(chosen));
}

}  // namespace

Tensor fft(const Tensor& x, const Options& options) {
  return transform("fft", x, options, Real::neither, false);
}
Tensor ifft(const Tensor& x, const Options& options) {
  return transform("ifft", x, options, Real::neither, true);
}
Tensor rfft(const Tensor& x, const Options& options) {
  return transform("rfft", x, options, Real::input, false);
}
Tensor irfft(const Tensor& x, const Options& options) {
  return transform("irfft", x, options, Real::output, true);
}
Tensor hfft(const Tensor& x, const Options& options) {
  return transform("hfft", x, options, Real::output, false);
}
Tensor ihfft(const Tensor& x, const Options& options) {
  return transform("ihfft", x, options, Real::input, true);
}

Tensor fftn(const Tensor& x, const AxesOptions& options) {
  return transform("fftn", x, options, Real::neither, false);
}
Tensor ifftn(const Tensor& x, const AxesOptions& options) {
  return transform("ifftn", x, options, Real::neither, true);
}
Tensor rfftn(const Tensor& x, const AxesOptions& options) {
  return transform("rfftn", x, options, Real::input, false);
}
Tensor irfftn(const Tensor& x, const AxesOptions& options) {
  return transform("irfftn", x, options, Real::output, true);
}

Tensor fft2(const Tensor& x, const AxesOptions& options) {
  return transform("fft2", x, over_two(options), Real::neither, false);
}
Tensor ifft2(const Tensor& x, const AxesOptions& options) {
  return transform("ifft2", x, over_two(options), Real::neither, true);
}
Tensor rfft2(const Tensor& x, const AxesOptions& options) {
  return transform("rfft2", x, over_two(options), Real::input, false);
}
Tensor irfft2(const Tensor& x, const AxesOptions& options) {
  return transform("irfft2", x, over_two(options), Real::output, true);
}

Tensor fftfreq(std::int64_t n, double d, DType dtype, Device device) {
  return frequencies("fftfreq", n, true, d, dtype, device);
}
Tensor rfftfreq(std::int64_t n, double d, DType dtype, Device device) {
  return frequencies("rfftfreq", n, false, d, dtype, device);
}

Tensor fftshift(const Tensor& x, const Axes& axes) { return shifted("fftshift", x, axes, 1); }
Tensor ifftshift(const Tensor& x, const Axes& axes) { return shifted("ifftshift", x, axes, -1); }

}  // namespace raddle::fft
