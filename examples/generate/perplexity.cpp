#include "perplexity.h"

#include <raddle/raddle.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace examples::generate {
namespace {

constexpr std::int64_t longest_window = 2048;
/// Bounds the memory of the logits.
constexpr std::int64_t chunk = 256;

double log_likelihood(const LoadedModel& loaded, const Config& config, const Tokens& window) {
  const std::int64_t inputs = std::ssize(window) - 1;
  const rd::Tensor tokens = rd::asarray(window, {1, inputs + 1}, loaded.device);
  Cache cache = allocate_cache(loaded, config, inputs);
  double total = 0;
  for (std::int64_t first = 0; first < inputs; first += chunk) {
    const std::int64_t stop = std::min(first + chunk, inputs);
    const rd::Tensor output =
        loaded.model->read(rd::slice(tokens, {rd::ellipsis, rd::Slice{first, stop}}), cache);
    const rd::Tensor logs = rd::nn::log_softmax(rd::astype(loaded.model->logits(output), rd::float32));
    const rd::Tensor next = rd::slice(tokens, {rd::ellipsis, rd::Slice{first + 1, stop + 1}, rd::newaxis});
    total += rd::sum(rd::take_along_axis(logs, next)).item<double>();
  }
  return total;
}

}  // namespace

Perplexity perplexity_of(const LoadedModel& loaded, const Config& config, const Tokens& tokens) {
  const std::int64_t length =
      std::min({longest_window, config.context_length, config.sliding_window.value_or(longest_window)});
  double total = 0;
  std::int64_t scored = 0;
  for (std::int64_t first = 0; first + 1 < std::ssize(tokens); first += length) {
    Tokens window(tokens.begin() + first, tokens.begin() + std::min(first + length, std::ssize(tokens)));
    // A model that starts each text with this token predicts badly without it.
    if (tokens[0] == config.start_token) window[0] = tokens[0];
    total += log_likelihood(loaded, config, window);
    scored += std::ssize(window) - 1;
  }
  return {std::exp(-total / static_cast<double>(scored)), scored};
}

}  // namespace examples::generate
