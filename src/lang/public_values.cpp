#include "lang/public_values.h"

#include <algorithm>
#include <bit>

#include "core/numbers.h"

namespace raddle::kernel {
namespace detail {

ir::Op opcode_of(Fold fold) {
  constexpr std::array opcodes = {ir::Op::add, ir::Op::multiply, ir::Op::minimum, ir::Op::maximum};
  return opcodes.at(static_cast<int>(fold));
}

void require_lanes(int lanes, Where where) {
  if (lanes < 1 || lanes > 256 || !std::has_single_bit(static_cast<unsigned>(lanes)))
    mistake(where, "a vector has a power of two of lanes, up to 256, not {}.", lanes);
}

void require_real(DType dtype, Where where) {
  if (is_complex(dtype)) mistake(where, "a kernel has no {}. Pass the real and imaginary parts.", dtype);
}

ir::Value widened(ir::Value value) { return ir::cast(value, accumulator_of(value.dtype())); }

ir::Value Access::unwrap(Value value, Where where) {
  if (value.builder_ == nullptr) mistake(where, "a value is used before it is given one.");
  if (value.id_ >= std::ssize(value.builder_->kernel().body))
    mistake(where, "a value is used outside the function that made it. Use a variable.");
  locate(*value.builder_, where);
  return {value.builder_, value.id_};
}

ir::Type Access::type(Value value) {
  if (value.builder_ == nullptr || value.id_ >= std::ssize(value.builder_->kernel().body))
    throw KernelError("a value is asked for its type before it is given one.");
  return ir::Value(value.builder_, value.id_).type();
}

ir::Value Access::value(const Term& term) {
  if (term.is_number_) mistake(term.where_, "this needs a value, not a number. Code::value makes one.");
  return unwrap(term.value_, term.where_);
}

ir::Value Access::value(const Term& term, DType dtype, ir::Builder& builder) {
  locate(builder, term.where_);
  if (term.is_number_) return builder.constant(term.number_, dtype);
  if (term.value_.builder_ != nullptr && term.value_.builder_ != &builder)
    mistake(term.where_, "a value is from another kernel.");
  return ir::cast(value(term), dtype);
}

Variable Access::variable(ir::Value first) {
  Variable variable;
  variable.cell_ = wrap(first.builder().append(ir::Op::variable, first.type(), {first}));
  return variable;
}

}  // namespace detail

namespace {

using detail::Access;
using detail::mistake;
using ir::Form;
using ir::Op;
using Terms = std::initializer_list<Term>;

/// The dtype and the lanes that terms have together.
struct Common {
  explicit Common(Terms terms) : where(Access::where(*terms.begin())) {
    for (const Term& term : terms) {
      if (!Access::is_number(term)) add(Access::value(term));
    }
    for (const Term& term : terms) {
      if (!Access::is_number(term) || is_floating(dtype)) continue;
      const DTypeKind kind = Access::number(term).kind();
      if (kind == DTypeKind::floating) dtype = float32;
      if (kind != DTypeKind::boolean && dtype == bool_) dtype = int32;
    }
  }

  void add(ir::Value value) {
    builder = &value.builder();
    if (lanes > 1 && value.lanes() > 1 && value.lanes() != lanes)
      mistake(where, "vectors of {} and {} lanes do not combine.", lanes, value.lanes());
    lanes = std::max(lanes, value.lanes());
    try {
      dtype = result_type(dtype, value.dtype());
    } catch (const TypeError&) {
      mistake(where, "{} and {} have no common dtype. Cast one.", dtype, value.dtype());
    }
  }

  ir::Value of(const Term& term) const {
    if (builder == nullptr) mistake(where, "this needs a value, not only numbers. Code::value makes one.");
    return Access::value(term, dtype, *builder);
  }

