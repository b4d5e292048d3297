#include "decoding.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

namespace examples::transcribe {
namespace {

constexpr float never = -std::numeric_limits<float>::infinity();

// A window holds no speech if the model says so, and either the sound is steady or it is unsure of its text.
constexpr double no_speech_threshold = 0.6;
constexpr double log_probability_threshold = -1;

double log_sum_exp(std::span<const float> logits) {
  const float largest = *std::max_element(logits.begin(), logits.end());
  // The many that are far below the largest add nothing, and would take most of the time.
  constexpr float negligible = 25;
  double sum = 0;
  for (const float logit : logits) sum += logit < largest - negligible ? 0 : std::exp(logit - largest);
  return largest == never ? never : largest + std::log(sum);
}

}  // namespace

Decoding::Decoding(const Config& config, std::optional<std::string> language, std::string task)
    : config_(config), language_(std::move(language)), task_(std::move(task)) {
  if (config.languages.empty()) {
    if (language_.value_or("en") != "en" || task_ != "transcribe")
      fail("this model only transcribes English");
    language_ = "en";
    return;
  }
  if (!config.tasks.contains(task_)) fail("this model's generation_config.json has no task ", task_);
  if (language_ && !config.languages.contains(*language_)) {
    std::string known;
    for (const auto& [code, token] : config.languages) known.append(" ").append(code);
    fail("--language ", *language_, " is not among this model's codes:", known);
  }
}

std::string Decoding::likeliest_language(const std::vector<float>& logits) const {
  const auto is_less_likely = [&](const auto& a, const auto& b) {
    return logits[a.second] < logits[b.second];
  };
  return std::max_element(config_.languages.begin(), config_.languages.end(), is_less_likely)->first;
}

/// Each segment is a timestamp, some text and a later timestamp, and the next starts no earlier.
void Decoding::apply_timestamp_rules(const Tokens& tokens, std::vector<float>& logits) const {
  const Token first = config_.first_timestamp();
  const auto forbid = [&](std::int64_t from, std::int64_t to) {
    std::fill(logits.begin() + std::min(from, to), logits.begin() + to, never);
  };
  const auto is_timestamp = [&](Token token) { return token >= first; };
  const std::int64_t all = std::ssize(logits);
  logits[config_.no_timestamps] = never;
  if (tokens.empty()) {
    forbid(0, first);
    if (config_.latest_first_timestamp)
      forbid(std::int64_t{first} + *config_.latest_first_timestamp + 1, all);
    return;
  }
  // Timestamps never decrease, and no text is above them.
  const Token latest = *std::max_element(tokens.begin(), tokens.end());
  if (!is_timestamp(tokens.back())) {
    forbid(first, latest + 1);
  } else if (tokens.size() == 1 || is_timestamp(tokens[tokens.size() - 2])) {
    forbid(first, all);
  } else {
    forbid(0, config_.end);
    forbid(first, latest);
  }
  // Neighbouring timestamps share their probability, so they count together against any one word.
  if (log_sum_exp(std::span(logits).subspan(first)) >
      *std::max_element(logits.begin(), logits.begin() + first)) {
    forbid(0, first);
  }
}

/// Two timestamps in a row end one segment and start the next.
WindowText Decoding::split(const Tokens& tokens, std::int64_t frames) const {
  const auto is_timestamp = [&](std::size_t i) { return tokens[i] >= config_.first_timestamp(); };
  WindowText result{.segments = {}, .frames_done = frames};
  Segment open{.first_frame = 0, .stop_frame = frames, .text = {}};
  bool is_closed = false;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const std::int64_t frame = (tokens[i] - config_.first_timestamp()) * frames_per_position;
    is_closed = i > 0 && is_timestamp(i) && !is_timestamp(i - 1);
    if (is_closed) {
      open.stop_frame = frame;
    } else if (is_timestamp(i)) {
      if (i > 0) result.segments.push_back(std::move(open));
      open = {.first_frame = frame, .stop_frame = frames, .text = {}};
    } else if (tokens[i] < config_.end) {
      open.text.push_back(tokens[i]);
    }
  }
  if (is_closed || result.segments.empty()) {
    result.segments.push_back(std::move(open));
  } else {
    result.frames_done = result.segments.back().stop_frame;
  }
  return result;
}

WindowText Decoding::decode(const Whisper& model, const Spectrogram& spectrogram, std::int64_t frame,
                            bool with_timestamps) {
  const std::int64_t frames = spectrogram.frames_from(frame);
  const auto no_text = [&] { return WindowText{.segments = {}, .frames_done = frames}; };
  if (spectrogram.is_silent(frame)) return no_text();
  Whisper::Memory memory = model.listen(spectrogram.window(frame));
  std::vector<float> logits = model.next_logits({config_.start}, memory);
  const double no_speech = std::exp(logits[config_.no_speech()] - log_sum_exp(logits));
  if (std::isnan(no_speech))
    fail("the model's output is not finite. Its weights may be damaged, or need --dtype float32.");
  const bool is_in_doubt = no_speech > no_speech_threshold;
  if (is_in_doubt && spectrogram.is_steady(frame)) return no_text();
  const std::string language = language_ ? *language_ : likeliest_language(logits);
  Tokens unread;
  if (!config_.languages.empty()) unread = {config_.languages.at(language), config_.tasks.at(task_)};
  if (!with_timestamps) unread.push_back(config_.no_timestamps);

  const std::int64_t room = config_.decoder.positions - 1 - std::ssize(unread);
  Tokens tokens;
  double log_probability = 0;
  while (std::ssize(tokens) < room) {
    if (!unread.empty()) logits = model.next_logits(unread, memory);
    for (const Token token : config_.suppressed) logits[token] = never;
    if (tokens.empty()) {
      for (const Token token : config_.suppressed_at_start) logits[token] = never;
    }
    if (with_timestamps) apply_timestamp_rules(tokens, logits);
    const auto token = static_cast<Token>(std::max_element(logits.begin(), logits.end()) - logits.begin());
    if (is_in_doubt) log_probability += logits[token] - log_sum_exp(logits);
    if (token == config_.end) break;
    tokens.push_back(token);
    unread = {token};
  }
  if (is_in_doubt && log_probability / static_cast<double>(tokens.size() + 1) < log_probability_threshold) {
    return no_text();
  }
  language_ = language;
  if (!with_timestamps)
    std::erase_if(tokens, [&](Token token) { return token >= config_.first_timestamp(); });
  return split(tokens, frames);
}

}  // namespace examples::transcribe
