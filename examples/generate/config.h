#pragma once

#include <raddle/nn.h>

#include <cstdint>
#include <optional>
#include <string>

#include "common.h"

namespace examples::generate {

enum class Family : std::uint8_t { gpt2, llama };
enum class Activation : std::uint8_t { gelu, gelu_tanh, relu, silu };

/// What `config.json` and `generation_config.json` say, in one spelling.
struct Config {
  Family family = Family::llama;
  std::int64_t vocabulary_size = 0;
  std::int64_t context_length = 0;
  std::int64_t layers = 0;
  std::int64_t hidden_size = 0;
  std::int64_t feed_forward_size = 0;
  std::int64_t heads = 0;
  std::int64_t key_value_heads = 0;
  std::int64_t head_size = 0;
  Activation activation = Activation::silu;
  double norm_epsilon = 0;
  bool tied_embeddings = false;

  // GPT-2.
  bool scale_by_head_size = true;
  bool scale_by_layer = false;

  // The Llama family.
  rd::nn::RopeOptions rope;
  bool query_key_value_bias = false;
  bool attention_output_bias = false;
  bool feed_forward_bias = false;
  /// How far back some layer looks. A shorter text is not affected.
  std::optional<std::int64_t> sliding_window;

  std::optional<Token> start_token;
  Tokens stop_tokens;
};

/// Fails on an architecture, or a variation of one, that would otherwise give wrong text.
Config read_config(const std::string& folder);

}  // namespace examples::generate
