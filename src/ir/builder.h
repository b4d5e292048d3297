#pragma once

#include <initializer_list>
#include <string>
#include <type_traits>

#include "core/function_ref.h"
#include "ir/ir.h"
#include "raddle/scalar.h"

namespace raddle::ir {

class Builder;

/// The result of an instruction. Arithmetic on values appends instructions to their builder.
class Value {
 public:
  Value() = default;
  Value(Builder* builder, ValueId id) : builder_(builder), id_(id) {}

  explicit operator bool() const { return id_ != no_value; }
  ValueId id() const { return id_; }
  Builder& builder() const { return *builder_; }
  Type type() const;
  DType dtype() const { return type().dtype; }
  int lanes() const { return type().lanes; }

 private:
  Builder* builder_ = nullptr;
  ValueId id_ = no_value;
};

/// A value, or a C++ number that takes the type of the values beside it.
struct Term {
  Term(Value given) : value(given) {}
  Term(Scalar given) : number(given) {}
  template <typename T>
  requires std::is_arithmetic_v<T> Term(T given) : number(given) {}

  Value value;
  Scalar number = 0;
};

/// An array that a kernel reads or writes. Indices count elements.
class Array {
 public:
  Array() = default;
  Array(Builder* builder, int memory) : builder_(builder), memory_(memory) {}

  int memory() const { return memory_; }
  Builder& builder() const { return *builder_; }
  DType dtype() const;
  /// Consecutive lanes from a scalar index, or a gather from a vector of indices.
  Value load(Term index, int lanes = 1, Value count = {}, std::int64_t bytes_ahead = 0) const;
  void store(Term index, Value value, Value count = {}, bool bypasses_cache = false) const;

 private:
  Builder* builder_ = nullptr;
  int memory_ = -1;
};

/// A mutable cell, for what a loop or a branch changes.
class Variable {
 public:
  Variable() = default;
  explicit Variable(Value first);

  explicit operator bool() const { return static_cast<bool>(cell_); }
  Value get() const;
  void set(Term value) const;

 private:
  Value cell_;
};

/// Records a kernel.
class Builder {
 public:
  explicit Builder(std::string name, int threads = 1);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Kernel& kernel() { return kernel_; }
  Value append(const Instruction& instruction);
  Value append(Op op, Type type, std::initializer_list<Value> operands = {}, std::uint64_t immediate = 0,
               int memory = -1);

  Value constant(Scalar value, Type type);
  Value constant(Scalar value, DType dtype) { return constant(value, Type{dtype}); }
  /// `term` as `type`: a number becomes a constant, and a scalar is spread over the lanes.
  Value coerce(Term term, Type type);
  Value argument(int slot, DType dtype);
  /// The function's next parameter.
  Value input(Type type);
  Value group_id(DType dtype) { return append(Op::group_id, {dtype}); }
  Value thread_id() { return append(Op::thread_id, {int32}); }
  Value iota(DType dtype, int lanes);

  Array global(int binding, DType dtype);
  Array shared(DType dtype, std::int64_t elements, int phase = 0);
  Array local(DType dtype, std::int64_t elements);

  /// At least one bound must be a value; it gives the counter's type.
  void loop(Term first, Term stop, Term step, FunctionRef<void(Value)> body);
  void when(Value condition, FunctionRef<void()> body);
  void when(Value condition, FunctionRef<void()> body, FunctionRef<void()> otherwise);

  /// The position of `description` in `Kernel::origins`.
  int add_origin(std::string description);
  /// What later instructions are marked with.
  int origin = -1;

  /// The kernel as recorded; `finalize` makes it ready for a back end.
  Kernel take() { return std::move(kernel_); }

 private:
  Kernel kernel_;
};

/// An elementwise opcode. Numbers become constants, and scalars are spread to match vectors.
Value apply(Op op, std::initializer_list<Term> terms);
Value select(Value condition, Term if_true, Term if_false);
Value cast(Value value, DType dtype);
Value bitcast(Value value, DType dtype);
/// `value` itself if it has that many lanes already.
Value splat(Value value, int lanes);
Value extract(Value value, int lane);
Value reduce_lanes(Op combine, Value value);
Value shift_lanes(Value value, int distance, Term below);
/// The parts are float32 or float64.
Value make_complex(Term real, Term imaginary);
Value real_part(Value z);
Value imaginary_part(Value z);

inline Value operator-(Value x) { return apply(Op::negate, {x}); }
inline Value operator~(Value x) { return apply(Op::bit_not, {x}); }
inline Value operator+(Term a, Term b) { return apply(Op::add, {a, b}); }
inline Value operator-(Term a, Term b) { return apply(Op::subtract, {a, b}); }
inline Value operator*(Term a, Term b) { return apply(Op::multiply, {a, b}); }
inline Value operator/(Term a, Term b) { return apply(Op::divide, {a, b}); }
inline Value operator%(Term a, Term b) { return apply(Op::modulo, {a, b}); }
inline Value operator&(Term a, Term b) { return apply(Op::bit_and, {a, b}); }
inline Value operator|(Term a, Term b) { return apply(Op::bit_or, {a, b}); }
inline Value operator^(Term a, Term b) { return apply(Op::bit_xor, {a, b}); }
inline Value operator<<(Term a, Term b) { return apply(Op::shift_left, {a, b}); }
inline Value operator>>(Term a, Term b) { return apply(Op::shift_right, {a, b}); }
inline Value operator==(Term a, Term b) { return apply(Op::equal, {a, b}); }
inline Value operator!=(Term a, Term b) { return apply(Op::not_equal, {a, b}); }
inline Value operator<(Term a, Term b) { return apply(Op::less, {a, b}); }
inline Value operator<=(Term a, Term b) { return apply(Op::less_equal, {a, b}); }
inline Value operator>(Term a, Term b) { return apply(Op::less, {b, a}); }
inline Value operator>=(Term a, Term b) { return apply(Op::less_equal, {b, a}); }
inline Value minimum(Term a, Term b) { return apply(Op::minimum, {a, b}); }
inline Value maximum(Term a, Term b) { return apply(Op::maximum, {a, b}); }
inline Value fma(Term a, Term b, Term c) { return apply(Op::fma, {a, b, c}); }
inline Value abs(Value x) { return apply(Op::abs, {x}); }
inline Value sqrt(Value x) { return apply(Op::sqrt, {x}); }
inline Value floor(Value x) { return apply(Op::floor, {x}); }
inline Value exp(Value x) { return apply(Op::exp, {x}); }
inline Value exp2(Value x) { return apply(Op::exp2, {x}); }
inline Value log(Value x) { return apply(Op::log, {x}); }

}  // namespace raddle::ir
