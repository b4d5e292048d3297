#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common.h"

namespace examples::qview {

/// The tokens of one OpenQASM file, with one to look ahead at.
class Lexer {
 public:
  enum class Kind { name, number, string, symbol, end };

  /// `source` must outlive it.
  Lexer(std::string file, std::string_view source);

  const std::string& file() const { return file_; }
  Kind kind() const { return kind_; }
  std::string_view text() const { return text_; }

  std::string_view take();
  /// Takes the next token if it is this one.
  bool accept(std::string_view token);
  void expect(std::string_view token);
  /// `what` names it in a complaint.
  std::string_view expect(Kind kind, std::string_view what);
  std::uint64_t expect_whole_number();

  /// Blames the line of the last token taken, which is where a missing semicolon belongs.
  template <typename... Parts>
  [[noreturn]] void complain(const Parts&... parts) const {
    fail(file_, ": line ", taken_line_, ": ", parts...);
  }
  [[noreturn]] void complain_of_next(std::string_view expected);

 private:
  void skip_blanks();
  void scan();
  std::size_t number_length() const;

  std::string file_;
  std::string_view rest_;
  std::string_view text_;
  Kind kind_ = Kind::end;
  int line_ = 1;
  int taken_line_ = 1;
};

}  // namespace examples::qview
