#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "json.h"
#include "tokenizer/added_tokens.h"
#include "tokenizer/bpe.h"
#include "tokenizer/steps.h"

namespace examples {

/// The byte-level and byte-fallback BPE tokenizers of Hugging Face's tokenizer.json.
class Tokenizer {
 public:
  explicit Tokenizer(const Json& json);

  /// Includes what the tokenizer puts around a text, such as a start token. Fails unless `text` is UTF-8.
  Tokens encode(std::string_view text) const;

 private:
  friend class TextStream;

  BytePairEncoding model_;
  Normalizer normalize_;
  PreTokenizer split_words_;
  Template template_;
  Decoder decode_;
  AddedTokens added_before_normalizing_;
  AddedTokens added_after_normalizing_;
  /// Empty for special tokens, which are not printed.
  std::unordered_map<Token, std::string> added_spellings_;
};

/// Turns tokens into text as they come. A character that spans tokens is held back until it is whole, and
/// bytes that form none become U+FFFD.
class TextStream {
 public:
  explicit TextStream(const Tokenizer& tokenizer) : tokenizer_(&tokenizer) {}

  std::string add(Token token);
  /// What is left of an unfinished character.
  std::string finish();

 private:
  const Tokenizer* tokenizer_;
  std::string held_;
  bool at_start_ = true;
};

}  // namespace examples
