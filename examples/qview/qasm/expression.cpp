#include "qasm/expression.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <numbers>

#include "qasm/lexer.h"

namespace examples::qview {

class Expression::Parser {
 public:
  Parser(Lexer& lexer, std::span<const std::string_view> parameters, std::vector<Term>& terms)
      : lexer_(lexer), parameters_(parameters), terms_(terms) {}

  void sum() {
    for (product(); lexer_.text() == "+" || lexer_.text() == "-";) {
      const bool adds = lexer_.take() == "+";
      product();
      terms_.push_back({.binary = adds ? +[](double a, double b) { return a + b; }
                                       : +[](double a, double b) { return a - b; }});
    }
  }

 private:
  void product() {
    for (factor(); lexer_.text() == "*" || lexer_.text() == "/";) {
      const bool multiplies = lexer_.take() == "*";
      factor();
      terms_.push_back({.binary = multiplies ? +[](double a, double b) { return a * b; }
                                             : +[](double a, double b) { return a / b; }});
    }
  }

  /// `-a^b` is `-(a^b)`, and `a^b^c` is `a^(b^c)`.
  void factor() {
    constexpr int most_nesting = 200;
    if (++nesting_ > most_nesting)
      lexer_.complain("the expression is nested more than ", most_nesting, " deep");
    if (lexer_.accept("-")) {
      factor();
      terms_.push_back({.unary = [](double x) { return -x; }});
    } else if (lexer_.accept("+")) {
      factor();
    } else {
      atom();
      if (lexer_.accept("^")) {
        factor();
        terms_.push_back({.binary = [](double a, double b) { return std::pow(a, b); }});
      }
    }
    --nesting_;
  }

  void atom() {
    if (lexer_.kind() == Lexer::Kind::number)
      return terms_.push_back({std::strtod(std::string(lexer_.take()).c_str(), nullptr)});
    if (lexer_.text() == "(") return parentheses();
    const std::string_view name = lexer_.expect(Lexer::Kind::name, "an angle");
    if (const auto found = std::ranges::find(parameters_, name); found != parameters_.end())
      return terms_.push_back({.parameter = static_cast<int>(found - parameters_.begin())});
    if (name == "pi") return terms_.push_back({std::numbers::pi});
    static const std::map<std::string_view, double (*)(double)> functions = {
        {"sin", [](double x) { return std::sin(x); }},   {"cos", [](double x) { return std::cos(x); }},
        {"tan", [](double x) { return std::tan(x); }},   {"exp", [](double x) { return std::exp(x); }},
        {"ln", [](double x) { return std::log(x); }},    {"sqrt", [](double x) { return std::sqrt(x); }},
        {"asin", [](double x) { return std::asin(x); }}, {"acos", [](double x) { return std::acos(x); }},
        {"atan", [](double x) { return std::atan(x); }}};
    if (!functions.contains(name)) lexer_.complain(name, " is not a parameter, a function or pi");
    parentheses();
    terms_.push_back({.unary = functions.at(name)});
  }

  void parentheses() {
    lexer_.expect("(");
    sum();
    lexer_.expect(")");
  }

  Lexer& lexer_;
  std::span<const std::string_view> parameters_;
  std::vector<Term>& terms_;
  int nesting_ = 0;
};

Expression::Expression(Lexer& lexer, std::span<const std::string_view> parameters) {
  Parser(lexer, parameters, terms_).sum();
}

double Expression::value(std::span<const double> parameters) const {
  std::vector<double> stack;
  for (const Term& term : terms_) {
    if (term.unary != nullptr) {
      stack.back() = term.unary(stack.back());
    } else if (term.binary != nullptr) {
      const double right = stack.back();
      stack.pop_back();
      stack.back() = term.binary(stack.back(), right);
    } else {
      stack.push_back(term.parameter < 0 ? term.number : parameters[term.parameter]);
    }
  }
  return stack.back();
}

}  // namespace examples::qview
