// Llama, and Mistral and Qwen2, which differ from it only in their configuration.

#include <string>

#include "layers.h"
#include "model.h"

namespace examples::generate {
namespace {

struct Layer {
  rd::Tensor attention_norm;
  Linear query_key_value;
  Linear attention_output;
  rd::Tensor feed_forward_norm;
  Linear gate;
  Linear up;
  Linear down;
};

/// One layer with the outputs of all three, since one product is faster than three.
Linear stacked(const Linear& a, const Linear& b, const Linear& c) {
  Linear all{rd::concat({a.weight, b.weight, c.weight}), {}};
  if (a.bias.defined()) all.bias = rd::concat({a.bias, b.bias, c.bias});
  rd::Stream::current(all.weight.device()).flush();
  return all;
}

Layer load_layer(const Config& config, Weights& weights, const std::string& prefix) {
  const auto linear = [&](const std::string& name, std::int64_t outputs, std::int64_t inputs, bool bias) {
    return Linear{weights.take(prefix + name + ".weight", {outputs, inputs}),
                  bias ? weights.take(prefix + name + ".bias", {outputs}) : rd::Tensor()};
  };
  const std::int64_t hidden = config.hidden_size;
  const std::int64_t queries = config.heads * config.head_size;
  const std::int64_t keys = config.key_value_heads * config.head_size;
  const std::int64_t inner = config.feed_forward_size;
  const Linear query = linear("self_attn.q_proj", queries, hidden, config.query_key_value_bias);
  const Linear key = linear("self_attn.k_proj", keys, hidden, config.query_key_value_bias);
  const Linear value = linear("self_attn.v_proj", keys, hidden, config.query_key_value_bias);
  return {
      .attention_norm = weights.take(prefix + "input_layernorm.weight", {hidden}),
      .query_key_value = stacked(query, key, value),
      .attention_output = linear("self_attn.o_proj", hidden, queries, config.attention_output_bias),
      .feed_forward_norm = weights.take(prefix + "post_attention_layernorm.weight", {hidden}),
      .gate = linear("mlp.gate_proj", inner, hidden, config.feed_forward_bias),
      .up = linear("mlp.up_proj", inner, hidden, config.feed_forward_bias),
      .down = linear("mlp.down_proj", hidden, inner, config.feed_forward_bias),
  };
}

class Llama final : public Model {
 public:
  Llama(const Config& config, Weights& weights, const std::string& prefix)
      : config_(config),
        embeddings_(config, weights, prefix + "embed_tokens.weight"),
        final_norm_(weights.take(prefix + "norm.weight", {config.hidden_size})) {
    for (std::int64_t i = 0; i < config.layers; ++i) {
      layers_.push_back(load_layer(config, weights, prefix + "layers." + std::to_string(i) + "."));
    }
    weights.require_none_under(prefix + "layers." + std::to_string(config.layers) + ".");
  }

  rd::Tensor next_logits(const rd::Tensor& tokens, Cache& cache) const override {
    rd::Tensor x = rd::nn::embedding(tokens, embeddings_.input);
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      x = x + attend(layers_[i], x, cache[i]);
      x = x + feed_forward(layers_[i], x);
    }
    return rd::nn::linear(normalize(last_position(x), final_norm_), embeddings_.output);
  }

 private:
  rd::Tensor normalize(const rd::Tensor& x, const rd::Tensor& weight) const {
    return rd::nn::rms_norm(x, weight, config_.norm_epsilon);
  }

  rd::Tensor attend(const Layer& layer, const rd::Tensor& x, rd::nn::KeyValueCache& cache) const {
    const std::int64_t queries = config_.heads;
    const std::int64_t keys = config_.key_value_heads;
    rd::nn::RopeOptions rope = config_.rope;
    rope.offset = cache.length();

    const rd::Tensor heads =
        split_heads(layer.query_key_value(normalize(x, layer.attention_norm)), config_.head_size);
    const rd::Tensor rotated = rd::nn::rope(some_heads(heads, 0, queries + keys), rope);
    cache.append(some_heads(rotated, queries, keys), some_heads(heads, queries + keys, keys));
    return layer.attention_output(join_heads(
        rd::nn::attention(some_heads(rotated, 0, queries), cache.keys(), cache.values(), {.causal = true})));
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

std::unique_ptr<Model> load_llama(const Config& config, Weights& weights) {
  return std::make_unique<Llama>(config, weights, weights.contains("norm.weight") ? "" : "model.");
}

}  // namespace examples::generate
