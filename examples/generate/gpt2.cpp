#include <cmath>
#include <string>

#include "layers.h"
#include "model.h"

namespace examples::generate {
namespace {

struct LayerNorm {
  LayerNorm(const Config& config, Checkpoint& weights, const std::string& name)
      : weight(weights.take(name + ".weight", {config.hidden_size})),
        bias(weights.take(name + ".bias", {config.hidden_size})),
        epsilon(config.norm_epsilon) {}

  rd::Tensor operator()(const rd::Tensor& x) const { return rd::nn::layer_norm(x, weight, bias, epsilon); }

  rd::Tensor weight;
  rd::Tensor bias;
  double epsilon;
};

struct Layer {
  LayerNorm attention_norm;
  Projection query_key_value;
  double attention_scale;
  Projection attention_output;
  LayerNorm feed_forward_norm;
  Projection up;
  Projection down;
};

Layer load_layer(const Config& config, Checkpoint& weights, const std::string& prefix, std::int64_t index) {
  // GPT-2 stores its matrices as [inputs, outputs]. Decoding is faster with each output's weights in a row.
  const auto linear = [&](const std::string& name, std::int64_t outputs, std::int64_t inputs) {
    const rd::Tensor stored = weights.take(prefix + name + ".weight", {inputs, outputs});
    const rd::Tensor weight = rd::contiguous(rd::matrix_transpose(stored));
    rd::eval(weight);
    return Projection{{weights.quantized(weight)}, weights.take(prefix + name + ".bias", {outputs})};
  };
  const std::int64_t hidden = config.hidden_size;
  const double divisor =
      (config.scale_by_head_size ? std::sqrt(config.head_size) : 1) * (config.scale_by_layer ? index + 1 : 1);
  return {
      .attention_norm = {config, weights, prefix + "ln_1"},
      .query_key_value = linear("attn.c_attn", 3 * hidden, hidden),
      .attention_scale = 1 / divisor,
      .attention_output = linear("attn.c_proj", hidden, hidden),
      .feed_forward_norm = {config, weights, prefix + "ln_2"},
      .up = linear("mlp.c_fc", config.feed_forward_size, hidden),
      .down = linear("mlp.c_proj", hidden, config.feed_forward_size),
  };
}

class Gpt2 final : public Model {
 public:
  Gpt2(const Config& config, Checkpoint& weights, const std::string& prefix)
      : config_(config),
        embeddings_(config, weights, prefix + "wte.weight"),
        positions_(weights.take(prefix + "wpe.weight", {config.context_length, config.hidden_size})),
        final_norm_(config, weights, prefix + "ln_f") {
    for (std::int64_t i = 0; i < config.layers; ++i) {
      layers_.push_back(load_layer(config, weights, prefix + "h." + std::to_string(i) + ".", i));
    }
    weights.require_none_under(prefix + "h." + std::to_string(config.layers) + ".");
  }

  rd::Tensor read(const rd::Tensor& tokens, Cache& cache) const override {
    const rd::Tensor places = cache.front().next_positions(tokens.shape(1));
    rd::Tensor x = embeddings_.vectors(tokens) + rd::nn::embedding(places, positions_);
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      x = x + attend(layers_[i], x, cache[i]);
      x = x + feed_forward(layers_[i], x);
    }
    return x;
  }

  rd::Tensor logits(const rd::Tensor& output) const override {
    return embeddings_.logits(final_norm_(output));
  }

 private:
  rd::Tensor attend(const Layer& layer, const rd::Tensor& x, rd::nn::KeyValueCache& cache) const {
    const std::int64_t count = config_.heads;
    const rd::Tensor heads = split_heads(layer.query_key_value(layer.attention_norm(x)), config_.head_size);
    cache.append(some_heads(heads, count, count), some_heads(heads, 2 * count, count));
    return layer.attention_output(join_heads(rd::nn::attention(
        some_heads(heads, 0, count), cache, {.causal = true, .scale = layer.attention_scale})));
  }

  rd::Tensor feed_forward(const Layer& layer, const rd::Tensor& x) const {
    return layer.down(activate(config_.activation, layer.up(layer.feed_forward_norm(x))));
  }

  Config config_;
  Embeddings embeddings_;
  rd::Tensor positions_;
  LayerNorm final_norm_;
  std::vector<Layer> layers_;
};

}  // namespace

std::unique_ptr<Model> load_gpt2(const Config& config, Checkpoint& weights) {
  return std::make_unique<Gpt2>(config, weights, weights.contains("ln_f.weight") ? "" : "transformer.");
}

}  // namespace examples::generate
