#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/arithmetic.h"
#include "ops/audio_frames.h"
#include "ops/fft_passes.h"
#include "ops/pointwise.h"
#include "ops/table_cache.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/reduction.h"

namespace raddle::audio {
namespace {

using ops::OperationScope;

/// At `place`, from 0 at the start to 1 at the end.
double weight_at(Window kind, double place) {
  const double angle = 2 * std::numbers::pi * place;
  switch (kind) {
    case Window::hann: return 0.5 - 0.5 * std::cos(angle);
    case Window::hamming: return 0.54 - 0.46 * std::cos(angle);
    case Window::blackman: return 0.42 - 0.5 * std::cos(angle) + 0.08 * std::cos(2 * angle);
    case Window::bartlett: return 1 - std::abs(2 * place - 1);
    case Window::rectangular: break;
  }
  return 1;
}

std::int64_t hop_of(std::int64_t n_fft, const StftOptions& options) {
  const std::int64_t hop = options.hop_length.value_or(std::max<std::int64_t>(n_fft / 4, 1));
  require_framing(n_fft, hop);
  return hop;
}

/// Undefined if there is no window.
Tensor window_of(std::int64_t n_fft, const StftOptions& options, DType dtype) {
  if (!options.window.defined()) return {};
  if (options.window.ndim() != 1 || options.window.size() < 1 || options.window.size() > n_fft) {
    fail<ValueError>("{}: the window must have one axis of 1 to n_fft ({}) weights, not the shape {}.",
                     OperationScope::name(), n_fft, options.window.shape());
  }
  return centered(astype(options.window, dtype), n_fft);
}

/// Sums `[..., frames, size]` into a signal in which each frame starts `hop` after the one before.
Tensor overlap_add(const Tensor& frames, std::int64_t hop) {
  const int axis = frames.ndim() - 2;
  const std::int64_t overlaps = ceil_div(frames.shape(-1), hop);
  std::vector<PadWidth> widths(frames.ndim());
  widths[axis] = {overlaps - 1, overlaps - 1};
  widths.back().after = overlaps * hop - frames.shape(-1);
  const Tensor all = contiguous(pad(frames, widths));
  // Hop `h` of the signal is the sum over `i` of piece `i` of frame `h - i`.
  Shape shape = all.shape();
  Strides strides = row_major_strides(shape);
  const std::int64_t frame_stride = overlaps * hop;
  shape[axis] = frames.shape(axis) + overlaps - 1;
  shape.back() = hop;
  shape.push_back(overlaps);
  strides.push_back(hop - frame_stride);
  const Tensor hops =
      sum(fusion::view(all, shape, strides, fusion::offset_of(all) + (overlaps - 1) * frame_stride), -1);
  shape.pop_back();
  shape.pop_back();
  shape.back() *= hop;
  return reshape(hops, shape);
}

}  // namespace

Tensor as_signal(const Tensor& x) {
  if (is_complex(x.dtype()))
    fail<TypeError>("{}: needs a real signal, not {}.", OperationScope::name(), x.dtype());
  Tensor signal = ops::widened(x);
  if (x.ndim() == 0)
    fail<ValueError>("{}: needs a signal of [..., samples], not one number.", OperationScope::name());
  return signal;
}

void require_framing(std::int64_t n_fft, std::int64_t hop_length) {
  constexpr std::int64_t most = std::int64_t{1} << 30;
  if (n_fft >= 1 && hop_length >= 1 && n_fft <= most && hop_length <= most) return;
  fail<ValueError>("{}: n_fft and hop_length must be from 1 to 2^30, not {} and {}.", OperationScope::name(),
                   n_fft, hop_length);
}

Tensor centered(const Tensor& weights, std::int64_t n_fft) {
  const std::int64_t spare = n_fft - weights.size();
  return padded(weights, {spare / 2, spare - spare / 2}, PadMode::constant);
}

Tensor padded(const Tensor& x, PadWidth width, PadMode mode) {
  if (width.before == 0 && width.after == 0) return x;
  std::vector<PadWidth> widths(x.ndim());
  widths.back() = width;
  return pad(x, widths, {.mode = mode});
}

Tensor window(Window kind, std::int64_t length, const WindowOptions& options) {
  const OperationScope scope("window");
  validate_shape("window", {length});
  if (!is_floating(options.dtype))
    fail<TypeError>("window: needs a real float dtype, not {}.", options.dtype);
  const ops::TableKey form = {"window", options.device, accumulator_of(options.dtype), {}};
  std::vector<double> weights(length, 1);
  const auto period = static_cast<double>(options.periodic ? length : length - 1);
  for (std::int64_t i = 0; i < length && length > 1; ++i)
    weights[i] = weight_at(kind, static_cast<double>(i) / period);
  return astype(ops::upload_table(form, weights), options.dtype);
}

Tensor pad_or_trim(const Tensor& x, std::int64_t length) {
  const OperationScope scope("pad_or_trim");
  if (length < 0) fail<ValueError>("pad_or_trim: the length cannot be negative, as {} is.", length);
  return ops::resized(x, normalize_axis("pad_or_trim", -1, x.ndim()), length);
}

Tensor stft(const Tensor& x, std::int64_t n_fft, const StftOptions& options) {
  const OperationScope scope("stft");
  const std::int64_t hop = hop_of(n_fft, options);
  const Tensor signal = as_signal(x);
  const std::int64_t margin = options.center ? n_fft / 2 : 0;
  if (x.shape(-1) == 0 || x.shape(-1) + 2 * margin < n_fft) {
    fail<ValueError>("stft: the signal, {}, is too short for one frame of {}. Pad it with pad_or_trim.",
                     x.shape(), n_fft);
  }
  const Tensor frames = unfold(padded(signal, {margin, margin}, options.pad_mode), -1, n_fft, hop);
  const double scale = options.normalized ? 1 / std::sqrt(static_cast<double>(n_fft)) : 1;
  return matrix_transpose(ops::transform_from_real(frames, {.axis = x.ndim(), .scale = scale},
                                                   {.window = window_of(n_fft, options, signal.dtype())}));
}

Tensor istft(const Tensor& spectrum, std::int64_t n_fft, const StftOptions& options,
             std::optional<std::int64_t> length) {
  const OperationScope scope("istft");
  const std::int64_t hop = hop_of(n_fft, options);
  if (!is_complex(spectrum.dtype()))
    fail<TypeError>("istft: needs a complex spectrum, not {}.", spectrum.dtype());
  if (spectrum.ndim() < 2 || spectrum.shape(-2) != n_fft / 2 + 1 || spectrum.shape(-1) == 0) {
    fail<ValueError>(
        "istft: with an n_fft of {}, the spectrum must be [..., {}, frames] and have a frame, not {}.", n_fft,
        n_fft / 2 + 1, spectrum.shape());
  }
  if (length && *length < 0) fail<ValueError>("istft: the length cannot be negative, as {} is.", *length);
  const DType dtype = real_dtype_of(spectrum.dtype());
  Tensor weights = window_of(n_fft, options, dtype);
  if (!weights.defined()) weights = ones({n_fft}, dtype, spectrum.device());

  const auto points = static_cast<double>(n_fft);
  const Tensor frames =
      ops::transform_to_real(matrix_transpose(spectrum), n_fft,
                             {.axis = spectrum.ndim() - 1,
                              .inverse = true,
                              .scale = 1 / (options.normalized ? std::sqrt(points) : points)});
  const std::int64_t count = spectrum.shape(-1);
  const std::int64_t total = n_fft + hop * (count - 1);
  const std::int64_t first = options.center ? n_fft / 2 : 0;
  const std::int64_t stop = length ? first + std::min(*length, total - first) : total - first;
  const auto summed = [&](const Tensor& parts) {
    return ops::span_of(overlap_add(parts, hop), parts.ndim() - 2, first, stop);
  };
  const Tensor coverage = summed(broadcast_to(square(weights), {count, n_fft}));
  constexpr double least_coverage = 1e-11;
  const Tensor signal = where(coverage < least_coverage, 0, summed(frames * weights) / coverage);
  return length ? pad_or_trim(signal, *length) : signal;
}

}  // namespace raddle::audio
