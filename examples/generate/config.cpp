#include "config.h"

#include <filesystem>
#include <string_view>

#include "json.h"

// The fallbacks are those of transformers, which leaves default values out of some files.

namespace examples::generate {
namespace {

Activation read_activation(const Json& field, std::string_view fallback) {
  const std::string_view name = field.text(fallback);
  if (name == "gelu") return Activation::gelu;
  if (name == "gelu_new" || name == "gelu_fast" || name == "gelu_pytorch_tanh") return Activation::gelu_tanh;
  if (name == "relu") return Activation::relu;
  if (name == "silu" || name == "swish") return Activation::silu;
  field.reject("is not supported (only silu, relu and the forms of gelu)");
}

Config read_gpt2(const Json& json) {
  Config config;
  config.family = Family::gpt2;
  config.vocabulary_size = json["vocab_size"].size(50257);
  config.context_length = json["n_positions"].size(1024);
  config.layers = json["n_layer"].size(12);
  config.hidden_size = json["n_embd"].size(768);
  config.feed_forward_size = json["n_inner"].size(4 * config.hidden_size);
  config.heads = config.key_value_heads = json["n_head"].size(12);
  if (config.hidden_size % config.heads != 0) json["n_head"].reject("should divide n_embd");
  config.head_size = config.hidden_size / config.heads;
  config.activation = read_activation(json["activation_function"], "gelu_new");
  config.norm_epsilon = json["layer_norm_epsilon"].positive_number(1e-5);
  config.tied_embeddings = json["tie_word_embeddings"].flag(true);
  config.scale_by_head_size = json["scale_attn_weights"].flag(true);
  config.scale_by_layer = json["scale_attn_by_inverse_layer_idx"].flag();
  return config;
}

/// transformers 4 writes `rope_theta` and `rope_scaling`; 5 writes both into `rope_parameters`.
rd::nn::RopeOptions read_rope(const Json& json, std::int64_t context_length) {
  const Json parameters = json["rope_scaling"] ? json["rope_scaling"] : json["rope_parameters"];
  const auto field = [&](std::string_view key) { return parameters[key] ? parameters[key] : json[key]; };
  if (field("partial_rotary_factor").positive_number(1) != 1) {
    field("partial_rotary_factor").reject("is not supported (only 1)");
  }
  rd::nn::RopeOptions rope{.base = field("rope_theta").positive_number(10000)};
  const Json type = parameters["rope_type"] ? parameters["rope_type"] : parameters["type"];
  if (type.text("default") == "default") return rope;
  if (type.text() != "llama3") type.reject("is not a supported rope type (only default and llama3)");
  rope.scaling = {
      .factor = parameters["factor"].positive_number(),
      .low_freq_factor = parameters["low_freq_factor"].positive_number(),
      .high_freq_factor = parameters["high_freq_factor"].positive_number(),
      .original_max_position_embeddings = field("original_max_position_embeddings").size(context_length),
  };
  return rope;
}

bool qwen2_slides(const Json& json, std::int64_t layers) {
  if (!json["use_sliding_window"].flag()) return false;
  const Json full_layers = json["max_window_layers"];
  if (!json["layer_types"]) return (full_layers ? full_layers.whole_number() : 28) < layers;
  for (const Json& type : json["layer_types"].children()) {
    if (type.text() != "full_attention") return true;
  }
  return false;
}

Config read_llama(const Json& json, std::string_view type) {
  const bool llama = type == "llama";
  const bool qwen2 = type == "qwen2";
  Config config;
  config.vocabulary_size = json["vocab_size"].size();
  config.context_length = json["max_position_embeddings"].size(llama ? 2048 : qwen2 ? 32768 : 131072);
  config.layers = json["num_hidden_layers"].size();
  config.hidden_size = json["hidden_size"].size();
  config.feed_forward_size = json["intermediate_size"].size();
  config.heads = json["num_attention_heads"].size();
  config.key_value_heads = json["num_key_value_heads"].size(config.heads);
  if (config.heads % config.key_value_heads != 0) {
    json["num_key_value_heads"].reject("should divide num_attention_heads");
  }
  config.head_size = json["head_dim"].size(config.hidden_size / config.heads);
  config.activation = read_activation(json["hidden_act"], "silu");
  config.norm_epsilon = json["rms_norm_eps"].positive_number(1e-6);
  config.tied_embeddings = json["tie_word_embeddings"].flag();
  config.rope = read_rope(json, config.context_length);
  config.attention_output_bias = llama && json["attention_bias"].flag();
  config.query_key_value_bias = qwen2 || config.attention_output_bias;
  config.feed_forward_bias = llama && json["mlp_bias"].flag();
  if (!llama && json["sliding_window"] && (!qwen2 || qwen2_slides(json, config.layers))) {
    config.sliding_window = json["sliding_window"].size();
  }
  return config;
}

/// A field with one token or a list of them. Some files write -1 for none.
Tokens read_tokens(const Json& field) {
  Tokens tokens;
  if (!field) return tokens;
  for (const Json& entry : field.is_list() ? field.children() : std::vector{field}) {
    if (const Token token = entry.whole_number(-1); token >= 0) tokens.push_back(token);
  }
  return tokens;
}

void add_special_tokens(Config& config, const Json& json) {
  for (const Token token : read_tokens(json["bos_token_id"])) config.start_token = token;
  for (const Token token : read_tokens(json["eos_token_id"])) config.stop_tokens.push_back(token);
}

}  // namespace

Config read_config(const std::string& folder) {
  const Json json = Json::read(folder + "/config.json");
  const std::string_view type = json["model_type"].text();
  if (type != "gpt2" && type != "llama" && type != "mistral" && type != "qwen2") {
    json["model_type"].reject("is not a supported architecture (only gpt2, llama, mistral and qwen2)");
  }
  if (json["quantization_config"]) {
    json["quantization_config"].reject("is not supported. Use a checkpoint that is not quantised.");
  }
  Config config = type == "gpt2" ? read_gpt2(json) : read_llama(json, type);
  add_special_tokens(config, json);
  if (const std::string path = folder + "/generation_config.json"; std::filesystem::exists(path)) {
    add_special_tokens(config, Json::read(path));
  }
  return config;
}

}  // namespace examples::generate
