#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "spectrogram.h"
#include "whisper.h"

namespace examples::transcribe {

struct Segment {
  std::int64_t first_frame = 0;  ///< In its window.
  std::int64_t stop_frame = 0;
  Tokens text;
};

struct WindowText {
  std::vector<Segment> segments;
  /// Where the next window starts. Speech that this one cut off is heard again there.
  std::int64_t frames_done = 0;
};

/// Writes down one window after another, always taking the likeliest token.
class Decoding {
 public:
  /// Without a language, the first window with speech decides.
  Decoding(const Config& config, std::optional<std::string> language, std::string task);

  const std::optional<std::string>& language() const { return language_; }
  /// The window that starts at `frame`.
  WindowText decode(const Whisper& model, const Spectrogram& spectrogram, std::int64_t frame,
                    bool with_timestamps);

 private:
  std::string likeliest_language(const std::vector<float>& logits) const;
  void apply_timestamp_rules(const Tokens& tokens, std::vector<float>& logits) const;
  WindowText split(const Tokens& tokens, std::int64_t frames) const;

  Config config_;
  std::optional<std::string> language_;
  std::string task_;
};

}  // namespace examples::transcribe
