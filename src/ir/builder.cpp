#include "ir/builder.h"

#include <algorithm>

#include "core/fail.h"
#include "core/numbers.h"

namespace raddle::ir {
namespace {

/// The widest of the terms that are values.
Value leader(std::initializer_list<Term> terms) {
  Value widest;
  for (const Term& term : terms) {
    if (term.value && (!widest || term.value.lanes() > widest.lanes())) widest = term.value;
  }
  expect(static_cast<bool>(widest), "an operation has a value among its terms");
  return widest;
}

Type vector_of(DType dtype, int lanes) { return {dtype, static_cast<std::uint16_t>(lanes)}; }

Value index_value(Builder& builder, const Term& index) {
  return index.value ? index.value : builder.constant(index.number, int32);
}

Value part_of(Value z, int part) {
  return z.builder().append(Op::complex_part, z.type().with(real_dtype_of(z.dtype())), {z}, part);
}

Array add_memory(Builder& builder, const Memory& memory) {
  builder.kernel().memories.push_back(memory);
  return {&builder, static_cast<int>(builder.kernel().memories.size()) - 1};
}

}  // namespace

Type Value::type() const { return builder_->kernel().body[id_].type; }

DType Array::dtype() const { return builder_->kernel().memories[memory_].dtype; }

Value Array::load(Term index, int lanes, Value count, std::int64_t bytes_ahead) const {
  const Value at = index_value(*builder_, index);
  const Type type = at.lanes() > 1 ? at.type().with(dtype()) : vector_of(dtype(), lanes);
  return builder_->append(Op::load, type, {at, count}, bytes_ahead, memory_);
}

void Array::store(Term index, Value value, Value count, bool bypasses_cache) const {
  builder_->append(Op::store, {}, {index_value(*builder_, index), value, count}, bypasses_cache ? 1 : 0,
                   memory_);
}

Variable::Variable(Value first) : cell_(first.builder().append(Op::variable, first.type(), {first})) {}

Value Variable::get() const { return cell_.builder().append(Op::get, cell_.type(), {cell_}); }

void Variable::set(Term value) const {
  cell_.builder().append(Op::set, {}, {cell_, cell_.builder().coerce(value, cell_.type())});
}

Builder::Builder(std::string name, int threads) {
  kernel_.name = std::move(name);
  kernel_.threads = threads;
}

Value Builder::append(const Instruction& instruction) {
  kernel_.body.push_back(instruction);
  if (instruction.origin < 0) kernel_.body.back().origin = origin;
  return {this, static_cast<ValueId>(kernel_.body.size()) - 1};
}

Value Builder::append(Op op, Type type, std::initializer_list<Value> operands, std::uint64_t immediate,
                      int memory) {
  Instruction instruction{.op = op, .type = type, .memory = memory, .immediate = immediate};
  std::transform(operands.begin(), operands.end(), instruction.operands.begin(),
                 [](Value v) { return v.id(); });
  return append(instruction);
}

int Builder::add_origin(std::string description) {
  std::vector<std::string>& origins = kernel_.origins;
  const auto position = std::find(origins.begin(), origins.end(), description) - origins.begin();
  if (position == std::ssize(origins)) origins.push_back(std::move(description));
  return static_cast<int>(position);
}

Value Builder::constant(Scalar value, Type type) {
  if (is_complex(type.dtype)) {
    const Value real = constant(value, type.with(real_dtype_of(type.dtype)));
    return value.kind() == DTypeKind::complex ? make_complex(real, value.imag()) : cast(real, type.dtype);
  }
  return append(Op::constant, type, {}, to_bits(value, type.dtype));
}

Value Builder::coerce(Term term, Type type) {
  if (!term.value) return constant(term.number, type);
  if (term.value.lanes() > 1 || type.lanes == 1) return term.value;
  return append(Op::splat, type.with(term.value.dtype()), {term.value});
}

Value Builder::argument(int slot, DType dtype) {
  kernel_.scalar_count = std::max(kernel_.scalar_count, slot + 1);
  return append(Op::argument, {dtype}, {}, slot);
}

Value Builder::input(Type type) {
  kernel_.inputs.push_back(type);
  return append(Op::input, type, {}, kernel_.inputs.size() - 1);
}

Value Builder::iota(DType dtype, int lanes) { return append(Op::iota, vector_of(dtype, lanes)); }

Array Builder::global(int binding, DType dtype) {
  kernel_.binding_count = std::max(kernel_.binding_count, binding + 1);
  return add_memory(*this, {.space = Space::global, .dtype = dtype, .binding = binding});
}

Array Builder::shared(DType dtype, std::int64_t elements, int phase) {
  return add_memory(*this, {.space = Space::shared, .dtype = dtype, .elements = elements, .phase = phase});
}

Array Builder::local(DType dtype, std::int64_t elements) {
  return add_memory(*this, {.space = Space::local, .dtype = dtype, .elements = elements});
}

void Builder::loop(Term first, Term stop, Term step, FunctionRef<void(Value)> body) {
  const Type type = leader({first, stop, step}).type();
  body(append(Op::begin_for, type, {coerce(first, type), coerce(stop, type), coerce(step, type)}));
  append(Op::end_for, {});
}

void Builder::when(Value condition, FunctionRef<void()> body) {
  append(Op::begin_if, {}, {condition});
  body();
  append(Op::end_if, {});
}

void Builder::when(Value condition, FunctionRef<void()> body, FunctionRef<void()> otherwise) {
  when(condition, [&] {
    body();
    append(Op::begin_else, {});
    otherwise();
  });
}

Value apply(Op op, std::initializer_list<Term> terms) {
  const Value widest = leader(terms);
  Builder& builder = widest.builder();
  const Type type = widest.type();
  Instruction instruction{.op = op, .type = info(op).form == Form::comparison ? type.with(bool_) : type};
  int position = 0;
  for (const Term& term : terms) instruction.operands[position++] = builder.coerce(term, type).id();
  return builder.append(instruction);
}

Value select(Value condition, Term if_true, Term if_false) {
  Builder& builder = condition.builder();
  const Type type = leader({condition, if_true, if_false}).type().with(leader({if_true, if_false}).dtype());
  return builder.append(
      Op::select, type,
      {builder.coerce(condition, type), builder.coerce(if_true, type), builder.coerce(if_false, type)});
}

Value cast(Value value, DType dtype) {
  // Widening a small float loses nothing, so narrowing it again only undoes that.
  const std::vector<Instruction>& body = value.builder().kernel().body;
  const Instruction& source = body[value.id()];
  if (accumulator_of(dtype) != dtype && source.op == Op::cast && source.type.dtype == float32 &&
      body[source.operands[0]].type.dtype == dtype) {
    return {&value.builder(), source.operands[0]};
  }
  return value.dtype() == dtype ? value : value.builder().append(Op::cast, value.type().with(dtype), {value});
}

Value bitcast(Value value, DType dtype) {
  return value.dtype() == dtype ? value
                                : value.builder().append(Op::bitcast, value.type().with(dtype), {value});
}

Value splat(Value value, int lanes) { return value.builder().coerce(value, vector_of(value.dtype(), lanes)); }

Value extract(Value value, int lane) {
  return value.lanes() == 1 ? value : value.builder().append(Op::extract, {value.dtype()}, {value}, lane);
}

Value reduce_lanes(Op combine, Value value) {
  if (value.lanes() == 1) return value;
  return value.builder().append(Op::reduce_lanes, {value.dtype()}, {value},
                                static_cast<std::uint64_t>(combine));
}

Value shift_lanes(Value value, int distance, Term below) {
  const Value filling = value.builder().coerce(below, value.type());
  if (distance == value.lanes()) return filling;
  return value.builder().append(Op::shift_lanes, value.type(), {value, filling}, distance);
}

Value make_complex(Term real, Term imaginary) {
  const Value widest = leader({real, imaginary});
  Builder& builder = widest.builder();
  const Type type = widest.type();
  return builder.append(Op::make_complex, type.with(complex_dtype_of(type.dtype)),
                        {builder.coerce(real, type), builder.coerce(imaginary, type)});
}

Value real_part(Value z) { return part_of(z, 0); }
Value imaginary_part(Value z) { return part_of(z, 1); }

}  // namespace raddle::ir
