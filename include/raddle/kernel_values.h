#pragma once

#include <cstdint>
#include <type_traits>

#include "raddle/scalar.h"

// The values of the kernel language. A kernel's body is C++ that runs while the kernel is compiled:
// arithmetic on a `Value` records an instruction, and plain C++ loops and branches specialise the kernel.

namespace raddle::ir {
class Builder;
}

namespace raddle::kernel {

namespace detail {
struct Access;
}

/// A line of the caller's source, for errors. Leave such parameters at their defaults.
struct Where {
  static constexpr Where here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }

  const char* file;
  int line;
};

/// A number, or a vector of them, that exists when the kernel runs. It lasts until the end of the loop or
/// branch that made it. Floats of 8 and 16 bits are held as float32. C++ cannot branch on it: use `select`
/// or `Code::when`.
class RADDLE_API Value {
 public:
  Value() = default;

  DType dtype() const;
  /// A power of two; 1 for a scalar.
  int lanes() const;

 private:
  friend struct detail::Access;
  ir::Builder* builder_ = nullptr;
  std::int32_t id_ = -1;
};

class Term;

/// A cell for what a loop or a branch changes. `Code::variable` makes one, and copies refer to the same.
class RADDLE_API Variable {
 public:
  Variable(const Variable&) = default;
  Variable& operator=(const Variable&) = delete;

  Value get(Where where = Where::here()) const;
  /// The value is cast to the dtype of the first.
  void set(const Term& value) const;
  void operator+=(const Term& value) const;

 private:
  friend struct detail::Access;
  Variable() = default;
  Value cell_;
};

/// A parameter that takes a value, a variable's present value, or a C++ number.
class Term {
 public:
  Term(Value value, Where where = Where::here()) : value_(value), where_(where) {}
  Term(const Variable& variable, Where where = Where::here()) : Term(variable.get(where), where) {}
  template <typename T>
  requires std::is_arithmetic_v<T> Term(T number, Where where = Where::here())
      : number_(number), is_number_(true), where_(where) {}

 private:
  friend struct detail::Access;
  Value value_;
  Scalar number_ = 0;
  bool is_number_ = false;
  Where where_;
};

// Operands are promoted as tensors are, and a scalar is spread over the lanes of a vector. At least one must
// be a value. Integers wrap, and `/` and `%` are C's: they truncate, and the divisor must not be 0.
RADDLE_API Value operator-(const Term& x);
RADDLE_API Value operator+(const Term& a, const Term& b);
RADDLE_API Value operator-(const Term& a, const Term& b);
RADDLE_API Value operator*(const Term& a, const Term& b);
RADDLE_API Value operator/(const Term& a, const Term& b);
RADDLE_API Value operator%(const Term& a, const Term& b);
RADDLE_API Value operator~(const Term& x);
RADDLE_API Value operator&(const Term& a, const Term& b);
RADDLE_API Value operator|(const Term& a, const Term& b);
RADDLE_API Value operator^(const Term& a, const Term& b);
RADDLE_API Value operator<<(const Term& a, const Term& b);
RADDLE_API Value operator>>(const Term& a, const Term& b);

// These give bool. `&&` and `||` evaluate both sides.
RADDLE_API Value operator==(const Term& a, const Term& b);
RADDLE_API Value operator!=(const Term& a, const Term& b);
RADDLE_API Value operator<(const Term& a, const Term& b);
RADDLE_API Value operator<=(const Term& a, const Term& b);
RADDLE_API Value operator>(const Term& a, const Term& b);
RADDLE_API Value operator>=(const Term& a, const Term& b);
RADDLE_API Value operator!(const Term& x);
RADDLE_API Value operator&&(const Term& a, const Term& b);
RADDLE_API Value operator||(const Term& a, const Term& b);

RADDLE_API Value select(const Term& condition, const Term& if_true, const Term& if_false);
/// NaN passes through.
RADDLE_API Value minimum(const Term& a, const Term& b);
/// NaN passes through.
RADDLE_API Value maximum(const Term& a, const Term& b);
RADDLE_API Value abs(const Term& x);
/// The quotient of positive integers, rounded up.
RADDLE_API Value ceil_div(const Term& a, const Term& b);

// Integers become float32.
RADDLE_API Value fma(const Term& a, const Term& b, const Term& c);
RADDLE_API Value pow(const Term& base, const Term& exponent);
RADDLE_API Value sqrt(const Term& x);
RADDLE_API Value rsqrt(const Term& x);
RADDLE_API Value floor(const Term& x);
RADDLE_API Value ceil(const Term& x);
RADDLE_API Value trunc(const Term& x);
RADDLE_API Value round(const Term& x);
RADDLE_API Value exp(const Term& x);
RADDLE_API Value exp2(const Term& x);
RADDLE_API Value expm1(const Term& x);
RADDLE_API Value log(const Term& x);
RADDLE_API Value log1p(const Term& x);
RADDLE_API Value sin(const Term& x);
RADDLE_API Value cos(const Term& x);
RADDLE_API Value tanh(const Term& x);
RADDLE_API Value erf(const Term& x);

/// As `astype`.
RADDLE_API Value cast(const Term& x, DType dtype);
/// The same bits as another dtype of that size.
RADDLE_API Value bitcast(const Term& x, DType dtype);

/// How values are combined.
enum class Fold : std::uint8_t { sum, product, minimum, maximum };

/// A vector with a scalar in every lane.
RADDLE_API Value splat(const Term& scalar, int lanes);
RADDLE_API Value lane(const Term& vector, int index);
RADDLE_API Value reduce_lanes(Fold fold, const Term& vector);

}  // namespace raddle::kernel
