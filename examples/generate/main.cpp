// Completes a prompt with a language model from a Hugging Face folder or a GGUF file. See docs/generate.md.

#include <raddle/raddle.h>

#include <algorithm>
#include <iostream>
#include <utility>

#include "float_file.h"
#include "generation.h"
#include "gguf.h"
#include "options.h"
#include "perplexity.h"
#include "program.h"
#include "ranks.h"
#include "report.h"
#include "tokenizer/tokenizer.h"
#include "tokenizer/unicode.h"

namespace examples::generate {
namespace {

void show(std::string_view text) {
  if (is_first_rank()) print(text);
}

/// Streams the prompt and its continuation to standard output, as text or as ids.
class Printer {
 public:
  Printer(const Options& options, const std::optional<Tokenizer>& tokenizer, const Tokens& prompt) {
    if (tokenizer && !options.print_ids) text_.emplace(*tokenizer);
    std::string shown;
    for (const Token token : prompt) shown += render(token);
    if (!text_) shown += '\n';
    show(text_ && options.prompt ? *options.prompt : shown);
    separator_ = "";
  }

  void add(Token token) { show(render(token)); }
  void finish() { show((text_ ? text_->finish() : "") + '\n'); }

 private:
  std::string render(Token token) {
    return text_ ? text_->add(token) : std::exchange(separator_, ",") + std::to_string(token);
  }

  std::optional<TextStream> text_;
  const char* separator_ = "";
};

/// Checks the prompt against the model, and returns how many tokens may follow it.
std::int64_t room_after(const Tokens& prompt, const Config& config, std::int64_t max_tokens) {
  const std::int64_t length = std::ssize(prompt);
  if (length == 0) fail("the prompt is empty, and this model has no start token");
  if (length >= config.context_length) {
    fail("the prompt is too long: it has ", length, " tokens, and this model holds ", config.context_length,
         " with its continuation");
  }
  for (const Token token : prompt) {
    if (token < 0 || token >= config.vocabulary_size) {
      fail("the prompt has token ", token, ", outside this model's vocabulary of ", config.vocabulary_size);
    }
  }
  const std::int64_t room = std::min(max_tokens, config.context_length - length);
  if (config.sliding_window && length + room > *config.sliding_window) {
    fail("sliding-window attention is not supported, so the prompt (", length, " tokens) and --max-tokens (",
         max_tokens, ") must fit in this model's window of ", *config.sliding_window);
  }
  return room;
}

void complete(const Options& options, const std::optional<Tokenizer>& tokenizer, const Config& config,
              Tokens prompt) {
  if (prompt.empty() && config.start_token) prompt.push_back(*config.start_token);
  const std::int64_t room = room_after(prompt, config, options.max_tokens);
  const rd::Device device = take_device(options.device);
  if (options.seed) rd::random::seed(*options.seed);
  std::optional<FloatFile> logits_file;
  if (options.logits_path && is_first_rank()) logits_file.emplace(*options.logits_path, "logits");

  Report report;
  const LoadedModel loaded = load_model(options, config, device);
  rd::synchronize();
  rd::trim();
  if (options.warm_up) Generation(loaded, config, prompt, room, 0).step().token.item<std::int64_t>();
  report.model_loaded();

  Generation generation(loaded, config, prompt, room, options.temperature);
  Printer printer(options, tokenizer, prompt);
  bool stopped = false;
  std::optional<Generation::Step> next;
  for (std::int64_t count = 0; count < room && !stopped; ++count) {
    const Generation::Step step = next ? *std::exchange(next, std::nullopt) : generation.step();
    // A GPU goes on with the next token while this one is read and printed.
    if (device != rd::Device::cpu() && count > 0 && count + 1 < room) next = generation.step();
    const auto token = static_cast<Token>(step.token.item<std::int64_t>());
    report.token_arrived();
    if (logits_file) logits_file->add(step.logits);
    stopped =
        !options.ignore_stop && std::count(config.stop_tokens.begin(), config.stop_tokens.end(), token) > 0;
    if (!stopped || options.print_ids) printer.add(token);
  }
  printer.finish();

  if (!is_first_rank()) return;
  if (!stopped && room < options.max_tokens) {
    std::cerr << "generate: stopped at the end of the model's context, " << config.context_length
              << " tokens\n";
  }
  report.print_summary(std::cerr, loaded, std::ssize(prompt));
  if (options.stats) report.print_stats(std::cerr, loaded, std::ssize(prompt), generation.cache_bytes());
}

Config config_of(const std::string& model) {
  return rd::is_gguf(model) ? read_gguf_config(model) : read_config(model);
}

Tokenizer tokenizer_of(const std::string& model) {
  return Tokenizer(rd::is_gguf(model) ? read_gguf_tokenizer(model) : Json::read(model + "/tokenizer.json"));
}

/// A carriage return is a rare token, so one on each line would multiply the perplexity.
std::string with_line_feeds(std::string_view text) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) != "\r\n") result += text[i] == '\r' ? '\n' : text[i];
  }
  return result;
}

void measure(const Options& options, const std::string& path) {
  const Config config = config_of(options.model);
  const std::string text = with_line_feeds(read_file(path));
  if (!is_valid_utf8(text)) fail(path, ": it is not UTF-8 text");
  Tokens tokens = tokenizer_of(options.model).encode(text);
  tokens.resize(std::min<std::int64_t>(std::ssize(tokens), options.max_tokens));
  if (tokens.size() < 2) fail(path, ": perplexity needs at least 2 tokens, not ", tokens.size());
  const LoadedModel loaded = load_model(options, config, take_device(options.device));
  const Perplexity result = perplexity_of(loaded, config, tokens);
  show(std::to_string(result.value) + '\n');
  if (!is_first_rank()) return;
  std::cerr << loaded.device.name() << ", " << rd::name_of(loaded.dtype) << ": " << result.scored_tokens
            << " tokens scored, " << loaded.weight_bytes << " bytes of weights\n";
}

void run(const Options& options) {
  if (options.perplexity_path) return measure(options, *options.perplexity_path);
  // Read first, so that an unknown architecture is reported as such, and not as an unknown tokenizer.
  std::optional<Config> config;
  if (options.max_tokens > 0) config = config_of(options.model);
  std::optional<Tokenizer> tokenizer;
  Tokens prompt = options.prompt_ids;
  if (options.prompt || !options.print_ids) {
    tokenizer.emplace(tokenizer_of(options.model));
    if (options.prompt) prompt = tokenizer->encode(*options.prompt);
  }
  if (config) {
    complete(options, tokenizer, *config, std::move(prompt));
  } else {
    Printer(options, tokenizer, prompt).finish();
  }
}

}  // namespace
}  // namespace examples::generate

int main(int count, char** arguments) {
  return examples::run_program("generate", [&] {
    // First, since some launchers overlook a rank that fails before it has started MPI.
    rd::distributed::Group::world();
    if (const auto options = examples::generate::parse_options(count, arguments))
      examples::generate::run(*options);
  });
}
