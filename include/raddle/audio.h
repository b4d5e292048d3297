#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "raddle/manipulation.h"
#include "raddle/tensor.h"

// Signals are `[..., samples]`, and spectrograms `[..., bins, frames]`. float64 keeps its precision, and
// every other real dtype is worked on in float32.

namespace raddle::audio {

struct LoadOptions {
  std::optional<std::int64_t> rate = {};  ///< Resamples to this many samples a second.
  bool mono = true;                       ///< Takes the mean of the channels.
  Device device = {};
};

struct Recording {
  Tensor samples;  ///< float32, with full scale at 1: `[samples]` if mono, else `[channels, samples]`.
  std::int64_t rate = 0;
};

/// Reads a file or a pipe in any format of libsndfile, such as WAV, FLAC and Ogg. Throws FileError if it is
/// missing, cut off or not audio, or if libsndfile, or libsoxr for resampling, is not installed.
RADDLE_API Recording load(const std::string& path, const LoadOptions& options = {});

enum class Window : std::uint8_t { hann, hamming, blackman, bartlett, rectangular };

struct WindowOptions {
  bool periodic = true;  ///< Leaves out the last point of a symmetric window that is one longer.
  DType dtype = float32;
  Device device = {};
};
RADDLE_API Tensor window(Window kind, std::int64_t length, const WindowOptions& options = {});

/// Cuts the last axis short, or adds zeros at its end.
RADDLE_API Tensor pad_or_trim(const Tensor& x, std::int64_t length);

/// As in PyTorch.
struct StftOptions {
  std::optional<std::int64_t> hop_length = {};  ///< By default `n_fft / 4`.
  /// One axis of up to `n_fft`, centred in the frame. By default ones.
  Tensor window = {};
  bool center = true;  ///< Pads the signal by `n_fft / 2` at both ends.
  PadMode pad_mode = PadMode::reflect;
  bool normalized = false;  ///< Divides by the square root of `n_fft`.
};

/// The `n_fft / 2 + 1` complex bins of each frame of a real signal.
RADDLE_API Tensor stft(const Tensor& x, std::int64_t n_fft, const StftOptions& options = {});
/// The signal whose `stft` is nearest to `spectrum`. Samples that no window reaches are 0.
RADDLE_API Tensor istft(const Tensor& spectrum, std::int64_t n_fft, const StftOptions& options = {},
                        std::optional<std::int64_t> length = {});

enum class MelScale : std::uint8_t { slaney, htk };
enum class Logarithm : std::uint8_t { natural, log10, decibels };

/// How samples become a model's features.
struct RADDLE_API FrontEnd {
  std::int64_t sample_rate = 16000;
  std::int64_t n_fft = 400;
  std::int64_t hop_length = 160;
  std::optional<std::int64_t> win_length = {};  ///< By default `n_fft`.
  Window window = Window::hann;
  bool center = true;
  PadMode pad_mode = PadMode::reflect;
  bool drop_last_frame = false;
  double power = 2;  ///< The exponent of each bin's magnitude.

  std::int64_t n_mels = 80;
  double f_min = 0;
  std::optional<double> f_max = {};  ///< By default half the sample rate.
  MelScale mel_scale = MelScale::slaney;
  bool normalize_filters = true;  ///< Gives each filter an area of 1, not a height of 1.

  Logarithm logarithm = Logarithm::log10;
  double floor = 1e-10;  ///< The least energy whose logarithm is taken.
  /// Raises each logarithm to within this of the largest of its signal.
  std::optional<double> dynamic_range = {};
  /// A feature is `(logarithm + offset) * scale`.
  double offset = 0;
  double scale = 1;

  static FrontEnd whisper(std::int64_t n_mels = 80) {
    return {.drop_last_frame = true, .n_mels = n_mels, .dynamic_range = 8, .offset = 4, .scale = 0.25};
  }

  /// The frames of a signal of this length.
  std::int64_t frames(std::int64_t samples) const;
  /// Those of them that further samples would not change.
  std::int64_t settled_frames(std::int64_t samples) const;
  /// The first sample that this frame, and those after it, can depend on.
  std::int64_t first_sample(std::int64_t frame) const;
};

/// Some of a stream's frames.
struct FrameRange {
  std::int64_t first_frame = 0;
  std::optional<std::int64_t> frame_count = {};  ///< By default all the rest.
  std::int64_t first_sample = 0;                 ///< Where in the stream the given samples start.
};

/// Each bin's magnitude to the front end's `power`.
RADDLE_API Tensor power_spectrum(const Tensor& x, const FrontEnd& front_end = FrontEnd::whisper(),
                                 const FrameRange& range = {});

/// Triangular filters, `[n_mels, n_fft / 2 + 1]`.
RADDLE_API Tensor mel_filters(const FrontEnd& front_end = FrontEnd::whisper(), DType dtype = float32,
                              Device device = {});

/// `[..., n_mels, frames]`. The dynamic range counts from the largest value among these frames.
RADDLE_API Tensor log_mel(const Tensor& x, const FrontEnd& front_end = FrontEnd::whisper(),
                          const FrameRange& range = {});

}  // namespace raddle::audio
