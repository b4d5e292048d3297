// Elementwise functions, matmul, and the operators that stand for them.

#include "raddle/elementwise.h"
#include "host_data.h"
#include "raddle/capture.h"
#include "raddle/creation.h"
#include "raddle/manipulation.h"
#include "raddle/matmul.h"

namespace raddle::python {
namespace {

using Binary = Tensor (*)(const Operand&, const Operand&);

struct UnaryEntry {
  const char* name;
  Tensor (*function)(const Tensor&);
  const char* description;
  const char* method = nullptr;
};

constexpr UnaryEntry unary_table[] = {
    {"negative", &negative, "`-x`.", "__neg__"},
    {"positive", &positive, "`+x`.", "__pos__"},
    {"abs", &abs, "The magnitude.", "__abs__"},
    {"sign", &sign, "-1, 0 or 1; NaN for NaN."},
    {"square", &square, "`x * x`."},
    {"floor", &floor, "Rounds toward minus infinity."},
    {"ceil", &ceil, "Rounds toward infinity."},
    {"trunc", &trunc, "Rounds toward zero."},
    {"round", &round, "Rounds to the nearest integer; halves go to the even one."},
    {"reciprocal", &reciprocal, "`1 / x`."},
    {"sqrt", &sqrt, "The square root."},
    {"rsqrt", &rsqrt, "`1 / sqrt(x)`."},
    {"exp", &exp, "`e ** x`."},
    {"exp2", &exp2, "`2 ** x`."},
    {"expm1", &expm1, "`exp(x) - 1`, accurate near 0."},
    {"log", &log, "The natural logarithm."},
    {"log1p", &log1p, "`log(1 + x)`, accurate near 0."},
    {"log2", &log2, "The logarithm to base 2."},
    {"log10", &log10, "The logarithm to base 10."},
    {"sin", &sin, "The sine of radians."},
    {"cos", &cos, "The cosine of radians."},
    {"tan", &tan, "The tangent of radians."},
    {"asin", &asin, "The inverse sine, from -pi / 2 to pi / 2."},
    {"acos", &acos, "The inverse cosine, from 0 to pi."},
    {"atan", &atan, "The inverse tangent, from -pi / 2 to pi / 2."},
    {"sinh", &sinh, "The hyperbolic sine."},
    {"cosh", &cosh, "The hyperbolic cosine."},
    {"tanh", &tanh, "The hyperbolic tangent."},
    {"asinh", &asinh, "The inverse hyperbolic sine."},
    {"acosh", &acosh, "The inverse hyperbolic cosine."},
    {"atanh", &atanh, "The inverse hyperbolic tangent."},
    {"erf", &erf, "The error function."},
    {"erfc", &erfc, "`1 - erf(x)`, accurate where that is tiny."},
    {"signbit", &signbit, "True for negative numbers, -0 included."},
    {"isnan", &isnan, "True for NaN."},
    {"isinf", &isinf, "True for either infinity."},
    {"isfinite", &isfinite, "False for NaN and either infinity."},
    {"logical_not", &logical_not, "True where `x` is false."},
    {"bitwise_invert", &bitwise_invert, "`~x`.", "__invert__"},
};

Tensor matrix_product(const Operand& a, const Operand& b) {
  if (a.tensor() == nullptr || b.tensor() == nullptr) {
    throw ValueError("matmul: an operand is a number. Use * to scale a tensor.");
  }
  return matmul(*a.tensor(), *b.tensor());
}

struct BinaryEntry {
  const char* name;
  Binary function;
  const char* description;
  const char* method = nullptr;  ///< The operator's name, without its underscores.
  bool is_comparison = false;    ///< Has no reflected or in-place form.
};

constexpr BinaryEntry binary_table[] = {
    {"add", &add, "`x1 + x2`.", "add"},
    {"subtract", &subtract, "`x1 - x2`.", "sub"},
    {"multiply", &multiply, "`x1 * x2`.", "mul"},
    {"divide", &divide, "`x1 / x2`; float32 for integers.", "truediv"},
    {"floor_divide", &floor_divide, "`x1 // x2`. Integer division by zero gives 0.", "floordiv"},
    {"remainder", &remainder, "`x1 % x2`, which has the sign of `x2`.", "mod"},
    {"pow", &pow, "`x1 ** x2`.", "pow"},
    {"maximum", &maximum, "The larger of each pair. NaN passes through."},
    {"minimum", &minimum, "The smaller of each pair. NaN passes through."},
    {"atan2", &atan2, "The angle of the point `(x2, x1)`, from -pi to pi."},
    {"hypot", &hypot, "`sqrt(x1 * x1 + x2 * x2)`, with no overflow or underflow on the way."},
    {"logaddexp", &logaddexp, "`log(exp(x1) + exp(x2))`, with no overflow on the way."},
    {"xlogy", &xlogy, "`x1 * log(x2)`, but 0 where `x1` is 0 and `x2` is not NaN."},
    {"copysign", &copysign, "The magnitude of `x1` with the sign of `x2`."},
    {"nextafter", &nextafter, "The neighbour of `x1` in the direction of `x2`."},
    {"equal", &equal, "`x1 == x2`.", "eq", true},
    {"not_equal", &not_equal, "`x1 != x2`.", "ne", true},
    {"less", &less, "`x1 < x2`.", "lt", true},
    {"less_equal", &less_equal, "`x1 <= x2`.", "le", true},
    {"greater", &greater, "`x1 > x2`.", "gt", true},
    {"greater_equal", &greater_equal, "`x1 >= x2`.", "ge", true},
    {"logical_and", &logical_and, "True where both are true."},
    {"logical_or", &logical_or, "True where either is true."},
    {"logical_xor", &logical_xor, "True where exactly one is true."},
    {"bitwise_and", &bitwise_and, "`x1 & x2`.", "and"},
    {"bitwise_or", &bitwise_or, "`x1 | x2`.", "or"},
    {"bitwise_xor", &bitwise_xor, "`x1 ^ x2`.", "xor"},
    {"bitwise_left_shift", &bitwise_left_shift, "`x1 << x2`.", "lshift"},
    {"bitwise_right_shift", &bitwise_right_shift, "`x1 >> x2`.", "rshift"},
    {"matmul", &matrix_product,
     "`x1 @ x2`. Leading axes broadcast, and a vector is a row on the left or a column on the right.",
     "matmul"},
};

Tensor apply(Binary function, nb::handle a, nb::handle b) {
  const TensorObject* first = tensor_object(a);
  const TensorObject* second = tensor_object(b);
  if (first != nullptr && second != nullptr) {
    // The usual case, with no conversions.
    const std::array operands = {first->read(), second->read()};
    const ReleasedGil released;
    return function(operands[0], operands[1]);
  }
  const OwnedOperand left({a}, b);
  const OwnedOperand right({b}, a);
  const ReleasedGil released;
  return function(left.operand(), right.operand());
}

template <Tensor (*function)(const Operand&, const Operand&, const Operand&)>
Tensor apply_to_three(OperandLike a, OperandLike b, OperandLike c) {
  const nb::handle partner = tensor_object(a.object) != nullptr   ? a.object
                             : tensor_object(b.object) != nullptr ? b.object
                                                                  : c.object;
  const OwnedOperand first(a, partner);
  const OwnedOperand second(b, partner);
  const OwnedOperand third(c, partner);
  const ReleasedGil released;
  return function(first.operand(), second.operand(), third.operand());
}

/// `result` in the dtype of `target`. As in NumPy, it may be narrowed, but may not change its kind or shape.
Tensor fit_in_place(const std::string& name, const Tensor& target, const Tensor& result) {
  if (result.shape() != target.shape()) {
    throw ValueError(name + ": in place, a result of shape " + to_string(result.shape()) + " does not fit " +
                     to_string(target.shape()) + ". Write `x = x op y` instead.");
  }
  if (result.dtype() == target.dtype()) return result;
  if (is_floating(result.dtype()) != is_floating(target.dtype()) || target.dtype() == bool_) {
    throw TypeError(name + ": in place, a " + dtype_name(result.dtype()) + " result does not fit " +
                    dtype_name(target.dtype()) + ". Write `x = x op y` instead.");
  }
  return astype(result, target.dtype());
}

using Self = nb::pointer_and_handle<TensorObject>;

void def_operators(TensorClass& tensor, const BinaryEntry* entry) {
  const std::string method = entry->method;
  const std::string parameters = "(self, other: raddle._types.Operand, /) -> Tensor";
  const auto def = [&](const std::string& name, const auto& function) {
    tensor.def(name.c_str(), function, nb::is_operator(), nb::sig(("def " + name + parameters).c_str()));
  };
  def("__" + method + "__",
      [entry](Self self, OperandLike other) { return apply(entry->function, self.h, other.object); });
  if (entry->is_comparison) return;
  def("__r" + method + "__",
      [entry](Self self, OperandLike other) { return apply(entry->function, other.object, self.h); });
  def("__i" + method + "__", [entry](Self self, OperandLike other) {
    const OwnedOperand right(other, self.h);
    self.p->update(
        [&](Tensor& x) { assign(x, fit_in_place(entry->name, x, entry->function(x, right.operand()))); });
    return nb::borrow(self.h);
  });
}

Tensor cast(const Tensor& x, DType dtype, bool make_copy, const std::optional<DeviceLike>& device) {
  const Tensor placed = device ? x.to_device(resolve(device)) : x;
  if (dtype != x.dtype()) return astype(placed, dtype);
  // The library would return borrowed memory itself, which the caller may go on to change.
  return make_copy ? copy(astype(placed, dtype)) : placed;
}

Tensor choose(Self condition, OperandLike x1, OperandLike x2) {
  const OwnedOperand chosen(x1, condition.h);
  const OwnedOperand otherwise(x2, condition.h);
  const Tensor mask = condition.p->read();
  const ReleasedGil released;
  return where(mask, chosen.operand(), otherwise.operand());
}

Tensor clamp(Self x, std::optional<OperandLike> min, std::optional<OperandLike> max) {
  std::optional<OwnedOperand> low;
  std::optional<OwnedOperand> high;
  if (min) low.emplace(*min, x.h);
  if (max) high.emplace(*max, x.h);
  const Tensor values = x.p->read();
  const ReleasedGil released;
  return clip(values, low ? std::optional(low->operand()) : std::nullopt,
              high ? std::optional(high->operand()) : std::nullopt);
}

}  // namespace

void bind_elementwise(nb::module_& module, TensorClass& tensor) {
  for (const UnaryEntry& entry : unary_table) {
    module.def(entry.name, entry.function, "x"_a, without_gil, entry.description);
    if (entry.method != nullptr) tensor.def(entry.method, entry.function, without_gil);
  }
  for (const BinaryEntry& entry : binary_table) {
    module.def(
        entry.name,
        [function = entry.function](OperandLike a, OperandLike b) {
          return apply(function, a.object, b.object);
        },
        "x1"_a, "x2"_a, entry.description);
    if (entry.method != nullptr) def_operators(tensor, &entry);
  }
  // `==` compares elements, so a tensor is no dictionary key.
  tensor.attr("__hash__") = nb::none();

  const char* casting =
      "Rounds to `dtype`, even inside a fused chain. Float to integer saturates, and NaN gives 0.";
  module.def("astype", &cast, "x"_a, dtype_argument(), nb::kw_only(), "copy"_a = true,
             "device"_a = nb::none(), without_gil, casting);
  tensor.def("astype", &cast, dtype_argument(), nb::kw_only(), "copy"_a = true, "device"_a = nb::none(),
             without_gil, casting);
  module.def("fma", &apply_to_three<fma>, "x1"_a, "x2"_a, "x3"_a,
             "`x1 * x2 + x3`, rounded once where the device has the instruction.");
  module.def("lerp", &apply_to_three<lerp>, "start"_a, "end"_a, "weight"_a,
             "`start + weight * (end - start)`, exact at the weights 0 and 1.");
  module.def(
      "nan_to_num",
      [](const Tensor& x, double nan, std::optional<double> posinf, std::optional<double> neginf) {
        return nan_to_num(x, {nan, posinf, neginf});
      },
      "x"_a, nb::kw_only(), "nan"_a = 0.0, "posinf"_a = nb::none(), "neginf"_a = nb::none(), without_gil,
      "Replaces NaN and the infinities, by default with 0 and the dtype's largest and lowest numbers.");
  module.def("where", &choose, "condition"_a, "x1"_a, "x2"_a, "`x1` where `condition` is true, else `x2`.");
  module.def("clip", &clamp, "x"_a, "min"_a = nb::none(), "max"_a = nb::none(),
             "Limits each element to `[min, max]`. NaN passes through.");
}

}  // namespace raddle::python
