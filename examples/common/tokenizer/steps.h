#pragma once

#include <functional>
#include <string>
#include <vector>

#include "json.h"

// The steps that tokenizer.json lists around its BPE model. Each reader fails on a step that it lacks.

namespace examples {

using Normalizer = std::function<std::string(std::string text)>;
Normalizer read_normalizer(const Json& json);

/// Cuts text into the words that merges stay within. `at_start` says that nothing in the prompt precedes it.
using PreTokenizer = std::function<std::vector<std::string>(const std::string& text, bool at_start)>;
PreTokenizer read_pre_tokenizer(const Json& json);

/// The tokens that the post-processor puts around a prompt.
struct Template {
  Tokens before;
  Tokens after;
};
Template read_template(const Json& json);

/// Gives the bytes that one token's spelling stands for. `at_start` marks the first token of a text.
using Decoder = std::function<std::string(std::string spelling, bool at_start)>;
Decoder read_decoder(const Json& json);

}  // namespace examples
