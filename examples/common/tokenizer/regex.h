#pragma once

#include <memory>
#include <string_view>
#include <vector>

struct pcre2_real_code_8;

namespace examples {

/// A Unicode regular expression, as tokenizer.json writes them.
class Regex {
 public:
  /// A run of the text that is one whole match, or that lies between matches.
  struct Part {
    std::string_view text;
    bool matches;
  };

  /// With `literal`, no character of `pattern` is special.
  explicit Regex(std::string_view pattern, bool literal = false);

  /// Cuts valid UTF-8 into parts, none of them empty.
  std::vector<Part> partition(std::string_view text) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace examples
