#include "tokenizer/added_tokens.h"

#include "tokenizer/unicode.h"

namespace examples {
namespace {

bool starts_with(std::string_view text, bool (*property)(char32_t)) {
  return !text.empty() && property(first_character(text).code);
}

bool ends_with(std::string_view text, bool (*property)(char32_t)) {
  return !text.empty() && property(last_character(text).code);
}

}  // namespace

void AddedTokens::add(const AddedToken& token) {
  if (!token.content.empty()) by_first_byte_[static_cast<unsigned char>(token.content[0])].push_back(token);
}

const AddedToken* AddedTokens::longest_at_start(std::string_view text) const {
  const AddedToken* longest = nullptr;
  for (const AddedToken& token : by_first_byte_[static_cast<unsigned char>(text[0])]) {
    if (text.starts_with(token.content) &&
        (longest == nullptr || token.content.size() > longest->content.size())) {
      longest = &token;
    }
  }
  return longest;
}

std::vector<AddedTokens::Part> AddedTokens::partition(std::string_view text) const {
  std::vector<Part> parts;
  std::size_t done = 0;
  for (std::size_t at = 0; at < text.size();) {
    const AddedToken* const match = longest_at_start(text.substr(at));
    if (match == nullptr) {
      ++at;
      continue;
    }
    std::size_t begin = at;
    std::size_t end = at += match->content.size();
    if (match->whole_word_only && (ends_with(text.substr(0, begin), is_word_character) ||
                                   starts_with(text.substr(end), is_word_character))) {
      continue;
    }
    while (match->takes_space_before && begin > done && ends_with(text.substr(0, begin), is_white_space)) {
      begin -= last_character(text.substr(0, begin)).length;
    }
    while (match->takes_space_after && starts_with(text.substr(end), is_white_space)) {
      end += first_character(text.substr(end)).length;
    }
    if (begin > done) parts.push_back({text.substr(done, begin - done), std::nullopt});
    parts.push_back({text.substr(begin, end - begin), match->token});
    done = end;
  }
  if (done < text.size()) parts.push_back({text.substr(done), std::nullopt});
  return parts;
}

}  // namespace examples
