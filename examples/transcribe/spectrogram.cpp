#include "spectrogram.h"

#include <raddle/raddle.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace examples::transcribe {

Spectrogram::Spectrogram(const std::string& path, const Config& config, rd::Device device)
    : front_end_(rd::audio::FrontEnd::whisper(config.mels)),
      window_frames_(config.window_frames()),
      device_(device),
      samples_(rd::audio::load(path, {.rate = front_end_.sample_rate, .device = rd::Device::cpu()}).samples),
      recorded_samples_(samples_.size()) {
  samples_ =
      rd::audio::pad_or_trim(samples_, std::max(samples_.size(), window_frames_ * front_end_.hop_length));
  // The dynamic range counts from the loudest part of the whole recording, not of each window.
  const double range = std::exchange(front_end_.dynamic_range, std::nullopt).value() * front_end_.scale;
  least_feature_ = std::numeric_limits<double>::lowest();
  for (std::int64_t frame = 0; frame < frames(); frame += window_frames_) {
    const double largest = rd::max(unclamped(frame)).item<float>();
    if (!std::isfinite(largest)) fail(path, ": some samples are NaN, infinite or far beyond full scale");
    least_feature_ = std::max(least_feature_, largest - range);
  }
}

double Spectrogram::seconds_at(std::int64_t frame) const {
  return seconds_of(std::min(recorded_samples_, frame * front_end_.hop_length));
}

std::int64_t Spectrogram::frames_from(std::int64_t frame) const {
  return std::min(window_frames_, frames() - frame);
}

bool Spectrogram::is_silent(std::int64_t frame) const {
  // A few steps of 16-bit audio, which dither may reach.
  constexpr float faintest = 1e-4F;
  return rd::max(rd::abs(samples_near(frame))).item<float>() < faintest;
}

bool Spectrogram::is_steady(std::int64_t frame) const {
  // A block is shorter than a syllable, and one word alone has too few to tell.
  constexpr std::int64_t frames_per_block = 10;
  constexpr std::int64_t fewest_blocks = 10;
  const std::int64_t block = frames_per_block * front_end_.hop_length;
  const std::int64_t first = frame * front_end_.hop_length;
  const std::int64_t blocks =
      std::min((recorded_samples_ - first) / block, window_frames_ / frames_per_block);
  if (blocks < fewest_blocks) return false;
  const rd::Tensor samples =
      rd::slice(samples_, {rd::Slice{first, first + blocks * block}}).to_device(device_);
  const rd::Tensor powers = rd::var(rd::reshape(samples, {blocks, block}), 1);
  return (rd::max(powers) <= 2 * rd::mean(powers)).item<bool>();
}

rd::Tensor Spectrogram::window(std::int64_t frame) const {
  return rd::audio::pad_or_trim(rd::maximum(unclamped(frame), least_feature_), window_frames_);
}

rd::Tensor Spectrogram::samples_near(std::int64_t frame) const {
  const std::int64_t stop = (frame + window_frames_) * front_end_.hop_length + front_end_.n_fft;
  return rd::slice(samples_, {rd::Slice{front_end_.first_sample(frame), stop}}).to_device(device_);
}

rd::Tensor Spectrogram::unclamped(std::int64_t frame) const {
  return rd::audio::log_mel(samples_near(frame), front_end_,
                            {.first_frame = frame,
                             .frame_count = frames_from(frame),
                             .first_sample = front_end_.first_sample(frame)});
}

}  // namespace examples::transcribe
