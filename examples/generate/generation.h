#pragma once

#include <raddle/capture.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "config.h"
#include "model.h"
#include "options.h"

namespace examples::generate {

/// A model on its device.
struct LoadedModel {
  std::unique_ptr<Model> model;
  rd::Device device;
  rd::DType dtype;
  std::int64_t weight_bytes;
};

LoadedModel load_model(const Options& options, const Config& config, rd::Device device);

/// Room for `length` tokens.
Cache allocate_cache(const LoadedModel& loaded, const Config& config, std::int64_t length);

/// One text as it grows.
class Generation {
 public:
  struct Step {
    rd::Tensor logits;
    rd::Tensor token;  ///< `[1, 1]`.
  };

  /// Allocates a cache for `prompt` and `max_tokens` more. A `temperature` of 0 is greedy.
  Generation(const LoadedModel& loaded, const Config& config, const Tokens& prompt, std::int64_t max_tokens,
             double temperature);
  Generation(const Generation&) = delete;
  Generation& operator=(const Generation&) = delete;
  ~Generation() = default;

  /// Submits the work for one more token. The token stays on the device, where the next step reads it.
  Step step();

  std::int64_t cache_bytes() const { return cache_bytes_; }

 private:
  /// The logits after `tokens`, and the token that is drawn from them.
  std::vector<rd::Tensor> continue_from(const rd::Tensor& tokens);

  const Model& model_;
  double temperature_;
  Cache cache_;
  std::int64_t cache_bytes_;
  rd::Tensor unread_;  ///< The tokens that are not yet in the cache.
  rd::Captured<std::function<std::vector<rd::Tensor>(const rd::Tensor&)>> next_;
};

}  // namespace examples::generate
