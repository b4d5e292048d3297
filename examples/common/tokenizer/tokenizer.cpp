#include "tokenizer/tokenizer.h"

#include <utility>

#include "tokenizer/unicode.h"

namespace examples {
namespace {

constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

}  // namespace

Tokenizer::Tokenizer(const Json& json)
    : model_(json["model"]),
      normalize_(read_normalizer(json["normalizer"])),
      split_words_(read_pre_tokenizer(json["pre_tokenizer"])),
      template_(read_template(json["post_processor"])),
      decode_(read_decoder(json["decoder"])) {
  for (const Json& entry : json["added_tokens"].children()) {
    const bool special = entry["special"].flag();
    const bool normalized = entry["normalized"].flag(!special);
    const std::string content(entry["content"].text());
    const AddedToken added{
        .token = entry["id"].whole_number(),
        .content = normalized ? normalize_(content) : content,
        .takes_space_before = entry["lstrip"].flag(),
        .takes_space_after = entry["rstrip"].flag(),
        .whole_word_only = entry["single_word"].flag(),
    };
    (normalized ? added_after_normalizing_ : added_before_normalizing_).add(added);
    added_spellings_[added.token] = special ? "" : added.content;
  }
}

Tokens Tokenizer::encode(std::string_view text) const {
  if (!is_valid_utf8(text)) fail("the prompt is not valid UTF-8");
  Tokens tokens = template_.before;
  for (const AddedTokens::Part& outer : added_before_normalizing_.partition(text)) {
    if (outer.token) {
      tokens.push_back(*outer.token);
      continue;
    }
    const std::string normalized = normalize_(std::string(outer.text));
    for (const AddedTokens::Part& inner : added_after_normalizing_.partition(normalized)) {
      if (inner.token) {
        tokens.push_back(*inner.token);
        continue;
      }
      const bool at_start = outer.text.data() == text.data() && inner.text.data() == normalized.data();
      for (const std::string& word : split_words_(std::string(inner.text), at_start))
        model_.encode(word, tokens);
    }
  }
  tokens.insert(tokens.end(), template_.after.begin(), template_.after.end());
  return tokens;
}

std::string TextStream::add(Token token) {
  const auto added = tokenizer_->added_spellings_.find(token);
  const std::string_view spelling =
      added == tokenizer_->added_spellings_.end() ? tokenizer_->model_.spelling(token) : added->second;
  if (spelling.empty()) return "";
  held_ += tokenizer_->decode_(std::string(spelling), std::exchange(at_start_, false));

  std::string text;
  std::string_view rest = held_;
  while (!rest.empty()) {
    const Character character = first_character(rest);
    if (character.kind == Character::unfinished) break;
    text += character.kind == Character::valid ? rest.substr(0, character.length) : replacement_character;
    rest.remove_prefix(character.length);
  }
  held_.erase(0, held_.size() - rest.size());
  return text;
}

std::string TextStream::finish() {
  return std::string(std::exchange(held_, {}).empty() ? "" : replacement_character);
}

}  // namespace examples
