#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numbers>
#include <type_traits>
#include <utility>
#include <variant>

#include "gguf.h"

namespace examples::generate {
namespace {

nlohmann::json converted(const rd::GgufValue& given) {
  return std::visit(
      []<typename T>(const T& value) -> nlohmann::json {
        if constexpr (std::is_same_v<T, std::vector<rd::GgufValue>>) {
          nlohmann::json list = nlohmann::json::array();
          for (const rd::GgufValue& entry : value) list.push_back(converted(entry));
          return list;
        } else if constexpr (std::is_same_v<T, double>) {
          // As text, it is refused wherever a number is needed.
          return std::isfinite(value) ? nlohmann::json(value) : nlohmann::json(std::to_string(value));
        } else {
          return value;
        }
      },
      given.value);
}

/// The file has only the divisor of each frequency that Llama 3's scaling leads to. Every published model
/// differs from the defaults in its factor alone, which is the largest divisor.
rd::nn::Llama3Scaling scaling_behind(const std::vector<double>& divisors, const Config& config,
                                     const std::string& path) {
  bool matches = std::ssize(divisors) == config.head_size / 2 && !divisors.empty();
  const rd::nn::Llama3Scaling scaling{.factor = matches ? divisors.back() : 1};
  for (std::size_t pair = 0; matches && pair < divisors.size(); ++pair) {
    const double frequency = std::pow(config.rope.base, -static_cast<double>(pair) / divisors.size());
    const double turns = scaling.original_max_position_embeddings * frequency / (2 * std::numbers::pi);
    const double kept = std::clamp(
        (turns - scaling.low_freq_factor) / (scaling.high_freq_factor - scaling.low_freq_factor), 0.0, 1.0);
    matches = std::abs(divisors[pair] * (kept + (1 - kept) / scaling.factor) - 1) < 1e-3;
  }
  if (!matches) fail(path, ": rope_freqs.weight is not Llama 3's scaling, and no other is supported");
  return scaling;
}

void require_size(const Json& field, std::int64_t size) {
  if (field.size(size) != size) field.reject("is not supported (only " + std::to_string(size) + ")");
}

}  // namespace

Json as_json(const std::string& path, const rd::GgufMetadata& metadata) {
  nlohmann::json object = nlohmann::json::object();
  for (const auto& [key, value] : metadata) object[key] = converted(value);
  return Json::of(path, std::move(object));
}

Config read_gguf_config(const std::string& path) {
  // Before the tensors, whose types may be a lesser reason to refuse the file.
  const Json json = as_json(path, rd::load_gguf_metadata(path));
  if (json["general.architecture"].text() != "llama")
    json["general.architecture"].reject("is not a supported architecture for GGUF (only llama)");
  if (const Json experts = json["llama.expert_count"]; experts && experts.whole_number() > 0)
    experts.reject("is not supported (only models without experts)");
  if (const Json files = json["split.count"]; files && files.whole_number() > 1)
    files.reject("is not supported. Join the files with llama-gguf-split --merge.");
  if (json["llama.rope.scaling.type"].text("none") != "none")
    json["llama.rope.scaling.type"].reject("is not a supported rope type (only none)");
  const auto tensors = rd::load_gguf(path, rd::Device::cpu()).tensors;
  const auto table = tensors.find("token_embd.weight");
  const auto shape_of = [](const auto& tensor) { return tensor.shape(); };
  const rd::Shape table_shape = table == tensors.end() ? rd::Shape() : std::visit(shape_of, table->second);
  if (table_shape.size() != 2) fail(path, ": the checkpoint lacks the matrix token_embd.weight");

  Config config;
  config.vocabulary_size = table_shape[0];
  config.context_length = json["llama.context_length"].size();
  config.layers = json["llama.block_count"].size();
  config.hidden_size = json["llama.embedding_length"].size();
  config.feed_forward_size = json["llama.feed_forward_length"].size();
  config.heads = json["llama.attention.head_count"].size();
  config.key_value_heads = json["llama.attention.head_count_kv"].size(config.heads);
  if (config.heads % config.key_value_heads != 0)
    json["llama.attention.head_count_kv"].reject("should divide llama.attention.head_count");
  config.head_size = json["llama.attention.key_length"].size(config.hidden_size / config.heads);
  require_size(json["llama.attention.value_length"], config.head_size);
  require_size(json["llama.rope.dimension_count"], config.head_size);
  config.norm_epsilon = json["llama.attention.layer_norm_rms_epsilon"].positive_number();
  config.tied_embeddings = !tensors.contains("output.weight");
  config.query_key_value_bias = tensors.contains("blk.0.attn_q.bias");
  config.attention_output_bias = tensors.contains("blk.0.attn_output.bias");
  config.feed_forward_bias = tensors.contains("blk.0.ffn_up.bias");
  if (const Json window = json["llama.attention.sliding_window"]; window && window.whole_number() > 0)
    config.sliding_window = window.size();

  config.rope.base = json["llama.rope.freq_base"].positive_number(10000);
  // llama.cpp permutes the rows of the query and key weights so that the pairs that rotate are neighbours.
  config.rope.interleaved = true;
  if (const auto found = tensors.find("rope_freqs.weight"); found != tensors.end()) {
    const auto* plain = std::get_if<rd::Tensor>(&found->second);
    config.rope.scaling =
        scaling_behind(plain != nullptr ? plain->to_vector<double>() : std::vector<double>(), config, path);
  }

  if (const Json start = json["tokenizer.ggml.bos_token_id"]) config.start_token = start.whole_number();
  for (const char* key :
       {"tokenizer.ggml.eos_token_id", "tokenizer.ggml.eot_token_id", "tokenizer.ggml.eom_token_id"}) {
    if (json[key]) config.stop_tokens.push_back(json[key].whole_number());
  }
  return config;
}

}  // namespace examples::generate