  Where where;
  ir::Builder* builder = nullptr;
  DType dtype = bool_;
  int lanes = 1;
};

Value apply(Op op, Terms terms) {
  Common common(terms);
  const ir::OpInfo& info = ir::info(op);
  if (info.form == Form::shift && !Access::is_number(*terms.begin()) && is_integer(common.dtype))
    common.dtype = Access::value(*terms.begin()).dtype();
  if ((info.form == Form::floating || info.form == Form::math) && !is_floating(common.dtype))
    common.dtype = float32;
  if ((info.form == Form::number || info.form == Form::shift) && common.dtype == bool_) common.dtype = int32;
  if ((info.form == Form::bits || info.form == Form::shift) && is_floating(common.dtype))
    mistake(common.where, "{} takes integers, not {}. Cast it, or bitcast it.", info.name, common.dtype);
  std::array<ir::Value, 3> at;
  std::transform(terms.begin(), terms.end(), at.begin(), [&](const Term& term) { return common.of(term); });
  return Access::wrap(terms.size() == 1   ? ir::apply(op, {at[0]})
                      : terms.size() == 2 ? ir::apply(op, {at[0], at[1]})
                                          : ir::apply(op, {at[0], at[1], at[2]}));
}

Term truth(const Term& x) {
  if (Access::is_number(x)) return {Access::number(x).as<bool>(), Access::where(x)};
  return {cast(x, bool_), Access::where(x)};
}

}  // namespace

DType Value::dtype() const { return Access::type(*this).dtype; }
int Value::lanes() const { return Access::type(*this).lanes; }

Value Variable::get(Where where) const {
  const ir::Value cell = Access::unwrap(cell_, where);
  return Access::wrap(cell.builder().append(Op::get, cell.type(), {cell}));
}

void Variable::set(const Term& value) const {
  const ir::Value cell = Access::unwrap(cell_, Access::where(value));
  const ir::Value next = Access::value(value, cell.dtype(), cell.builder());
  if (next.lanes() != 1 && next.lanes() != cell.lanes()) {
    mistake(Access::where(value), "a variable of {} lanes cannot hold {}. Start it from a vector.",
            cell.lanes(), next.lanes());
  }
  cell.builder().append(Op::set, {}, {cell, ir::splat(next, cell.lanes())});
}

void Variable::operator+=(const Term& value) const {
  const Where where = Access::where(value);
  set({Term(*this, where) + value, where});
}

Value operator-(const Term& x) { return apply(Op::negate, {x}); }
Value operator+(const Term& a, const Term& b) { return apply(Op::add, {a, b}); }
Value operator-(const Term& a, const Term& b) { return apply(Op::subtract, {a, b}); }
Value operator*(const Term& a, const Term& b) { return apply(Op::multiply, {a, b}); }
Value operator/(const Term& a, const Term& b) { return apply(Op::divide, {a, b}); }
Value operator%(const Term& a, const Term& b) { return apply(Op::modulo, {a, b}); }
Value operator~(const Term& x) { return apply(Op::bit_not, {x}); }
Value operator&(const Term& a, const Term& b) { return apply(Op::bit_and, {a, b}); }
Value operator|(const Term& a, const Term& b) { return apply(Op::bit_or, {a, b}); }
Value operator^(const Term& a, const Term& b) { return apply(Op::bit_xor, {a, b}); }
Value operator<<(const Term& a, const Term& b) { return apply(Op::shift_left, {a, b}); }
Value operator>>(const Term& a, const Term& b) { return apply(Op::shift_right, {a, b}); }
Value operator==(const Term& a, const Term& b) { return apply(Op::equal, {a, b}); }
Value operator!=(const Term& a, const Term& b) { return apply(Op::not_equal, {a, b}); }
Value operator<(const Term& a, const Term& b) { return apply(Op::less, {a, b}); }
Value operator<=(const Term& a, const Term& b) { return apply(Op::less_equal, {a, b}); }
Value operator>(const Term& a, const Term& b) { return apply(Op::less, {b, a}); }
Value operator>=(const Term& a, const Term& b) { return apply(Op::less_equal, {b, a}); }
Value operator!(const Term& x) { return ~truth(x); }
Value operator&&(const Term& a, const Term& b) { return truth(a) & truth(b); }
Value operator||(const Term& a, const Term& b) { return truth(a) | truth(b); }

Value select(const Term& condition, const Term& if_true, const Term& if_false) {
  Common common({if_true, if_false});
  const ir::Value chooses = ir::cast(Access::value(condition), bool_);
  common.add(chooses);
  const ir::Value first = common.of(if_true);
  return Access::wrap(ir::select(chooses, first, common.of(if_false)));
}

Value minimum(const Term& a, const Term& b) { return apply(Op::minimum, {a, b}); }
Value maximum(const Term& a, const Term& b) { return apply(Op::maximum, {a, b}); }
Value abs(const Term& x) { return apply(Op::abs, {x}); }

Value ceil_div(const Term& a, const Term& b) {
  const Where where = Access::where(a);
  return Term(Term(a + b, where) - Term(1, where), where) / b;
}

Value fma(const Term& a, const Term& b, const Term& c) { return apply(Op::fma, {a, b, c}); }
Value pow(const Term& base, const Term& exponent) { return apply(Op::pow, {base, exponent}); }
Value sqrt(const Term& x) { return apply(Op::sqrt, {x}); }
Value rsqrt(const Term& x) { return apply(Op::reciprocal, {Term(sqrt(x), Access::where(x))}); }
Value floor(const Term& x) { return apply(Op::floor, {x}); }
Value ceil(const Term& x) { return apply(Op::ceil, {x}); }
Value trunc(const Term& x) { return apply(Op::trunc, {x}); }
Value round(const Term& x) { return apply(Op::round, {x}); }
Value exp(const Term& x) { return apply(Op::exp, {x}); }
Value exp2(const Term& x) { return apply(Op::exp2, {x}); }
Value expm1(const Term& x) { return apply(Op::expm1, {x}); }
Value log(const Term& x) { return apply(Op::log, {x}); }
Value log1p(const Term& x) { return apply(Op::log1p, {x}); }
Value sin(const Term& x) { return apply(Op::sin, {x}); }
Value cos(const Term& x) { return apply(Op::cos, {x}); }
Value tanh(const Term& x) { return apply(Op::tanh, {x}); }
Value erf(const Term& x) { return apply(Op::erf, {x}); }

Value cast(const Term& x, DType dtype) {
  detail::require_real(dtype, Access::where(x));
  return Access::wrap(detail::widened(ir::cast(Access::value(x), dtype)));
}

Value bitcast(const Term& x, DType dtype) {
  const ir::Value value = Access::value(x);
  detail::require_real(dtype, Access::where(x));
  if (size_of(dtype) != size_of(value.dtype()) || dtype == bool_ || value.dtype() == bool_)
    mistake(Access::where(x), "bitcast needs dtypes of one size, bool excepted, not {} and {}.",
            value.dtype(), dtype);
  return Access::wrap(detail::widened(ir::bitcast(value, dtype)));
}

Value splat(const Term& scalar, int lanes) {
  const ir::Value value = Access::value(scalar);
  detail::require_lanes(lanes, Access::where(scalar));
  if (value.lanes() != 1 && value.lanes() != lanes)
    mistake(Access::where(scalar), "splat takes a scalar, not {} lanes.", value.lanes());
  return Access::wrap(ir::splat(value, lanes));
}

Value lane(const Term& vector, int index) {
  const ir::Value value = Access::value(vector);
  if (index < 0 || index >= value.lanes())
    mistake(Access::where(vector), "a vector of {} lanes has no lane {}.", value.lanes(), index);
  return Access::wrap(ir::extract(value, index));
}

Value reduce_lanes(Fold fold, const Term& vector) {
  const ir::Value value = Access::value(vector);
  return Access::wrap(
      ir::reduce_lanes(detail::opcode_of(fold), value.dtype() == bool_ ? ir::cast(value, int32) : value));
}

}  // namespace raddle::kernel
