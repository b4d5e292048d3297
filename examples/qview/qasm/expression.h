#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace examples::qview {

class Lexer;

/// An angle, in terms of the parameters of a gate's definition.
class Expression {
 public:
  Expression(Lexer& lexer, std::span<const std::string_view> parameters);

  double value(std::span<const double> parameters) const;
  int size() const { return static_cast<int>(terms_.size()); }

 private:
  class Parser;

  /// One of these is set.
  struct Term {
    double number = 0;
    int parameter = -1;
    double (*unary)(double) = nullptr;
    double (*binary)(double, double) = nullptr;
  };

  std::vector<Term> terms_;  ///< In postfix order.
};

}  // namespace examples::qview
