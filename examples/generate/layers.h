#pragma once

#include <raddle/raddle.h>

#include <string>

#include "blocks.h"
#include "config.h"
#include "weights.h"

// What the two families of models have in common.

namespace examples::generate {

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

}  // namespace examples::generate
