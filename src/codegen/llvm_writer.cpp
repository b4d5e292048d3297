#include "codegen/llvm_writer.h"

#include <bit>
#include <cmath>

#include "core/numbers.h"

namespace raddle::codegen {
namespace {

using ir::Op;
using ir::Type;

std::string scalar_type(DType dtype) {
  if (dtype == float32) return "float";
  if (dtype == float64) return "double";
  return text("i{}", dtype == bool_ ? 1 : 8 * size_of(dtype));
}

std::string with_lanes(const std::string& scalar, int lanes) {
  return lanes == 1 ? scalar : text("<{} x {}>", lanes, scalar);
}

LlvmValue number(Type type, Scalar value) { return llvm_constant(type, to_bits(value, type.dtype)); }

bool is_ordered_constant(const LlvmValue& x) {
  return x.is_constant && !std::isnan(from_bits(x.bits, x.type.dtype).as<double>());
}

/// The literal whose lanes are `element(0)`, `element(1)` and so on.
template <typename Element>
std::string literal(Type type, Element element) {
  if (type.lanes == 1) return element(0);
  const std::string scalar = scalar_type(type.dtype);
  std::string lanes;
  for (int i = 0; i < type.lanes; ++i)
    lanes.append(i == 0 ? "<" : ", ").append(scalar).append(" ").append(element(i));
  return lanes + ">";
}

}  // namespace

std::string llvm_type(Type type) { return with_lanes(scalar_type(type.dtype), type.lanes); }

std::string llvm_suffix(Type type) {
  const bool is_float = type.dtype == float32 || type.dtype == float64;
  const std::string scalar = is_float ? text("f{}", 8 * size_of(type.dtype)) : scalar_type(type.dtype);
  return type.lanes == 1 ? scalar : text("v{}{}", type.lanes, scalar);
}

LlvmValue llvm_constant(Type type, std::uint64_t bits) {
  if (bits == 0) return {type, "zeroinitializer", true, bits};
  std::string element = text("{}", bits);
  if (type.dtype == float64) element = text("0x{:016X}", bits);
  if (type.dtype == float32) {
    // A float is written as the double of equal value. A conversion would change a signalling NaN.
    const auto value = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    const std::uint64_t nan = (bits >> 31 << 63) | (std::uint64_t{0x7ff} << 52) | ((bits & 0x7fffff) << 29);
    element = text("0x{:016X}", std::isnan(value) ? nan : std::bit_cast<std::uint64_t>(double{value}));
  }
  return {type, literal(type, [&](int) { return element; }), true, bits};
}

LlvmValue llvm_sequence(Type type, int first) {
  return {type, literal(type, [&](int lane) { return text("{}", first + lane); })};
}

void LlvmWriter::start_block(const std::string& label) { body_.append(label).append(":\n"); }

void LlvmWriter::branch(const LlvmValue& condition, const std::string& if_true, const std::string& if_false) {
  line("br {}, label %{}, label %{}", condition.typed(), if_true, if_false);
}

// The test is at the bottom, with a copy in front, which is the form that LLVM's loop passes expect.
LlvmWriter::Loop LlvmWriter::begin_loop(const LlvmValue& first, const LlvmValue& stop,
                                        const LlvmValue& step) {
  const std::string label = fresh("loop");
  branch(compare(Op::less, first, stop), label + ".enter", label + ".end");
  start_block(label + ".enter");
  jump(label);
  start_block(label);
  return {define(first.type, "phi {0} [{1}, %{2}.enter], [%{2}.next, %{2}.latch]", llvm_type(first.type),
                 first.name, label),
          stop, step, label};
}

void LlvmWriter::end_loop(const Loop& loop) {
  jump(loop.label + ".latch");
  start_block(loop.label + ".latch");
  const LlvmValue next{loop.counter.type, text("%{}.next", loop.label)};
  line("{} = add {} {}, {}", next.name, is_signed(next.type.dtype) ? "nsw" : "nuw", loop.counter.typed(),
       loop.step.name);
  branch(compare(Op::less, next, loop.stop), loop.label, loop.label + ".end");
  start_block(loop.label + ".end");
}

std::string LlvmWriter::allocate(std::string_view type, int alignment) {
  std::string name = fresh("%stack");
  allocations_ += text("  {} = alloca {}, align {}\n", name, type, alignment);
  return name;
}

std::string LlvmWriter::call(std::string_view result, std::string_view function,
                             std::initializer_list<std::string> arguments) {
  std::string types;
  std::string list;
  for (const std::string& argument : arguments) {
    const std::size_t type_size = argument.front() == '<' ? argument.find('>') + 1 : argument.find(' ');
    types.append(types.empty() ? "" : ", ").append(argument, 0, type_size);
    list.append(list.empty() ? "" : ", ").append(argument);
  }
  // LLVM would turn some library calls into others that the process may not offer.
  const std::string_view attributes = function.starts_with("llvm.") ? "" : " nobuiltin nounwind";
  declarations_.insert(text("declare {} @{}({}){}\n", result, function, types, attributes));
  if (result != "void") return assign("call {} @{}({})", result, function, list);
  line("call void @{}({})", function, list);
  return {};
}

std::string LlvmWriter::finish() const {
  std::string result = text("{{\n{}{}  ret void\n}}\n", allocations_, body_);
  for (const std::string& declaration : declarations_) result += declaration;
  return result;
}

LlvmValue LlvmWriter::binary(std::string_view instruction, const LlvmValue& a, const LlvmValue& b) {
  return define(a.type, "{} {}, {}", instruction, a.typed(), b.name);
}

LlvmValue LlvmWriter::convert(std::string_view instruction, const LlvmValue& x, DType dtype) {
  const Type type = x.type.with(dtype);
  return define(type, "{} {} to {}", instruction, x.typed(), llvm_type(type));
}

LlvmValue LlvmWriter::select(const LlvmValue& condition, const LlvmValue& if_true,
                             const LlvmValue& if_false) {
  return define(if_true.type, "select {}, {}, {}", condition.typed(), if_true.typed(), if_false.typed());
}

LlvmValue LlvmWriter::compare(Op op, const LlvmValue& a, const LlvmValue& b) {
  const bool is_float = is_floating(a.type.dtype);
  const std::string_view order = is_float ? "o" : is_signed(a.type.dtype) ? "s" : "u";
  std::string predicate = text("{}{}", order, op == Op::less ? "lt" : "le");
  if (op == Op::equal) predicate = is_float ? "oeq" : "eq";
  if (op == Op::not_equal) predicate = is_float ? "une" : "ne";
  return define(a.type.with(bool_), "{} {} {}, {}", is_float ? "fcmp" : "icmp", predicate, a.typed(), b.name);
}

LlvmValue LlvmWriter::apply(Op op, const LlvmValue& a, const LlvmValue& b, const LlvmValue& c) {
  if (ir::info(op).form == ir::Form::comparison) return compare(op, a, b);
  return is_floating(a.type.dtype) ? apply_to_floats(op, a, b, c) : apply_to_integers(op, a, b);
}

LlvmValue LlvmWriter::apply_to_floats(Op op, const LlvmValue& a, const LlvmValue& b, const LlvmValue& c) {
  const auto intrinsic = [&](std::string_view name, std::initializer_list<std::string> arguments) {
    return LlvmValue{a.type,
                     call(llvm_type(a.type), text("llvm.{}.{}", name, llvm_suffix(a.type)), arguments)};
  };
  switch (op) {
    case Op::negate: return define(a.type, "fneg {}", a.typed());
    case Op::add: return binary("fadd", a, b);
    case Op::subtract: return binary("fsub", a, b);
    case Op::multiply: return binary("fmul", a, b);
    case Op::divide: return binary("fdiv", a, b);
    case Op::minimum:
    case Op::maximum: return float_extreme(op, a, b);
    case Op::fma: return intrinsic("fmuladd", {a.typed(), b.typed(), c.typed()});
    case Op::abs: return intrinsic("fabs", {a.typed()});
    case Op::round: return intrinsic("nearbyint", {a.typed()});
    case Op::sqrt:
    case Op::floor:
    case Op::ceil:
    case Op::trunc: return intrinsic(ir::info(op).name, {a.typed()});
    default: return call_for_each_lane(op, a, b);
  }
}

// x86's instructions are exactly `a < b ? a : b`, so they pass a NaN in `b`. Only one in `a` costs more.
LlvmValue LlvmWriter::float_extreme(Op op, const LlvmValue& a, const LlvmValue& b) {
  if (is_ordered_constant(b) && !is_ordered_constant(a)) return float_extreme(op, b, a);
  LlvmValue chosen = select(op == Op::minimum ? compare(Op::less, a, b) : compare(Op::less, b, a), a, b);
  if (is_ordered_constant(a)) return chosen;
  return select(compare(Op::not_equal, a, a), a, chosen);
}

// A loop over a stack copy compiles much faster than a call for each lane would.
LlvmValue LlvmWriter::call_for_each_lane(Op op, const LlvmValue& a, const LlvmValue& b) {
  const std::string scalar = scalar_type(a.type.dtype);
  const std::string function =
      text("{}{}", op == Op::modulo ? "fmod" : ir::info(op).name, a.type.dtype == float32 ? "f" : "");
  const bool is_binary = ir::info(op).operands == 2;
  const auto call_once = [&](const std::string& x, const std::string& y) {
    return is_binary ? call(scalar, function, {x, y}) : call(scalar, function, {x});
  };
  if (a.type.lanes == 1) return {a.type, call_once(a.typed(), b.typed())};

  const std::string results = allocate(llvm_type(a.type), 64);
  const std::string seconds = is_binary ? allocate(llvm_type(a.type), 64) : "";
  line("store {}, ptr {}, align 64", a.typed(), results);
  if (is_binary) line("store {}, ptr {}, align 64", b.typed(), seconds);
  const Loop loop = begin_loop(number({int64}, 0), number({int64}, a.type.lanes), number({int64}, 1));
  const auto place = [&](const std::string& array) {
    return assign("getelementptr {}, ptr {}, {}", scalar, array, loop.counter.typed());
  };
  const auto load = [&](const std::string& at) {
    return define({a.type.dtype}, "load {}, ptr {}", scalar, at).typed();
  };
  const std::string result = place(results);
  const std::string first = load(result);
  line("store {} {}, ptr {}", scalar, call_once(first, is_binary ? load(place(seconds)) : ""), result);
  end_loop(loop);
  return define(a.type, "load {}, ptr {}, align 64", llvm_type(a.type), results);
}

LlvmValue LlvmWriter::apply_to_integers(Op op, const LlvmValue& a, const LlvmValue& b) {
  const bool has_sign = is_signed(a.type.dtype);
  const auto extreme = [&](std::string_view name, const LlvmValue& other) {
    const std::string function = text("llvm.{}{}.{}", has_sign ? "s" : "u", name, llvm_suffix(a.type));
    return LlvmValue{a.type, call(llvm_type(a.type), function, {a.typed(), other.typed()})};
  };
  switch (op) {
    case Op::negate: return binary("sub", number(a.type, 0), a);
    case Op::abs: return has_sign ? extreme("max", apply(Op::negate, a)) : a;
    case Op::add: return binary("add", a, b);
    case Op::subtract: return binary("sub", a, b);
    case Op::multiply: return binary("mul", a, b);
    case Op::minimum: return extreme("min", b);
    case Op::maximum: return extreme("max", b);
    case Op::bit_not: return binary("xor", a, number(a.type, -1));
    case Op::bit_and: return binary("and", a, b);
    case Op::bit_or: return binary("or", a, b);
    case Op::bit_xor: return binary("xor", a, b);
    case Op::shift_left: return binary("shl", a, b);
    case Op::shift_right: return binary(has_sign ? "ashr" : "lshr", a, b);
    default: return divide_integers(op, a, b);
  }
}

LlvmValue LlvmWriter::divide_integers(Op op, const LlvmValue& a, const LlvmValue& b) {
  const DType dtype = a.type.dtype;
  if (a.type.lanes == 1 || b.is_constant || size_of(dtype) == 8) {
    return binary(text("{}{}", is_signed(dtype) ? "s" : "u", op == Op::divide ? "div" : "rem"), a, b);
  }
  // Vectors have no integer division, but a float with more bits than the operands truncates to the same.
  const DType exact = size_of(dtype) == 4 ? float64 : float32;
  const LlvmValue dividend = cast(a, exact);
  const LlvmValue ratio = binary("fdiv", dividend, cast(b, exact));
  LlvmValue quotient = convert(is_signed(dtype) ? "fptosi" : "fptoui", ratio, dtype);
  if (op == Op::divide) return quotient;
  return binary("sub", a, binary("mul", quotient, b));
}

LlvmValue LlvmWriter::cast(const LlvmValue& x, DType dtype) {
  const DType from = x.type.dtype;
  if (from == dtype) return x;
  const std::string half = with_lanes("half", x.type.lanes);
  const Type type = x.type.with(dtype);
  if (from == float16) {
    return define(type, "fpext {} {} to {}", half, assign("bitcast {} to {}", x.typed(), half),
                  llvm_type(type));
  }
  if (dtype == float16) {
    return define(type, "bitcast {} {} to {}", half, assign("fptrunc {} to {}", x.typed(), half),
                  llvm_type(type));
  }
  if (dtype == bool_) return compare(Op::not_equal, x, number(x.type, 0));
  if (from == bool_) return select(x, number(type, 1), number(type, 0));
  if (is_floating(from)) {
    return is_floating(dtype) ? convert(dtype == float64 ? "fpext" : "fptrunc", x, dtype)
                              : saturate(x, dtype);
  }
  if (is_floating(dtype)) return convert(is_signed(from) ? "sitofp" : "uitofp", x, dtype);
  if (size_of(dtype) == size_of(from)) return {type, x.name, x.is_constant, x.bits};
  return convert(size_of(dtype) < size_of(from) ? "trunc" : is_signed(from) ? "sext" : "zext", x, dtype);
}

// LLVM's own saturating conversion goes lane by lane on x86. The plain one is poison only in the lanes that
// are then replaced.
LlvmValue LlvmWriter::saturate(const LlvmValue& x, DType dtype) {
  LlvmValue result = convert(is_signed(dtype) ? "fptosi" : "fptoui", x, dtype);
  const auto replace = [&](const LlvmValue& where, Scalar with) {
    result = select(where, number(result.type, with), result);
  };
  replace(compare(Op::less_equal, number(x.type, highest_of(dtype)), x), highest_of(dtype));
  replace(compare(Op::less_equal, x, number(x.type, lowest_of(dtype))), lowest_of(dtype));
  replace(compare(Op::not_equal, x, x), 0);
  return result;
}

LlvmValue LlvmWriter::splat(const LlvmValue& x, Type type) {
  if (type.lanes == 1) return x;
  const LlvmValue first = define(type, "insertelement {} poison, {}, i32 0", llvm_type(type), x.typed());
  return define(type, "shufflevector {}, {} poison, <{} x i32> zeroinitializer", first.typed(),
                llvm_type(type), type.lanes);
}

LlvmValue LlvmWriter::extract(const LlvmValue& x, std::uint64_t lane) {
  return x.type.lanes == 1 ? x : define({x.type.dtype}, "extractelement {}, i32 {}", x.typed(), lane);
}

LlvmValue LlvmWriter::shuffle(std::span<const LlvmValue> sources, std::span<const int> picks) {
  const Type type = sources[0].type;
  LlvmValue result = llvm_constant(type, 0);
  for (int source = 0; source < std::ssize(sources); ++source) {
    const std::string mask = literal(type.with(int32), [&](int lane) {
      return text("{}", picks[lane] / type.lanes == source ? type.lanes + picks[lane] % type.lanes : lane);
    });
    result = define(type, "shufflevector {}, {}, {} {}", result.typed(), sources[source].typed(),
                    llvm_type(type.with(int32)), mask);
  }
  return result;
}

LlvmValue LlvmWriter::reduce_lanes(Op combine, LlvmValue x) {
  if (x.type.dtype == bool_ && x.type.lanes > 1) {
    const std::string function =
        text("llvm.vector.reduce.{}.{}", combine == Op::bit_and ? "and" : "or", llvm_suffix(x.type));
    return {{bool_}, call("i1", function, {x.typed()})};
  }
  while (x.type.lanes > 1) {
    const Type half{x.type.dtype, static_cast<std::uint16_t>(x.type.lanes / 2)};
    const auto part = [&](int first) {
      if (half.lanes == 1) return extract(x, first);
      return define(half, "shufflevector {}, {} poison, {}", x.typed(), llvm_type(x.type),
                    llvm_sequence(half.with(int32), first).typed());
    };
    const LlvmValue low = part(0);
    x = apply(combine, low, part(half.lanes));
  }
  return x;
}

}  // namespace raddle::codegen
