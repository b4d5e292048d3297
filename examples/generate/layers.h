#pragma once

#include <raddle/raddle.h>

#include <string>

#include "config.h"
#include "weights.h"

// What the two families of models have in common.

namespace generate {

struct Linear {
  rd::Tensor weight;  ///< `[outputs, inputs]`.
  rd::Tensor bias;    ///< May be undefined.

  rd::Tensor operator()(const rd::Tensor& x) const { return rd::nn::linear(x, weight, bias); }
};

/// The tables from tokens to vectors and back, each `[vocabulary, hidden]`.
struct Embeddings {
  /// Tied tables are stored once, under either name.
  Embeddings(const Config& config, Weights& weights, const std::string& input_name) {
    const std::string output_name = "lm_head.weight";
    const rd::Shape shape{config.vocabulary_size, config.hidden_size};
    const bool only_output = !weights.contains(input_name) && weights.contains(output_name);
    input = weights.take(config.tied_embeddings && only_output ? output_name : input_name, shape);
    output = config.tied_embeddings ? input : weights.take(output_name, shape);
  }

  rd::Tensor input;
  rd::Tensor output;
};

inline rd::Tensor activate(Activation activation, const rd::Tensor& x) {
  switch (activation) {
    case Activation::gelu: return rd::nn::gelu(x);
    case Activation::gelu_tanh: return rd::nn::gelu(x, {.approximate = rd::nn::GeluApproximation::tanh});
    case Activation::relu: return rd::nn::relu(x);
    case Activation::silu: break;
  }
  return rd::nn::silu(x);
}

/// `[batch, length, heads * size]` as `[batch, heads, length, size]`.
inline rd::Tensor split_heads(const rd::Tensor& x, std::int64_t head_size) {
  return rd::swapaxes(rd::reshape(x, {x.shape(0), x.shape(1), -1, head_size}), 1, 2);
}

inline rd::Tensor join_heads(const rd::Tensor& x) {
  return rd::reshape(rd::swapaxes(x, 1, 2), {x.shape(0), x.shape(2), -1});
}

inline rd::Tensor some_heads(const rd::Tensor& x, std::int64_t first, std::int64_t count) {
  return rd::slice(x, {rd::Slice{}, rd::Slice{first, first + count}});
}

inline rd::Tensor last_position(const rd::Tensor& x) { return rd::slice(x, {rd::Slice{}, rd::Slice{-1}}); }

}  // namespace generate
