#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "json.h"

namespace examples {

/// Byte-pair encoding: a word starts as characters, and neighbours merge in the order that training found.
class BytePairEncoding {
 public:
  /// `model` is that section of tokenizer.json. It may also list `merge_ranks`, so that merges can tie.
  explicit BytePairEncoding(const Json& model);

  /// Appends the tokens of `word`, in O(n log n).
  void encode(std::string_view word, Tokens& tokens) const;
  /// Empty for a token outside the vocabulary.
  std::string_view spelling(Token token) const;

 private:
  struct Merge {
    std::int32_t rank;
    Token result;
  };

  std::optional<Token> find(std::string_view spelling) const;
  void add_merge(const Json& entry, std::int32_t rank);
  Tokens characters_of(std::string_view word) const;
  /// The tokens of each byte of `character`; none if one is missing.
  Tokens fallback_bytes(std::string_view character) const;

  Json model_;  ///< Owns the spellings.
  std::unordered_map<std::string_view, Token> tokens_;
  std::unordered_map<Token, std::string_view> spellings_;
  std::unordered_map<std::uint64_t, Merge> merges_;
  std::optional<Token> unknown_;
  bool fuse_unknown_;
  bool byte_fallback_;
  bool whole_words_first_;
};

}  // namespace examples
