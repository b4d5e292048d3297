#include "generation.h"

#include <raddle/raddle.h>

namespace examples::generate {
namespace {

/// A long prompt is read this many tokens at a time, which bounds the memory of its activations.
constexpr std::int64_t prompt_chunk = 512;

/// The largest of `logits / temperature` plus Gumbel noise is an exact draw from their softmax.
rd::Tensor sample(const rd::Tensor& logits, double temperature) {
  if (temperature == 0) return rd::argmax(logits, -1);
  const rd::Tensor noise =
      -rd::log(-rd::log(rd::random::uniform(logits.shape(), rd::float32, logits.device())));
  return rd::argmax(logits + temperature * noise, -1);
}

}  // namespace

LoadedModel load_model(const std::string& folder, const Config& config, rd::Device device,
                       std::optional<rd::DType> dtype) {
  Weights weights(folder, device, dtype);
  return {config.family == Family::gpt2 ? load_gpt2(config, weights) : load_llama(config, weights), device,
          weights.dtype(), weights.bytes_taken()};
}

Generation::Generation(const LoadedModel& loaded, const Config& config, const Tokens& prompt,
                       std::int64_t max_tokens, double temperature)
    : model_(*loaded.model),
      temperature_(temperature),
      unread_(rd::asarray(std::vector<std::int64_t>(prompt.begin(), prompt.end()), {1, std::ssize(prompt)},
                          loaded.device)) {
  const rd::Shape shape{1, config.key_value_heads, std::ssize(prompt) + max_tokens, config.head_size};
  for (std::int64_t i = 0; i < config.layers; ++i) {
    cache_.emplace_back(shape, loaded.dtype, loaded.device);
    cache_bytes_ += 2 * shape[1] * shape[2] * shape[3] * rd::size_of(loaded.dtype);
  }
}

Generation::Step Generation::step() {
  while (unread_.shape(1) > prompt_chunk) {
    // Only the cache keeps anything of this, so the logits are never computed.
    model_.next_logits(rd::slice(unread_, {rd::ellipsis, rd::Slice{0, prompt_chunk}}), cache_);
    unread_ = rd::slice(unread_, {rd::ellipsis, rd::Slice{prompt_chunk}});
  }
  const rd::Tensor logits = model_.next_logits(unread_, cache_);
  unread_ = sample(logits, temperature_);
  rd::eval(unread_);
  return {logits, unread_};
}

}  // namespace examples::generate
