#pragma once

#include <raddle/raddle.h>

#include <string>
#include <variant>
#include <vector>

#include "blocks.h"
#include "checkpoint.h"
#include "config.h"
#include "ranks.h"

// What the two families of models have in common.

namespace examples::generate {

/// A linear layer whose weight may be quantised.
struct Projection {
  /// The weight's rows, in more than one part only if their formats differ.
  std::vector<Matrix> parts;
  rd::Tensor bias = {};  ///< May be undefined.
  rd::quant::LinearOptions options = {};

  rd::Tensor operator()(const rd::Tensor& x) const {
    std::vector<rd::Tensor> outputs;
    outputs.reserve(parts.size());
    for (const Matrix& part : parts) {
      const auto* plain = std::get_if<rd::Tensor>(&part);
      outputs.push_back(plain != nullptr ? rd::nn::linear(x, *plain)
                                         : rd::nn::linear(x, std::get<QuantizedTensor>(part), {}, options));
    }
    const rd::Tensor all = outputs.size() == 1 ? outputs[0] : rd::concat(outputs, -1);
    return bias.defined() ? all + bias : all;
  }
};

/// The tables from tokens to vectors and back, each `[vocabulary, hidden]`. Ranks share the way back.
class Embeddings {
 public:
  /// Tied tables are stored once, under either name.
  Embeddings(const Config& config, Checkpoint& weights, const std::string& input_name,
             const std::string& output_name = "lm_head.weight")
      : dtype_(weights.dtype()), vocabulary_size_(config.vocabulary_size) {
    using Role = Checkpoint::Role;
    const rd::Shape shape = {config.vocabulary_size, config.hidden_size};
    const Share share = share_of(config.vocabulary_size);
    const bool only_output = !weights.contains(input_name) && weights.contains(output_name);
    const Matrix table =
        weights.take_matrix(config.tied_embeddings && only_output ? output_name : input_name, shape);
    input_ = weights.quantized(table, Role::embedding);
    if (!config.tied_embeddings) {
      output_.parts = {weights.quantized(weights.take_matrix(output_name, shape, share), Role::embedding)};
    } else {
      output_.parts = {is_split() ? weights.quantized(part_of(table, share), Role::view) : input_};
    }
    output_.options = weights.linear_options();
  }

  rd::Tensor vectors(const rd::Tensor& tokens) const {
    const auto* plain = std::get_if<rd::Tensor>(&input_);
    return plain != nullptr ? rd::nn::embedding(tokens, *plain)
                            : rd::nn::embedding(tokens, std::get<QuantizedTensor>(input_), dtype_);
  }
  rd::Tensor logits(const rd::Tensor& vectors) const { return joined(output_(vectors), vocabulary_size_); }

 private:
  rd::DType dtype_;
  std::int64_t vocabulary_size_;
  Matrix input_;
  Projection output_;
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
