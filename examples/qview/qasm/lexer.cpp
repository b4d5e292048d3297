#include "qasm/lexer.h"

#include <algorithm>
#include <charconv>

namespace examples::qview {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr std::string_view name_characters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

std::size_t end_of_run(std::string_view text, std::string_view characters, std::size_t from = 0) {
  return std::min(text.find_first_not_of(characters, from), text.size());
}

bool has_at(std::string_view text, std::size_t at, std::string_view characters) {
  return at < text.size() && characters.find(text[at]) != std::string_view::npos;
}

}  // namespace

Lexer::Lexer(std::string file, std::string_view source) : file_(std::move(file)), rest_(source) {
  if (rest_.starts_with("\xEF\xBB\xBF")) rest_.remove_prefix(3);
  if (rest_.substr(0, 4).find('\0') != std::string_view::npos)
    complain("this is not UTF-8 text. Save it as UTF-8.");
  scan();
}

std::string_view Lexer::take() {
  const std::string_view taken = text_;
  taken_line_ = line_;
  scan();
  return taken;
}

bool Lexer::accept(std::string_view token) {
  if (text_ != token) return false;
  take();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) complain_of_next("'" + std::string(token) + "'");
}

std::string_view Lexer::expect(Kind kind, std::string_view what) {
  if (kind_ != kind) complain_of_next(what);
  return take();
}

std::uint64_t Lexer::expect_whole_number() {
  const std::string_view text = expect(Kind::number, "a whole number");
  std::uint64_t value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::result_out_of_range) complain(text.substr(0, 40), " is too large");
  if (stop != text.data() + text.size()) complain(text.substr(0, 40), " is not a whole number");
  return value;
}

void Lexer::complain_of_next(std::string_view expected) {
  if (kind_ == Kind::end) complain("expected ", expected, ", but the file ends");
  if (expected != "';'") taken_line_ = line_;
  complain("expected ", expected, " before '", text_.substr(0, 40), "'");
}

void Lexer::skip_blanks() {
  while (true) {
    if (rest_.starts_with("//")) rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
    if (!has_at(rest_, 0, " \t\r\n\f")) return;
    if (has_at(rest_, 0, "\r\n") && !rest_.starts_with("\r\n")) ++line_;
    rest_.remove_prefix(1);
  }
}

std::size_t Lexer::number_length() const {
  std::size_t length = end_of_run(rest_, digits);
  if (has_at(rest_, length, ".")) length = end_of_run(rest_, digits, length + 1);
  const std::size_t exponent = length + (has_at(rest_, length + 1, "+-") ? 2 : 1);
  return has_at(rest_, length, "eE") && has_at(rest_, exponent, digits) ? end_of_run(rest_, digits, exponent)
                                                                        : length;
}

void Lexer::scan() {
  skip_blanks();
  std::size_t length = 0;
  if (rest_.empty()) {
    kind_ = Kind::end;
  } else if (has_at(rest_, rest_[0] == '.' ? 1 : 0, digits)) {
    kind_ = Kind::number;
    length = number_length();
  } else if (has_at(rest_, 0, name_characters)) {
    kind_ = Kind::name;
    length = end_of_run(rest_, name_characters);
  } else if (rest_[0] == '"') {
    kind_ = Kind::string;
    length = rest_.find_first_of("\"\r\n", 1);
    if (!has_at(rest_, length++, "\"")) fail(file_, ": line ", line_, ": the quotation mark is not closed");
  } else if (rest_[0] > ' ' && rest_[0] < '\x7F') {
    kind_ = Kind::symbol;
    length = rest_.starts_with("->") || rest_.starts_with("==") ? 2 : 1;
  } else {
    fail(file_, ": line ", line_, ": only comments may hold other characters than ASCII, such as the byte 0x",
         std::hex, int{static_cast<unsigned char>(rest_[0])});
  }
  text_ = rest_.substr(0, length);
  rest_.remove_prefix(length);
}

}  // namespace examples::qview
