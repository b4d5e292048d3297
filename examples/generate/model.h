#pragma once

#include <raddle/attention.h>

#include <memory>
#include <vector>

#include "config.h"
#include "weights.h"

namespace examples::generate {

/// The keys and values of the text so far, one entry for each layer.
using Cache = std::vector<rd::nn::KeyValueCache>;

class Model {
 public:
  virtual ~Model() = default;

  /// Reads `tokens`, `[1, length]`, after what `cache` holds, and adds them to it. Returns the logits of the
  /// token that follows, `[1, 1, vocabulary]`.
  virtual rd::Tensor next_logits(const rd::Tensor& tokens, Cache& cache) const = 0;
};

std::unique_ptr<Model> load_gpt2(const Config& config, Weights& weights);
std::unique_ptr<Model> load_llama(const Config& config, Weights& weights);

}  // namespace examples::generate
