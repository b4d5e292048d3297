#include "codegen/c_writer.h"

#include "core/fail.h"
#include "core/numbers.h"

namespace raddle::codegen {

using ir::Op;

std::string CWriter::reinterpretation(DType dtype, const std::string& bits) const {
  if (dtype == float32 || dtype == float64) return text("rd_{}_from_bits({})", type_name(dtype), bits);
  if (dtype == bool_) return text("(u8({}) != 0)", bits);
  return text("{}({})", type_name(dtype), bits);
}

std::string CWriter::literal(DType dtype, std::uint64_t bits) const {
  return reinterpretation(dtype, text("0x{:x}{}", bits, size_of(dtype) == 8 ? "ull" : "u"));
}

std::string CWriter::conversion(DType from, DType to, const std::string& value) const {
  if (is_narrow_float(from)) return conversion(float32, to, text("rd_from_{}({})", name_of(from), value));
  if (is_narrow_float(to)) return text("rd_to_{}(f32({}))", name_of(to), value);
  if (to == bool_) return text("({} != 0)", value);
  if (is_floating(from) && is_integer(to)) {
    return text("rd_saturate({}, {}, {})", value, literal(to, to_bits(lowest_of(to), to)),
                literal(to, to_bits(highest_of(to), to)));
  }
  return text("{}({})", type_name(to), value);
}

std::string_view CWriter::infix_symbol(Op op) {
  switch (op) {
    case Op::add: return "+";
    case Op::subtract: return "-";
    case Op::multiply: return "*";
    case Op::divide: return "/";
    case Op::modulo: return "%";
    case Op::bit_and: return "&";
    case Op::bit_or: return "|";
    case Op::bit_xor: return "^";
    case Op::shift_left: return "<<";
    case Op::shift_right: return ">>";
    case Op::equal: return "==";
    case Op::not_equal: return "!=";
    case Op::less: return "<";
    case Op::less_equal: return "<=";
    default: return {};
  }
}

std::string CWriter::unary(Op op, DType dtype, const std::string& x) const {
  const std::string_view type = type_name(dtype);
  if (op == Op::bit_not) return dtype == bool_ ? text("!{}", x) : text("{}(~{})", type, x);
  if (is_floating(dtype)) return op == Op::negate ? text("-{}", x) : text("rd_{}({})", ir::info(op).name, x);
  std::string negated = binary(Op::subtract, dtype, "0", x);
  if (op == Op::negate) return negated;
  return is_signed(dtype) ? text("({} < 0 ? {} : {})", x, negated, x) : x;
}

std::string_view CWriter::type_name(DType dtype) {
  static constexpr std::array<std::string_view, primitive_dtypes.size()> names = {
      "bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "u16", "u16", "f32", "f64"};
  return names[static_cast<int>(dtype)];
}

std::string_view CWriter::stored_type_name(DType dtype) { return type_name(dtype == bool_ ? uint8 : dtype); }

int CWriter::lanes_per_part(ir::Type type) { return is_narrow_float(type.dtype) && type.lanes > 1 ? 2 : 1; }

std::string_view CWriter::part_type_name(ir::Type type) {
  return type_name(lanes_per_part(type) == 2 ? uint32 : type.dtype);
}

std::string CWriter::parts(ir::ValueId id) const {
  std::string list = part(id, 0);
  for (int i = 1; i < part_count(at(id).type); ++i) list += ", " + part(id, i);
  return list;
}

std::string CWriter::lane(ir::ValueId id, int index) const {
  if (lanes_per_part(at(id).type) == 1) return part(id, index);
  return text("u16({}{})", part(id, index / 2), index % 2 == 1 ? " >> 16" : "");
}

void CWriter::define_parts(ir::ValueId id, FunctionRef<std::string(int)> expression) {
  const ir::Type type = at(id).type;
  for (int i = 0; i < part_count(type); ++i)
    line("{} {} = {};", part_type_name(type), part(id, i), expression(i));
}

void CWriter::define_lanes(ir::ValueId id, FunctionRef<std::string(int)> expression) {
  if (lanes_per_part(at(id).type) == 1) return define_parts(id, expression);
  define_parts(
      id, [&](int i) { return text("u32({}) | u32({}) << 16", expression(2 * i), expression(2 * i + 1)); });
}

void CWriter::define_rounded(ir::ValueId id, ir::ValueId source) {
  define_parts(id, [&](int i) {
    return text("rd_to_{}_pair({}, {})", at(id).type.dtype, part(source, 2 * i), part(source, 2 * i + 1));
  });
}

std::string CWriter::binary(Op op, DType dtype, const std::string& a, const std::string& b) const {
  const std::string_view symbol = infix_symbol(op);
  if (symbol.empty() || (op == Op::modulo && is_floating(dtype))) {
    return text("rd_{}({}, {})", ir::info(op).name, a, b);
  }
  if (is_floating(dtype) || ir::info(op).form == ir::Form::comparison)
    return text("({} {} {})", a, symbol, b);
  // Signed overflow is undefined in C, so what can wrap is computed unsigned.
  if (op == Op::add || op == Op::subtract || op == Op::multiply || op == Op::shift_left) {
    return text("{0}({1}({2}) {3} {1}({4}))", type_name(dtype), size_of(dtype) == 8 ? "u64" : "u32", a,
                symbol, b);
  }
  return text("{}({} {} {})", type_name(dtype), a, symbol, b);
}

std::string CWriter::lane_expression(const ir::Instruction& instruction, int index) const {
  const DType dtype = instruction.type.dtype;
  const auto operand = [&](int position) { return lane(instruction.operands[position], index); };
  const ir::ValueId first = instruction.operands[0];
  const DType from = first == ir::no_value ? dtype : at(first).type.dtype;
  const auto immediate = static_cast<int>(instruction.immediate);
  switch (instruction.op) {
    case Op::constant: return literal(dtype, instruction.immediate);
    case Op::argument: return reinterpretation(dtype, scalar_argument(immediate));
    case Op::input: return text(instruction.type.lanes > 1 ? "input{}[{}]" : "input{}", immediate, index);
    case Op::group_id: return "rd_group_id()";
    case Op::thread_id: return "rd_thread_id()";
    case Op::iota: return std::to_string(index);
    case Op::splat: return part(first, 0);
    case Op::extract: return lane(first, immediate);
    case Op::shift_lanes:
      return index >= immediate ? lane(first, index - immediate)
                                : lane(instruction.operands[1], index + instruction.type.lanes - immediate);
    case Op::cast: return conversion(from, dtype, operand(0));
    case Op::bitcast:
      return reinterpretation(dtype, from == accumulator_of(from) && is_floating(from)
                                         ? text("rd_to_bits({})", operand(0))
                                         : operand(0));
    case Op::select: return text("({} ? {} : {})", operand(0), operand(1), operand(2));
    case Op::fma: return text("rd_fma({}, {}, {})", operand(0), operand(1), operand(2));
    case Op::shuffle_xor: return text("rd_shuffle_xor({}, {})", operand(0), immediate);
    case Op::reduce_lanes: {
      std::vector<std::string> terms(at(first).type.lanes);
      for (std::size_t i = 0; i < terms.size(); ++i) terms[i] = lane(first, static_cast<int>(i));
      for (std::size_t half = terms.size() / 2; half > 0; half /= 2) {
        for (std::size_t i = 0; i < half; ++i) {
          terms[i] = binary(static_cast<Op>(immediate), dtype, terms[i], terms[i + half]);
        }
      }
      return terms[0];
    }
    default: break;
  }
  if (ir::info(instruction.op).operands == 1) return unary(instruction.op, dtype, operand(0));
  return binary(instruction.op, from, operand(0), operand(1));
}

std::string CWriter::read(int memory, const std::string& index) const {
  return text("m{}[{}]", memory, index);
}

std::string CWriter::assign(int memory, const std::string& index, const std::string& value) const {
  return text("m{}[{}] = {};", memory, index, value);
}

void CWriter::write_memory_access(ir::ValueId id) {
  const ir::Instruction& access = at(id);
  const bool loads = access.op == Op::load;
  const ir::ValueId index = access.operands[0];
  const ir::ValueId count = access.operands[loads ? 1 : 2];
  const ir::Type type = loads ? access.type : at(access.operands[1]).type;
  const bool scattered = at(index).type.lanes > 1;
  const bool in_registers = kernel_.memories[access.memory].space == ir::Space::local;
  if (type.lanes > 1 && !scattered && count == ir::no_value && !in_registers) {
    return loads ? vector_load(id) : vector_store(id);
  }
  const auto position = [&](int i) {
    return scattered ? part(index, i) : text("{} + {}", part(index, 0), i);
  };
  if (loads) {
    return define_lanes(id, [&](int i) {
      const std::string element = read(access.memory, position(i));
      return count == ir::no_value ? element : text("({} < {} ? {} : 0)", i, part(count, 0), element);
    });
  }
  for (int i = 0; i < type.lanes; ++i) {
    const std::string guard = count == ir::no_value ? "" : text("if ({} < {}) ", i, part(count, 0));
    line("{}{}", guard, assign(access.memory, position(i), lane(access.operands[1], i)));
  }
}

void CWriter::write(ir::ValueId id) {
  const ir::Instruction& instruction = at(id);
  const auto& [first, second, third] = instruction.operands;
  const ir::ValueId source = first;
  switch (instruction.op) {
    case Op::load:
    case Op::store: return write_memory_access(id);
    case Op::variable:
    case Op::get: return define_parts(id, [&](int i) { return part(source, i); });
    case Op::set:
      for (int i = 0; i < part_count(at(first).type); ++i) line("{} = {};", part(first, i), part(second, i));
      return;
    case Op::begin_for:
      line("RD_LOOP for ({0} {1} = {2}; {1} < {3}; {1} += {4}) {{", type_name(instruction.type.dtype),
           part(id, 0), part(first, 0), part(second, 0), part(third, 0));
      ++depth_;
      return;
    case Op::begin_if:
      line("if ({}) {{", part(first, 0));
      ++depth_;
      return;
    case Op::begin_else:
      --depth_;
      line("}} else {{");
      ++depth_;
      return;
    case Op::end_for:
    case Op::end_if: --depth_; return line("}}");
    case Op::barrier: return line("rd_barrier();");
    case Op::atomic:
      return line("rd_atomic_{}(m{} + {}, {});", ir::op_table[instruction.immediate].name, instruction.memory,
                  part(first, 0), part(second, 0));
    case Op::copy_async:
    case Op::copy_commit:
    case Op::copy_wait:
    case Op::matrix_load:
    case Op::matrix_store:
    case Op::matrix_multiply:
    case Op::matrix_as_left:
    case Op::matrix_row:
    case Op::matrix_column:
    case Op::matrix_reduce_rows: return matrix_instruction(id);
    default: break;
  }
  if (instruction.op == Op::cast && lanes_per_part(instruction.type) == 2 &&
      at(first).type.dtype == float32) {
    return define_rounded(id, first);
  }
  define_lanes(id, [&](int i) { return lane_expression(instruction, i); });
}

std::string CWriter::write_body() {
  for (int memory = 0; memory < std::ssize(kernel_.memories); ++memory) declare_memory(memory);
  for (ir::ValueId id = 0; id < std::ssize(kernel_.body); ++id) write(id);
  return std::move(out_);
}

}  // namespace raddle::codegen
