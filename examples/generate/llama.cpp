// Llama, and Mistral and Qwen2, which differ from it only in their configuration.

#include <string>
#include <vector>

#include "layers.h"
#include "model.h"

namespace examples::generate {
namespace {

/// What a checkpoint calls its weights. A layer's follow `layers` and its number.
struct Names {
  std::string embeddings, output, final_norm, layers;
  std::string attention_norm, query, key, value, attention_output;
  std::string feed_forward_norm, gate, up, down;
};

Names names_in(const Checkpoint& weights) {
  if (weights.is_gguf()) {
    return {"token_embd", "output",      "output_norm", "blk.",     "attn_norm", "attn_q",  "attn_k",
            "attn_v",     "attn_output", "ffn_norm",    "ffn_gate", "ffn_up",    "ffn_down"};
  }
  const std::string model = weights.contains("norm.weight") ? "" : "model.";
  return {model + "embed_tokens", "lm_head",
          model + "norm",         model + "layers.",
          "input_layernorm",      "self_attn.q_proj",
          "self_attn.k_proj",     "self_attn.v_proj",
          "self_attn.o_proj",     "post_attention_layernorm",
          "mlp.gate_proj",        "mlp.up_proj",
          "mlp.down_proj"};
}

struct Layer {
  rd::Tensor attention_norm;
  Projection query_key_value;
  Projection attention_output;
  rd::Tensor feed_forward_norm;
  Projection gate;
  Projection up;
  Projection down;
};

Layer load_layer(const Config& config, Checkpoint& weights, const Names& names, const std::string& prefix) {
  struct Part {
    std::string name;
    std::int64_t outputs;
    Share share;
  };
  // One product with the outputs of several is faster than a product for each.
  const auto linear = [&](const std::vector<Part>& parts, std::int64_t inputs, bool has_bias) {
    std::vector<Matrix> matrices;
    std::vector<rd::Tensor> biases;
    for (const auto& [name, outputs, share] : parts) {
      matrices.push_back(weights.take_matrix(prefix + name + ".weight", {outputs, inputs}, share));
      if (!has_bias) continue;
      const bool shares_outputs = share.axis == 0;
      const rd::Tensor bias = weights.take(prefix + name + ".bias", {outputs},
                                           shares_outputs ? std::optional(share) : std::nullopt);
      // Ranks that share the inputs add their results up, and the bias counts once.
      if (shares_outputs || is_first_rank()) biases.push_back(bias);
    }
    Projection all{stacked(matrices), biases.empty() ? rd::Tensor() : rd::concat(biases),
                   weights.linear_options()};
    for (Matrix& matrix : all.parts) matrix = weights.quantized(matrix);
    return all;
  };
  const std::int64_t hidden = config.hidden_size;
  const std::int64_t queries = config.heads * config.head_size;
  const std::int64_t keys = config.key_value_heads * config.head_size;
  const std::int64_t inner = config.feed_forward_size;
  // No group of a quantised matrix is longer, and none may be cut.
  const std::int64_t unit = weights.is_gguf() ? 256 : 32;
  return {
      .attention_norm = weights.take(prefix + names.attention_norm + ".weight", {hidden}),
      .query_key_value = linear({{names.query, queries, share_of(queries)},
                                 {names.key, keys, share_of(keys)},
                                 {names.value, keys, share_of(keys)}},
                                hidden, config.query_key_value_bias),
      .attention_output = linear({{names.attention_output, hidden, share_of(queries, 1)}}, queries,
                                 config.attention_output_bias),
      .feed_forward_norm = weights.take(prefix + names.feed_forward_norm + ".weight", {hidden}),
      .gate = linear({{names.gate, inner, share_of(inner, 0, unit)}}, hidden, config.feed_forward_bias),
      .up = linear({{names.up, inner, share_of(inner, 0, unit)}}, hidden, config.feed_forward_bias),
      .down = linear({{names.down, hidden, share_of(inner, 1, unit)}}, inner, config.feed_forward_bias),
  };
}

class Llama final : public Model {
 public:
  Llama(const Config& config, Checkpoint& weights, const Names& names)
      : config_(config),
        embeddings_(config, weights, names.embeddings + ".weight", names.output + ".weight"),
        final_norm_(weights.take(names.final_norm + ".weight", {config.hidden_size})) {
    for (std::int64_t i = 0; i < config.layers; ++i) {
      layers_.push_back(load_layer(config, weights, names, names.layers + std::to_string(i) + "."));
    }
    // GGUF's metadata does not announce every variation, so there any weight that is left is an error.
    weights.require_none_under(names.layers + (weights.is_gguf() ? "" : std::to_string(config.layers) + "."));
  }

  rd::Tensor read(const rd::Tensor& tokens, Cache& cache) const override {
    rd::Tensor x = embeddings_.vectors(tokens);
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      x = x + summed(attend(layers_[i], x, cache[i]));
      x = x + summed(feed_forward(layers_[i], x));
    }
    return x;
  }

  rd::Tensor logits(const rd::Tensor& output) const override {
    return embeddings_.logits(normalize(output, final_norm_));
  }

 private:
  rd::Tensor normalize(const rd::Tensor& x, const rd::Tensor& weight) const {
    return rd::nn::rms_norm(x, weight, config_.norm_epsilon);
  }

  rd::Tensor attend(const Layer& layer, const rd::Tensor& x, rd::nn::KeyValueCache& cache) const {
    const std::int64_t queries = share_of(config_.heads).size();
    const std::int64_t keys = share_of(config_.key_value_heads).size();
    rd::nn::RopeOptions rope = config_.rope;
    rope.positions = cache.next_positions(x.shape(1));

    const rd::Tensor heads =
        split_heads(layer.query_key_value(normalize(x, layer.attention_norm)), config_.head_size);
    const rd::Tensor rotated = rd::nn::rope(some_heads(heads, 0, queries + keys), rope);
    cache.append(some_heads(rotated, queries, keys), some_heads(heads, queries + keys, keys));
    return layer.attention_output(
        join_heads(rd::nn::attention(some_heads(rotated, 0, queries), cache, {.causal = true})));
  }

  rd::Tensor feed_forward(const Layer& layer, const rd::Tensor& x) const {
    const rd::Tensor normalized = normalize(x, layer.feed_forward_norm);
    return layer.down(activate(config_.activation, layer.gate(normalized)) * layer.up(normalized));
  }

  Config config_;
  Embeddings embeddings_;
  rd::Tensor final_norm_;
  std::vector<Layer> layers_;
};

}  // namespace

std::unique_ptr<Model> load_llama(const Config& config, Checkpoint& weights) {
  return std::make_unique<Llama>(config, weights, names_in(weights));
}

}  // namespace examples::generate
