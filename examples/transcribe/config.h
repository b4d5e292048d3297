#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "common.h"

namespace examples::transcribe {

/// The encoder's second convolution halves the frames, and a timestamp counts in what it leaves.
inline constexpr std::int64_t frames_per_position = 2;

struct StackConfig {
  std::int64_t layers = 0;
  std::int64_t heads = 0;
  std::int64_t feed_forward_size = 0;
  std::int64_t positions = 0;
};

/// What config.json and generation_config.json say.
struct Config {
  std::int64_t vocabulary_size = 0;
  std::int64_t hidden_size = 0;
  std::int64_t mels = 0;
  StackConfig encoder;
  StackConfig decoder;

  Token start = 0;
  Token end = 0;  ///< Text is below it.
  Token no_timestamps = 0;
  std::optional<Token> latest_first_timestamp;  ///< Counted from `first_timestamp`.
  Tokens suppressed;
  Tokens suppressed_at_start;
  /// By code, such as `en`. Both are empty if the model only knows English.
  std::map<std::string, Token> languages;
  std::map<std::string, Token> tasks;

  Token no_speech() const { return no_timestamps - 1; }
  Token first_timestamp() const { return no_timestamps + 1; }
  std::int64_t window_frames() const { return encoder.positions * frames_per_position; }
};

Config read_config(const std::string& folder);

}  // namespace examples::transcribe
