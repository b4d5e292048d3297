#pragma once

#include <raddle/attention.h>

#include <memory>
#include <vector>

#include "checkpoint.h"
#include "config.h"

namespace examples::generate {

/// The keys and values of the text so far, one entry for each layer.
using Cache = std::vector<rd::nn::KeyValueCache>;

class Model {
 public:
  virtual ~Model() = default;

  /// Reads `tokens`, `[1, length]`, after what `cache` holds, and adds them to it. Returns the last layer's
  /// output, `[1, length, hidden]`.
  virtual rd::Tensor read(const rd::Tensor& tokens, Cache& cache) const = 0;
  /// For each position of that output, the logits of the token that follows.
  virtual rd::Tensor logits(const rd::Tensor& output) const = 0;
};

std::unique_ptr<Model> load_gpt2(const Config& config, Checkpoint& weights);
std::unique_ptr<Model> load_llama(const Config& config, Checkpoint& weights);

}  // namespace examples::generate
