#include "config.h"

#include <string_view>

#include "json.h"

namespace examples::transcribe {
namespace {

StackConfig read_stack(std::int64_t hidden_size, const Json& layers, const Json& heads,
                       const Json& feed_forward_size, const Json& positions) {
  if (hidden_size % heads.size() != 0) heads.reject("should divide d_model");
  return {layers.size(), heads.size(), feed_forward_size.size(), positions.size()};
}

void read_tokens(Config& config, const Json& json) {
  const auto token = [&](const Json& field) {
    if (field.whole_number() >= config.vocabulary_size) field.reject("is outside the vocabulary");
    return field.whole_number();
  };
  config.start = token(json["decoder_start_token_id"]);
  const Json end = json["eos_token_id"];
  config.end = token(end.is_list() && !end.children().empty() ? end.children().front() : end);
  config.no_timestamps = token(json["no_timestamps_token_id"]);
  if (config.no_timestamps <= config.end || config.first_timestamp() == config.vocabulary_size) {
    json["no_timestamps_token_id"].reject("should lie between eos_token_id and the timestamps");
  }
  if (const Json latest = json["max_initial_timestamp_index"])
    config.latest_first_timestamp = latest.whole_number();
  for (const Json& entry : json["suppress_tokens"].children()) config.suppressed.push_back(token(entry));
  for (const Json& entry : json["begin_suppress_tokens"].children())
    config.suppressed_at_start.push_back(token(entry));
  if (!json["is_multilingual"].flag(true)) return;
  for (const Json& entry : json["lang_to_id"].children()) {
    std::string code(entry.key());
    std::erase_if(code,
                  [](char letter) { return std::string_view("<|>").find(letter) != std::string_view::npos; });
    config.languages[code] = token(entry);
  }
  for (const Json& entry : json["task_to_id"].children())
    config.tasks[std::string(entry.key())] = token(entry);
}

}  // namespace

Config read_config(const std::string& folder) {
  const Json json = Json::read(folder + "/config.json");
  if (json["model_type"].text() != "whisper")
    json["model_type"].reject("is not a supported architecture (only whisper)");
  if (json["activation_function"].text("gelu") != "gelu")
    json["activation_function"].reject("is not supported (only gelu)");
  if (!json["tie_word_embeddings"].flag(true)) json["tie_word_embeddings"].reject("is not supported");
  Config config;
  config.vocabulary_size = json["vocab_size"].size();
  config.hidden_size = json["d_model"].size();
  config.mels = json["num_mel_bins"].size(80);
  config.encoder = read_stack(config.hidden_size, json["encoder_layers"], json["encoder_attention_heads"],
                              json["encoder_ffn_dim"], json["max_source_positions"]);
  config.decoder = read_stack(config.hidden_size, json["decoder_layers"], json["decoder_attention_heads"],
                              json["decoder_ffn_dim"], json["max_target_positions"]);
  read_tokens(config, Json::read(folder + "/generation_config.json"));
  return config;
}

}  // namespace examples::transcribe
