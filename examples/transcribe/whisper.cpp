#include "whisper.h"

namespace examples::transcribe {
namespace {

/// `shape` starts with the outputs.
Linear take_with_bias(Weights& weights, const std::string& name, const rd::Shape& shape) {
  return {weights.take(name + ".weight", shape), weights.take(name + ".bias", {shape[0]})};
}

}  // namespace

Whisper::Whisper(const Config& config, Weights& weights)
    : first_convolution_(
          take_with_bias(weights, "model.encoder.conv1", {config.hidden_size, config.mels, 3})),
      second_convolution_(
          take_with_bias(weights, "model.encoder.conv2", {config.hidden_size, config.hidden_size, 3})),
      embeddings_(
          weights.take("model.decoder.embed_tokens.weight", {config.vocabulary_size, config.hidden_size})),
      encoder_(load_stack(config, weights, false)),
      decoder_(load_stack(config, weights, true)) {}

Whisper::Stack Whisper::load_stack(const Config& config, Weights& weights, bool is_decoder) {
  const StackConfig& sizes = is_decoder ? config.decoder : config.encoder;
  const std::string prefix = is_decoder ? "model.decoder." : "model.encoder.";
  const std::int64_t hidden = config.hidden_size;
  const auto norm = [&](const std::string& name) {
    const Linear parts = take_with_bias(weights, name, {hidden});
    return Norm{parts.weight, parts.bias};
  };
  const auto attention = [&](const std::string& name) {
    return Attention{.norm = norm(name + "_layer_norm"),
                     .query = take_with_bias(weights, name + ".q_proj", {hidden, hidden}),
                     .key = {weights.take(name + ".k_proj.weight", {hidden, hidden}), {}},
                     .value = take_with_bias(weights, name + ".v_proj", {hidden, hidden}),
                     .output = take_with_bias(weights, name + ".out_proj", {hidden, hidden}),
                     .head_size = hidden / sizes.heads};
  };
  const auto layer_name = [&](std::int64_t index) {
    return prefix + "layers." + std::to_string(index) + ".";
  };

  Stack stack{weights.take(prefix + "embed_positions.weight", {sizes.positions, hidden}),
              {},
              norm(prefix + "layer_norm")};
  for (std::int64_t i = 0; i < sizes.layers; ++i) {
    const std::string name = layer_name(i);
    stack.layers.push_back(
        {.self = attention(name + "self_attn"),
         .cross = is_decoder ? attention(name + "encoder_attn") : Attention(),
         .feed_forward_norm = norm(name + "final_layer_norm"),
         .up = take_with_bias(weights, name + "fc1", {sizes.feed_forward_size, hidden}),
         .down = take_with_bias(weights, name + "fc2", {hidden, sizes.feed_forward_size})});
  }
  weights.require_none_under(layer_name(sizes.layers));
  return stack;
}

rd::Tensor Whisper::Attention::operator()(const rd::Tensor& x, const rd::Tensor& keys,
                                          const rd::Tensor& values, bool causal) const {
  return output(join_heads(rd::nn::attention(heads(query, x), keys, values, {.causal = causal})));
}

Whisper::Memory Whisper::listen(const rd::Tensor& features) const {
  const auto convolve = [](const rd::Tensor& x, const Linear& layer, std::int64_t stride) {
    return rd::nn::gelu(rd::nn::conv1d(x, layer.weight, layer.bias, {.stride = {stride}, .padding = {1}}));
  };
  rd::Tensor x = rd::expand_dims(rd::astype(features, embeddings_.dtype()));
  x = convolve(convolve(x, first_convolution_, 1), second_convolution_, frames_per_position);
  x = rd::matrix_transpose(x) + encoder_.positions;
  for (const Layer& layer : encoder_.layers) {
    const Attention& self = layer.self;
    const rd::Tensor normed = self.norm(x);
    x = x + self(normed, self.heads(self.key, normed), self.heads(self.value, normed), false);
    x = x + layer.feed_forward(x);
  }
  x = encoder_.final_norm(x);

  Memory memory;
  memory.reserve(decoder_.layers.size());
  for (const Layer& layer : decoder_.layers) {
    const Attention& cross = layer.cross;
    const rd::Shape shape{1, x.shape(-1) / cross.head_size, decoder_.positions.shape(0), cross.head_size};
    // Each step reads a head's keys from first to last, so they are stored together.
    memory.push_back({rd::contiguous(cross.heads(cross.key, x)), rd::contiguous(cross.heads(cross.value, x)),
                      rd::nn::KeyValueCache(shape, x.dtype(), x.device())});
  }
  return memory;
}

std::vector<float> Whisper::next_logits(const Tokens& tokens, Memory& memory) const {
  const std::int64_t start = memory.front().text.length();
  const std::int64_t count = std::ssize(tokens);
  rd::Tensor x = rd::nn::embedding(rd::asarray(tokens, {1, count}, embeddings_.device()), embeddings_) +
                 rd::slice(decoder_.positions, {rd::Slice{start, start + count}});
  for (std::size_t i = 0; i < memory.size(); ++i) {
    const Layer& layer = decoder_.layers[i];
    const Attention& self = layer.self;
    const rd::Tensor normed = self.norm(x);
    memory[i].text.append(self.heads(self.key, normed), self.heads(self.value, normed));
    x = x + self(normed, memory[i].text.keys(), memory[i].text.values(), true);
    x = x + layer.cross(layer.cross.norm(x), memory[i].audio_keys, memory[i].audio_values, false);
    x = x + layer.feed_forward(x);
  }
  return rd::nn::linear(decoder_.final_norm(last_position(x)), embeddings_).to_vector<float>();
}

}  // namespace examples::transcribe
