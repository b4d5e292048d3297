#pragma once

#include <raddle/audio.h>

#include <cstdint>
#include <string>

#include "config.h"

namespace examples::transcribe {

/// The log-mel of a recording, window by window. The samples stay on the host, so the device's memory does
/// not bound their length.
class Spectrogram {
 public:
  Spectrogram(const std::string& path, const Config& config, rd::Device device);

  double seconds() const { return seconds_of(recorded_samples_); }
  double seconds_at(std::int64_t frame) const;
  /// A recording that is shorter than a window is padded to one.
  std::int64_t frames() const { return front_end_.frames(samples_.size()); }
  /// Those of the window that starts at `frame`.
  std::int64_t frames_from(std::int64_t frame) const;

  /// Whether the window has no sound at all. Whisper would make up words for it.
  bool is_silent(std::int64_t frame) const;
  /// Whether its loudness never stands out from the mean, as with hiss or hum.
  bool is_steady(std::int64_t frame) const;
  /// `[mels, window_frames]`, with zeros past the recording's end.
  rd::Tensor window(std::int64_t frame) const;

 private:
  double seconds_of(std::int64_t samples) const {
    return static_cast<double>(samples) / static_cast<double>(front_end_.sample_rate);
  }
  rd::Tensor samples_near(std::int64_t frame) const;
  rd::Tensor unclamped(std::int64_t frame) const;

  rd::audio::FrontEnd front_end_;
  std::int64_t window_frames_;
  rd::Device device_;
  rd::Tensor samples_;
  std::int64_t recorded_samples_;
  double least_feature_ = 0;
};

}  // namespace examples::transcribe
