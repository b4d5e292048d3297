#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace examples {

/// The start of some UTF-8 text.
struct Character {
  enum Kind : unsigned char { valid, unfinished, invalid };

  Kind kind;
  std::size_t length;  ///< In bytes. If not valid: of the longest start that some character has, or else 1.
  char32_t code;
};

/// `text` must not be empty.
Character first_character(std::string_view text);
/// `text` must be valid and not empty.
Character last_character(std::string_view text);
bool is_valid_utf8(std::string_view text);
std::string to_utf8(char32_t code);

bool is_white_space(char32_t code);
/// Letters, marks, decimal digits and the underscore's kind.
bool is_word_character(char32_t code);

/// Unicode's normal forms: NFC is composed, and NFKC both composed and compatible.
std::string normal_form(std::string_view text, bool composed, bool compatible);

}  // namespace examples
