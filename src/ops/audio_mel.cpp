#include <algorithm>
#include <cmath>

#include "ops/audio_frames.h"
#include "ops/fft_passes.h"
#include "ops/pointwise.h"
#include "ops/table_cache.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/matmul.h"
#include "raddle/reduction.h"

namespace raddle::audio {
namespace {

using ops::OperationScope;

/// Far from overflow, whatever the framing.
constexpr std::int64_t last_sample = std::int64_t{1} << 62;

// Slaney's scale is linear up to a knee, and then grows 6.4-fold in each 27 mels.
constexpr double knee_hertz = 1000;
constexpr double knee_mels = 15;
double mels_per_nat() { return 27 / std::log(6.4); }

double to_mels(double hertz, MelScale scale) {
  if (scale == MelScale::htk) return 2595 * std::log10(1 + hertz / 700);
  return hertz < knee_hertz ? hertz * knee_mels / knee_hertz
                            : knee_mels + std::log(hertz / knee_hertz) * mels_per_nat();
}

double to_hertz(double mels, MelScale scale) {
  if (scale == MelScale::htk) return 700 * (std::pow(10, mels / 2595) - 1);
  return mels < knee_mels ? mels * knee_hertz / knee_mels
                          : knee_hertz * std::exp((mels - knee_mels) / mels_per_nat());
}

double highest_frequency(const FrontEnd& at) {
  return at.f_max.value_or(static_cast<double>(at.sample_rate) / 2);
}
std::int64_t margin_of(const FrontEnd& at) { return at.center ? at.n_fft / 2 : 0; }

Tensor make_filters(const FrontEnd& at, DType dtype, Device device) {
  require_framing(at.n_fft, at.hop_length);
  const double f_max = highest_frequency(at);
  if (at.sample_rate < 1 || at.n_mels < 1 || !(at.f_min >= 0 && at.f_min < f_max && std::isfinite(f_max))) {
    fail<ValueError>(
        "{}: needs a positive sample_rate and n_mels, and 0 <= f_min < f_max, not {}, {}, {} and {}.",
        OperationScope::name(), at.sample_rate, at.n_mels, at.f_min, f_max);
  }
  const std::int64_t bins = at.n_fft / 2 + 1;
  std::vector<double> weights(validate_shape(OperationScope::name(), {at.n_mels, bins}));
  const double low = to_mels(at.f_min, at.mel_scale);
  const double spacing = (to_mels(f_max, at.mel_scale) - low) / static_cast<double>(at.n_mels + 1);
  const auto corner = [&](std::int64_t i) {
    return to_hertz(low + spacing * static_cast<double>(i), at.mel_scale);
  };
  for (std::int64_t mel = 0; mel < at.n_mels; ++mel) {
    const double left = corner(mel);
    const double peak = corner(mel + 1);
    const double right = corner(mel + 2);
    const double height = at.normalize_filters ? 2 / (right - left) : 1;
    for (std::int64_t bin = 0; bin < bins; ++bin) {
      const double hertz =
          static_cast<double>(bin) * static_cast<double>(at.sample_rate) / static_cast<double>(at.n_fft);
      weights[mel * bins + bin] =
          height * std::max(0.0, std::min((hertz - left) / (peak - left), (right - hertz) / (right - peak)));
    }
  }
  return reshape(ops::upload_table({"mel_filters", device, dtype, {}}, weights), {at.n_mels, bins});
}

Tensor cached_filters(const FrontEnd& at, DType dtype, Device device) {
  const Shape numbers = {at.sample_rate,
                         at.n_fft,
                         at.n_mels,
                         ops::key_bits(at.f_min),
                         ops::key_bits(highest_frequency(at)),
                         2 * static_cast<std::int64_t>(at.mel_scale) + (at.normalize_filters ? 1 : 0)};
  return ops::cached_table({"mel_filters", device, dtype, numbers},
                           [&] { return make_filters(at, dtype, device); });
}

Tensor cached_window(const FrontEnd& at, DType dtype, Device device) {
  const std::int64_t length = at.win_length.value_or(at.n_fft);
  if (length < 1 || length > at.n_fft) {
    fail<ValueError>("{}: win_length must be from 1 to n_fft ({}), not {}.", OperationScope::name(), at.n_fft,
                     length);
  }
  return ops::cached_table({"window", device, dtype, {static_cast<int>(at.window), length, at.n_fft}}, [&] {
    return centered(window(at.window, length, {.dtype = dtype, .device = device}), at.n_fft);
  });
}

/// The view `[..., frames, n_fft]`. Only the samples near the range are read.
Tensor frames_in(const Tensor& x, const FrontEnd& at, const FrameRange& range) {
  const std::int64_t first = range.first_frame;
  if (range.first_sample < 0 || range.first_sample > last_sample - x.shape(-1)) {
    fail<ValueError>("{}: first_sample must be from 0 to 2^62, not {}.", OperationScope::name(),
                     range.first_sample);
  }
  const std::int64_t samples = range.first_sample + x.shape(-1);
  const std::int64_t all = at.frames(samples);
  if (first < 0 || first > all || range.frame_count.value_or(0) < 0 ||
      range.frame_count.value_or(0) > all - first) {
    fail<ValueError>("{}: {} samples have {} frames, so there are no {} from frame {} on.",
                     OperationScope::name(), samples, all, range.frame_count.value_or(0), first);
  }
  const std::int64_t count = range.frame_count.value_or(all - first);
  if (count == 0) {
    Shape shape = x.shape();
    shape.back() = 0;
    shape.push_back(at.n_fft);
    return empty(shape, x.dtype(), x.device());
  }
  if (range.first_sample > at.first_sample(first)) {
    fail<ValueError>("{}: frame {} needs the samples from {} on, but those given start at {}.",
                     OperationScope::name(), first, at.first_sample(first), range.first_sample);
  }
  const std::int64_t begin = first * at.hop_length - margin_of(at);
  const std::int64_t end = begin + (count - 1) * at.hop_length + at.n_fft;
  // Padding copies samples from further in, or from the far end.
  const bool wraps = at.pad_mode == PadMode::circular;
  const std::int64_t low = at.first_sample(first);
  const std::int64_t high = wraps ? samples : std::min(samples, end + 1);
  const PadWidth width = {std::max<std::int64_t>(-begin, 0), std::max<std::int64_t>(end - samples, 0)};
  const int axis = x.ndim() - 1;
  const Tensor near =
      padded(ops::span_of(x, axis, low - range.first_sample, high - range.first_sample), width, at.pad_mode);
  const std::int64_t origin = low - width.before;
  return unfold(ops::span_of(near, axis, begin - origin, end - origin), -1, at.n_fft, at.hop_length);
}

}  // namespace

std::int64_t FrontEnd::frames(std::int64_t samples) const {
  const OperationScope scope("frames");
  require_framing(n_fft, hop_length);
  if (samples <= 0) return 0;
  const std::int64_t spare = std::min(samples, last_sample) + 2 * margin_of(*this) - n_fft;
  return spare < 0 ? 0 : spare / hop_length + (drop_last_frame ? 0 : 1);
}

std::int64_t FrontEnd::settled_frames(std::int64_t samples) const {
  const std::int64_t all = frames(samples);
  // The first frame reflects the sample after its last, or wraps round to the stream's end.
  if (all == 0 || samples <= margin_of(*this) || (center && pad_mode == PadMode::circular)) return 0;
  return std::min(all, (std::min(samples, last_sample) + margin_of(*this) - n_fft) / hop_length + 1);
}

std::int64_t FrontEnd::first_sample(std::int64_t frame) const {
  const OperationScope scope("first_sample");
  require_framing(n_fft, hop_length);
  if (center && pad_mode == PadMode::circular) return 0;
  const std::int64_t start = std::clamp<std::int64_t>(frame, 0, last_sample / hop_length) * hop_length;
  // A frame that is centred on the stream's end reflects the sample before its first.
  return std::max<std::int64_t>(0, center ? start - margin_of(*this) - 1 : start);
}

Tensor power_spectrum(const Tensor& x, const FrontEnd& front_end, const FrameRange& range) {
  const OperationScope scope("power_spectrum");
  if (!(front_end.power > 0))
    fail<ValueError>("{}: the power must be positive, not {}.", OperationScope::name(), front_end.power);
  const Tensor frames = frames_in(as_signal(x), front_end, range);
  const Tensor squares = ops::transform_from_real(
      frames, {.axis = x.ndim()},
      {.window = cached_window(front_end, frames.dtype(), x.device()), .squared = true});
  if (front_end.power == 2) return matrix_transpose(squares);
  return matrix_transpose(front_end.power == 1 ? sqrt(squares) : pow(squares, front_end.power / 2));
}

Tensor mel_filters(const FrontEnd& front_end, DType dtype, Device device) {
  const OperationScope scope("mel_filters");
  if (!is_floating(dtype)) fail<TypeError>("mel_filters: needs a real float dtype, not {}.", dtype);
  return astype(make_filters(front_end, accumulator_of(dtype), device), dtype);
}

Tensor log_mel(const Tensor& x, const FrontEnd& front_end, const FrameRange& range) {
  const OperationScope scope("log_mel");
  if (!(front_end.floor >= 0 && front_end.dynamic_range.value_or(0) >= 0)) {
    fail<ValueError>("log_mel: the floor and the dynamic range cannot be negative.");
  }
  const Tensor spectrum = power_spectrum(x, front_end, range);
  const Tensor energy =
      maximum(matmul(cached_filters(front_end, spectrum.dtype(), x.device()), spectrum), front_end.floor);
  Tensor features = front_end.logarithm == Logarithm::natural ? log(energy) : log10(energy);
  if (front_end.logarithm == Logarithm::decibels) features = features * 10;
  if (front_end.dynamic_range && features.size() > 0) {
    features = maximum(features, max(features, {-2, -1}, keep_dims) - *front_end.dynamic_range);
  }
  return (features + front_end.offset) * front_end.scale;
}

}  // namespace raddle::audio
