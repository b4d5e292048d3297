#pragma once

#include <raddle/raddle.h>

#include <string>
#include <vector>

#include "blocks.h"
#include "config.h"
#include "weights.h"

namespace examples::transcribe {

class Whisper {
 public:
  /// What one layer of the decoder attends to.
  struct LayerMemory {
    rd::Tensor audio_keys;
    rd::Tensor audio_values;
    rd::nn::KeyValueCache text;
  };
  using Memory = std::vector<LayerMemory>;

  Whisper(const Config& config, Weights& weights);

  /// Encodes one window, `[mels, frames]`, and leaves the decoder with no text yet.
  Memory listen(const rd::Tensor& features) const;
  /// Reads `tokens` after the text in `memory`, and adds them to it. Returns the logits of the next token.
  std::vector<float> next_logits(const Tokens& tokens, Memory& memory) const;

 private:
  struct Norm {
    rd::Tensor weight;
    rd::Tensor bias;

    rd::Tensor operator()(const rd::Tensor& x) const { return rd::nn::layer_norm(x, weight, bias); }
  };
  struct Attention {
    Norm norm;
    Linear query;
    Linear key;
    Linear value;
    Linear output;
    std::int64_t head_size = 0;

    rd::Tensor heads(const Linear& projection, const rd::Tensor& x) const {
      return split_heads(projection(x), head_size);
    }
    rd::Tensor operator()(const rd::Tensor& x, const rd::Tensor& keys, const rd::Tensor& values,
                          bool causal) const;
  };
  struct Layer {
    Attention self;
    Attention cross;  ///< Only in the decoder.
    Norm feed_forward_norm;
    Linear up;
    Linear down;

    rd::Tensor feed_forward(const rd::Tensor& x) const {
      return down(rd::nn::gelu(up(feed_forward_norm(x))));
    }
  };
  struct Stack {
    rd::Tensor positions;
    std::vector<Layer> layers;
    Norm final_norm;
  };

  static Stack load_stack(const Config& config, Weights& weights, bool is_decoder);

  Linear first_convolution_;
  Linear second_convolution_;
  rd::Tensor embeddings_;
  Stack encoder_;
  Stack decoder_;
};

}  // namespace examples::transcribe
