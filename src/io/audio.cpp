#include "raddle/audio.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <mutex>
#include <numeric>
#include <span>
#include <vector>

#include "fusion/operation_scope.h"
#include "io/audio_libraries.h"
#include "io/audio_source.h"
#include "raddle/creation.h"

namespace raddle::audio {
namespace {

using io::AudioSource;
using io::refuse;
using io::Sndfile;

constexpr std::int64_t highest_rate = 1 << 24;
constexpr std::size_t block_samples = 1 << 16;

/// An open file, read block by block.
class Decoder {
 public:
  explicit Decoder(const std::string& path)
      : path_(path), source_(path), library_(io::sndfile(path)), file_(nullptr, library_.close) {
    // The library keeps the cause of a failed open in one place for all threads.
    static std::mutex opening;
    const std::lock_guard lock(opening);
    file_.reset(library_.open_virtual(&callbacks_, Sndfile::read_mode, &info_, &source_));
    if (!file_ && library_.error(nullptr) == Sndfile::unrecognised_format) {
      refuse(path, "it is not audio in a known format. Convert it to WAV, FLAC or Ogg.");
    }
    if (!file_)
      refuse(path, "the file is cut off, damaged or in an unknown encoding ({})",
             library_.error_text(nullptr));
    if (info_.rate < 1 || info_.rate > highest_rate)
      refuse(path, "its sample rate, {}, is out of range", info_.rate);
    block_.resize(std::max<std::size_t>(block_samples / channels(), 1) * channels());
  }

  int channels() const { return info_.channels; }
  int rate() const { return info_.rate; }

  /// The next frames, interleaved. Empty at the end.
  std::span<float> next() {
    const std::int64_t frames =
        library_.read_frames(file_.get(), block_.data(), std::ssize(block_) / channels());
    if (library_.error(file_.get()) != 0) {
      refuse(path_, "the file is cut off or damaged after {} samples ({})", done_ + frames,
             library_.error_text(file_.get()));
    }
    done_ += frames;
    // Other containers' lengths have been checked, or are only estimates.
    const bool knows_length = (info_.format & Sndfile::container_mask) == Sndfile::flac &&
                              info_.frames != std::numeric_limits<std::int64_t>::max();
    if (frames == 0 && knows_length && done_ < info_.frames) {
      refuse(path_, "the file is cut off: it has {} of its {} samples.", done_, info_.frames);
    }
    return std::span(block_).first(frames * channels());
  }

 private:
  static AudioSource& of(void* source) { return *static_cast<AudioSource*>(source); }

  std::string path_;
  AudioSource source_;
  const Sndfile& library_;
  Sndfile::Callbacks callbacks_ = {
      .size = [](void* source) { return of(source).size(); },
      .seek = [](std::int64_t offset, int whence, void* source) { return of(source).seek(offset, whence); },
      .read = [](void* bytes, std::int64_t count,
                 void* source) { return of(source).read(static_cast<char*>(bytes), count); },
      .write = nullptr,
      .tell = [](void* source) { return of(source).position(); }};
  Sndfile::Info info_ = {};
  std::unique_ptr<Sndfile::Handle, decltype(Sndfile::close)> file_;
  std::vector<float> block_;
  std::int64_t done_ = 0;
};

class Resampler {
 public:
  Resampler(const std::string& path, std::int64_t from, std::int64_t to, int channels)
      : path_(path), library_(io::soxr(path)), state_(nullptr, library_.destroy), channels_(channels) {
    const char* error = nullptr;
    state_.reset(library_.create(static_cast<double>(from), static_cast<double>(to), channels, &error,
                                 nullptr, nullptr, nullptr));
    check(error);
  }

  /// Appends what comes of `block`. An empty one ends the signal.
  void add(std::span<const float> block, std::vector<float>& samples) {
    const bool ends = block.empty();
    for (std::size_t made = 1; ends ? made > 0 : !block.empty();) {
      std::size_t taken = 0;
      check(library_.process(state_.get(), ends ? nullptr : block.data(), block.size() / channels_, &taken,
                             output_.data(), output_.size() / channels_, &made));
      samples.insert(samples.end(), output_.data(), output_.data() + made * channels_);
      block = block.subspan(taken * channels_);
    }
  }

 private:
  void check(const char* error) const {
    if (error != nullptr) refuse(path_, "it cannot be resampled: {}", error);
  }

  std::string path_;
  const io::Soxr& library_;
  std::unique_ptr<io::Soxr::Handle, decltype(io::Soxr::destroy)> state_;
  std::size_t channels_;
  std::vector<float> output_ = std::vector<float>(block_samples);
};

std::span<float> mix_down(std::span<float> block, std::size_t channels) {
  const std::size_t frames = block.size() / channels;
  for (std::size_t frame = 0; frame < frames; ++frame) {
    const std::span<const float> parts = block.subspan(frame * channels, channels);
    block[frame] = std::accumulate(parts.begin(), parts.end(), 0.0F) / static_cast<float>(channels);
  }
  return block.first(frames);
}

}  // namespace

Recording load(const std::string& path, const LoadOptions& options) {
  const fusion::OperationScope scope("load");
  if (options.rate && (*options.rate < 1 || *options.rate > highest_rate)) {
    fail<ValueError>("load: the rate must be from 1 to {}, not {}.", highest_rate, *options.rate);
  }
  Decoder decoder(path);
  const std::int64_t rate = options.rate.value_or(decoder.rate());
  const int channels = options.mono ? 1 : decoder.channels();
  std::optional<Resampler> resampler;
  if (rate != decoder.rate()) resampler.emplace(path, decoder.rate(), rate, channels);

  std::vector<float> samples;
  for (bool ended = false; !ended;) {
    std::span<float> block = decoder.next();
    if (channels < decoder.channels()) block = mix_down(block, decoder.channels());
    if (resampler) {
      resampler->add(block, samples);
    } else {
      samples.insert(samples.end(), block.begin(), block.end());
    }
    ended = block.empty();
  }
  if (options.mono) return {asarray(samples, options.device), rate};
  return {matrix_transpose(asarray(samples, {std::ssize(samples) / channels, channels}, options.device)),
          rate};
}

}  // namespace raddle::audio
