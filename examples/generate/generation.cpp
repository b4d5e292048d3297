#include "generation.h"

#include <raddle/raddle.h>

#include "blocks.h"
#include "ranks.h"

namespace examples::generate {
namespace {

/// A long prompt is read this many tokens at a time, which bounds the memory of its activations.
constexpr std::int64_t prompt_chunk = 512;

/// The largest of `logits / temperature` plus Gumbel noise is an exact draw from their softmax.
rd::Tensor sample(const rd::Tensor& logits, double temperature) {
  if (temperature == 0) return rd::argmax(logits, -1);
  const rd::Tensor noise =
      -rd::log(-rd::log(rd::random::uniform(logits.shape(), rd::float32, logits.device())));
  const rd::Tensor token = rd::argmax(logits + temperature * noise, -1);
  return is_split() ? rd::distributed::broadcast(token) : token;
}

}  // namespace

LoadedModel load_model(const Options& options, const Config& config, rd::Device device) {
  require_splittable(config);
  Checkpoint weights(options.model, device, options.dtype, options.quantize,
                     {.allow_rounding = options.round_activations});
  return {config.family == Family::gpt2 ? load_gpt2(config, weights) : load_llama(config, weights), device,
          weights.dtype(), weights.bytes_taken()};
}

Cache allocate_cache(const LoadedModel& loaded, const Config& config, std::int64_t length) {
  const rd::Shape shape{1, share_of(config.key_value_heads).size(), length, config.head_size};
  Cache cache;
  cache.reserve(config.layers);
  for (std::int64_t i = 0; i < config.layers; ++i) cache.emplace_back(shape, loaded.dtype, loaded.device);
  return cache;
}

Generation::Generation(const LoadedModel& loaded, const Config& config, const Tokens& prompt,
                       std::int64_t max_tokens, double temperature)
    : model_(*loaded.model),
      temperature_(temperature),
      cache_(allocate_cache(loaded, config, std::ssize(prompt) + max_tokens)),
      cache_bytes_(2 * config.layers * share_of(config.key_value_heads).size() *
                   (std::ssize(prompt) + max_tokens) * config.head_size * rd::size_of(loaded.dtype)),
      unread_(rd::asarray(std::vector<std::int64_t>(prompt.begin(), prompt.end()), {1, std::ssize(prompt)},
                          loaded.device)),
      next_([this](const rd::Tensor& tokens) { return continue_from(tokens); }) {}

std::vector<rd::Tensor> Generation::continue_from(const rd::Tensor& tokens) {
  const rd::Tensor logits = model_.logits(last_position(model_.read(tokens, cache_)));
  return {logits, sample(logits, temperature_)};
}

Generation::Step Generation::step() {
  while (unread_.shape(1) > prompt_chunk) {
    model_.read(rd::slice(unread_, {rd::ellipsis, rd::Slice{0, prompt_chunk}}), cache_);
    unread_ = rd::slice(unread_, {rd::ellipsis, rd::Slice{prompt_chunk}});
  }
  // The prompt is read once, so only single tokens are worth a recording.
  const std::vector<rd::Tensor> step = unread_.shape(1) == 1 ? next_(unread_) : continue_from(unread_);
  unread_ = step[1];
  rd::eval(unread_);
  return {step[0], unread_};
}

}  // namespace examples::generate
