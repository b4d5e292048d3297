#include "tokenizer/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <new>
#include <string>

#include "common.h"

namespace examples {
namespace {

PCRE2_SPTR units_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string describe(int error) {
  std::array<char, 256> message{};
  pcre2_get_error_message(error, reinterpret_cast<PCRE2_UCHAR*>(message.data()), message.size());
  return message.data();
}

/// Tokenizers mean Unicode's white space by `\s`. PCRE2's also takes in U+180E.
std::string with_unicode_spaces(std::string_view pattern) {
  constexpr bool knows_white_space = PCRE2_MINOR >= 40;
  std::string result;
  while (!pattern.empty()) {
    const std::string_view item = pattern.substr(0, pattern[0] == '\\' ? 2 : 1);
    if (knows_white_space && (item == "\\s" || item == "\\S")) {
      result += item == "\\s" ? "\\p{White_Space}" : "\\P{White_Space}";
    } else {
      result += item;
    }
    pattern.remove_prefix(item.size());
  }
  return result;
}

}  // namespace

Regex::Regex(std::string_view pattern, bool literal) {
  const std::string source = literal ? std::string(pattern) : with_unicode_spaces(pattern);
  // In tokenizers, ^ and $ match at each line.
  const std::uint32_t options = PCRE2_UTF | (literal ? PCRE2_LITERAL : PCRE2_UCP | PCRE2_MULTILINE);
  int error = 0;
  PCRE2_SIZE position = 0;
  code_.reset(pcre2_compile(units_of(source), source.size(), options, &error, &position, nullptr),
              pcre2_code_free);
  if (!code_) fail("tokenizer.json: cannot use the pattern ", pattern, ": ", describe(error));
}

std::vector<Regex::Part> Regex::partition(std::string_view text) const {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create_from_pattern(code_.get(), nullptr), pcre2_match_data_free);
  if (!match) throw std::bad_alloc();
  std::vector<Part> parts;
  std::size_t done = 0;
  while (done < text.size()) {
    // Checking the encoding again for each match would take quadratic time.
    const int result = pcre2_match(code_.get(), units_of(text), text.size(), done,
                                   PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match.get(), nullptr);
    if (result == PCRE2_ERROR_NOMATCH) break;
    if (result < 0) fail("cannot split the prompt: ", describe(result));
    const PCRE2_SIZE* const range = pcre2_get_ovector_pointer(match.get());
    if (range[0] > done) parts.push_back({text.substr(done, range[0] - done), false});
    parts.push_back({text.substr(range[0], range[1] - range[0]), true});
    done = range[1];
  }
  if (done < text.size()) parts.push_back({text.substr(done), false});
  return parts;
}

}  // namespace examples
