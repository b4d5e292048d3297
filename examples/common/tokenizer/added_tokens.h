#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common.h"

namespace examples {

/// A token that is cut out of the text before any other splitting, such as `<|endoftext|>`.
struct AddedToken {
  Token token = 0;
  std::string content;
  bool takes_space_before = false;
  bool takes_space_after = false;
  bool whole_word_only = false;
};

class AddedTokens {
 public:
  /// An added token, or the text between two.
  struct Part {
    std::string_view text;
    std::optional<Token> token;
  };

  void add(const AddedToken& token);
  /// Cuts valid UTF-8 at the leftmost, then longest, matches. No part is empty.
  std::vector<Part> partition(std::string_view text) const;

 private:
  const AddedToken* longest_at_start(std::string_view text) const;

  std::array<std::vector<AddedToken>, 256> by_first_byte_;
};

}  // namespace examples
