#include "codegen/wgsl_values.h"

#include <bit>
#include <cmath>

#include "codegen/hidden_negation.h"
#include "codegen/wgsl_emitter.h"
#include "core/fail.h"
#include "core/numbers.h"

namespace raddle::codegen {
namespace {

using ir::Op;

bool is_pair(DType dtype) { return size_of(dtype) == 8; }
std::uint32_t mask_of(DType dtype) { return ~0U >> (32 - 8 * size_of(dtype)); }

}  // namespace

std::string_view WgslValues::register_type(DType dtype) {
  if (is_pair(dtype)) return "vec2<u32>";
  if (dtype == bool_ || dtype == float32) return type_name(dtype);
  return is_signed(dtype) ? "i32" : "u32";
}

std::string WgslValues::argument_pair(int position) {
  const int pair = static_cast<int>(sizeof(WgslHeader) / 8) + position;
  return text("arguments[{}].{}", pair / 2, pair % 2 == 0 ? "xy" : "zw");
}

std::string WgslValues::scalar_argument(int slot) const {
  return argument_pair(kernel().binding_count + slot);
}

std::string WgslValues::reinterpretation(DType dtype, const std::string& bits) const {
  if (dtype == bool_) return text("(({} & 0xffu) != 0u)", bits);
  if (dtype == float32 || dtype == int32) return text("bitcast<{}>({})", type_name(dtype), bits);
  if (size_of(dtype) >= 4) return bits;
  if (!is_signed(dtype)) return text("({} & 0x{:x}u)", bits, mask_of(dtype));
  return text("(bitcast<i32>({0} << {1}u) >> {1}u)", bits, 32 - 8 * size_of(dtype));
}

std::string WgslValues::low_word(DType dtype, const std::string& value) {
  if (is_pair(dtype)) return value + ".x";
  if (dtype == bool_) return text("u32({})", value);
  return register_type(dtype) == "u32" ? value : text("bitcast<u32>({})", value);
}

std::string WgslValues::bits_of(DType dtype, const std::string& value) {
  if (is_pair(dtype)) return value;
  const std::string word = low_word(dtype, value);
  return is_signed(dtype) && size_of(dtype) < 4 ? text("({} & 0x{:x}u)", word, mask_of(dtype)) : word;
}

std::string WgslValues::literal(DType dtype, std::uint64_t bits) const {
  const auto low = static_cast<std::uint32_t>(bits);
  if (dtype == bool_) return low != 0 ? "true" : "false";
  if (is_pair(dtype)) return text("vec2(0x{:x}u, 0x{:x}u)", low, bits >> 32);
  if (is_signed(dtype)) return text("i32({})", from_bits(bits, dtype).as<std::int64_t>());
  if (dtype != float32) return text("0x{:x}u", low);
  // A constant that is not finite is an error, and one that is zero invites `x * 0 = 0`.
  return text(std::isnormal(std::bit_cast<float>(low)) ? "bitcast<f32>(0x{:x}u)" : "rd_hidden(0x{:x}u)", low);
}

std::string WgslValues::conversion(DType from, DType to, const std::string& value) const {
  if (from == to) return value;
  // `x * f32(b)` would become a selection, and lose the NaN of `x * 0`.
  if (from == bool_) return conversion(uint32, to, text("(u32({}) ^ arguments[0].x)", value));
  if (is_narrow_float(from)) return conversion(float32, to, text("rd_from_{}({})", from, value));
  if (is_narrow_float(to)) return text("rd_to_{}({})", to, conversion(from, float32, value));
  if (to == bool_) {
    if (from == float32) return text("((bitcast<u32>({}) << 1u) != 0u)", value);
    return text(is_pair(from) ? "any({} != vec2(0u))" : "({} != 0)", value);
  }
  if (to == float32) return is_pair(from) ? text("rd_from_{}({})", from, value) : text("f32({})", value);
  if (from == float32) {
    if (size_of(to) >= 4) return text("rd_to_{}({})", to, value);
    return text("{}(clamp(rd_to_int32({}), {}, {}))", register_type(to), value, lowest_of(to).as<int>(),
                highest_of(to).as<int>());
  }
  if (!is_pair(to)) return reinterpretation(to, low_word(from, value));
  if (is_pair(from)) return value;
  return is_signed(from) ? text("rd_extend({})", value) : text("vec2({}, 0u)", low_word(from, value));
}

std::string WgslValues::unary(Op op, DType dtype, const std::string& x) const {
  if (dtype == bool_) return "!" + x;
  if (dtype == float32) {
    if (op == Op::negate) return text("-rd_apart({})", x);
    if (op == Op::reciprocal) return text("1.0 / rd_apart({})", x);
    // Where WGSL's own function is too inexact.
    const bool is_ours = op == Op::sqrt || ir::info(op).form == ir::Form::math;
    return text("{}{}({})", is_ours ? "rd_" : "", ir::info(op).name, x);
  }
  if (op == Op::bit_not) return reinterpretation(dtype, "~" + (is_pair(dtype) ? x : low_word(dtype, x)));
  const std::string zero = literal(dtype, 0);
  std::string negated = binary(Op::subtract, dtype, zero, x);
  if (op == Op::negate) return negated;
  return is_signed(dtype) ? text("select({}, {}, {})", x, negated, binary(Op::less, dtype, x, zero)) : x;
}

std::string WgslValues::float_binary(Op op, const std::string& a, const std::string& b) const {
  if (op == Op::equal || op == Op::not_equal) {
    // `!=` may be false for NaN, and `x == x` may be folded.
    const std::string is_equal = a == b ? text("rd_is_number({})", a) : text("({} == {})", a, b);
    return op == Op::equal ? is_equal : "!" + is_equal;
  }
  if (op == Op::divide || op == Op::modulo || infix_symbol(op).empty())
    return text("rd_{}({}, {})", ir::info(op).name, a, b);
  return text("({} {} {})", a, infix_symbol(op), b);
}

std::string WgslValues::binary(Op op, DType dtype, const std::string& a, const std::string& b) const {
  if (dtype == float32) return float_binary(op, a, b);
  const std::string_view symbol = infix_symbol(op);
  const ir::Form form = ir::info(op).form;
  if (is_pair(dtype)) {
    if (form == ir::Form::bits) return text("({} {} {})", a, symbol, b);
    if (op == Op::equal || op == Op::not_equal)
      return text("{}({} {} {})", op == Op::equal ? "all" : "any", a, symbol, b);
    const bool ignores_sign =
        op == Op::add || op == Op::subtract || op == Op::multiply || op == Op::shift_left;
    return text("rd_{}_{}({}, {})", ir::info(op).name, ignores_sign ? uint64 : dtype, a, b);
  }
  if (dtype == bool_) {
    if (op == Op::less || op == Op::less_equal) return text("(u32({}) {} u32({}))", a, symbol, b);
    return text("({} {} {})", a, op == Op::bit_xor ? "!=" : symbol, b);
  }
  if (symbol.empty()) return text("{}({}, {})", op == Op::minimum ? "min" : "max", a, b);
  // wgpu turns `%` into an instruction that Vulkan leaves undefined for negative operands.
  if (op == Op::modulo && is_signed(dtype)) return text("({0} - {0} / {1} * {1})", a, b);
  std::string result = text("({} {} {})", a, symbol, form == ir::Form::shift ? low_word(dtype, b) : b);
  const bool may_outgrow = op == Op::add || op == Op::subtract || op == Op::multiply || op == Op::shift_left;
  return may_outgrow && size_of(dtype) < 4 ? reinterpretation(dtype, low_word(dtype, result)) : result;
}

/// WGSL lets a compiler turn `(x + c) - c` into `x`, which undoes every deliberate rounding.
std::string WgslValues::minuend(ir::ValueId id, int index) const {
  const Op op = at(id).op;
  const bool is_sum = op == Op::add || op == Op::subtract || op == Op::fma;
  return is_sum ? text("rd_rounded({})", lane(id, index)) : lane(id, index);
}

std::string WgslValues::lane(ir::ValueId id, int index) const {
  if (lanes_per_part(at(id).type) == 1) return part(id, index);
  return text(index % 2 == 1 ? "({} >> 16u)" : "({} & 0xffffu)", part(id, index / 2));
}

std::string WgslValues::lane_expression(const ir::Instruction& instruction, int index) const {
  const DType dtype = instruction.type.dtype;
  const auto operand = [&](int position) { return lane(instruction.operands[position], index); };
  if (const ir::ValueId negated = negated_integer(kernel(), instruction); negated != ir::no_value)
    return binary(Op::subtract, dtype, reinterpretation(dtype, "arguments[0].x"), lane(negated, index));
  switch (instruction.op) {
    case Op::argument: {
      const std::string pair = scalar_argument(static_cast<int>(instruction.immediate));
      return is_pair(dtype) ? pair : reinterpretation(dtype, pair + ".x");
    }
    case Op::group_id: return conversion(uint32, dtype, "group");
    case Op::thread_id: return "i32(thread)";
    case Op::iota: return literal(dtype, index);
    case Op::bitcast:
      return reinterpretation(dtype, bits_of(at(instruction.operands[0]).type.dtype, operand(0)));
    case Op::select: return text("select({2}, {1}, {0})", operand(0), operand(1), operand(2));
    case Op::fma: return text("fma({}, {}, {})", operand(0), operand(1), operand(2));
    case Op::shuffle_xor:
      return text(dtype == bool_ ? "(subgroupShuffleXor(u32({}), {}u) != 0u)" : "subgroupShuffleXor({}, {}u)",
                  operand(0), instruction.immediate);
    case Op::subtract:
      if (dtype != float32) break;
      return float_binary(Op::subtract, minuend(instruction.operands[0], index),
                          text("rd_apart({})", operand(1)));
    default: break;
  }
  return CWriter::lane_expression(instruction, index);
}

void WgslValues::define_parts(ir::ValueId id, FunctionRef<std::string(int)> expression) {
  for (int i = 0; i < part_count(at(id).type); ++i)
    line("{} {} = {};", at(id).op == Op::variable ? "var" : "let", part(id, i), expression(i));
}

void WgslValues::define_lanes(ir::ValueId id, FunctionRef<std::string(int)> expression) {
  if (lanes_per_part(at(id).type) == 1) return define_parts(id, expression);
  define_parts(id, [&](int i) { return text("{} | ({} << 16u)", expression(2 * i), expression(2 * i + 1)); });
}

void WgslValues::matrix_instruction(ir::ValueId id) {
  fail<DeviceError>("WGSL has no {} instruction.", ir::info(at(id).op).name);
}

void WgslValues::write(ir::ValueId id) {
  const ir::Instruction& instruction = at(id);
  if (instruction.op != Op::begin_for) return CWriter::write(id);
  const auto& [first, stop, step] = instruction.operands;
  const DType dtype = instruction.type.dtype;
  const std::string counter = part(id, 0);
  line("for (var {0} = {1}; {2}; {0} = {3}) {{", counter, part(first, 0),
       binary(Op::less, dtype, counter, part(stop, 0)), binary(Op::add, dtype, counter, part(step, 0)));
  indent(1);
}

}  // namespace raddle::codegen
