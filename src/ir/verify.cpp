// Checks the rules that ir.h states, so that passes and back ends can rely on them.

#include <algorithm>
#include <bit>
#include <utility>

#include "core/fail.h"
#include "core/numbers.h"
#include "ir/analysis.h"
#include "ir/passes.h"
#include "ir/print.h"

namespace raddle::ir {
namespace {

bool is_scalar(Type type) { return type.lanes == 1; }
bool is_index(DType dtype) { return dtype == int32 || dtype == int64; }
bool is_scalar_index(Type type) { return is_scalar(type) && is_index(type.dtype); }
bool same_layout(Type a, Type b) { return a.with(b.dtype) == b; }
bool is_float_accumulator(Type type) { return type.role == Role::accumulator && type.dtype == float32; }

bool accepts(Form form, DType dtype) {
  switch (form) {
    case Form::number: return dtype != bool_ && !is_narrow_float(dtype);
    case Form::floating:
    case Form::math: return dtype == float32 || dtype == float64;
    case Form::bits: return !is_floating(dtype);
    case Form::shift: return is_integer(dtype);
    default: return !is_narrow_float(dtype);
  }
}

bool is_identifier(std::string_view name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  return !name.empty() && !is_digit(name.front()) && std::all_of(name.begin(), name.end(), [&](char c) {
    return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  });
}

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel), visible_(kernel.body.size()) {}

  void run() {
    check_declarations();
    for (position_ = 0; position_ < std::ssize(kernel_.body); ++position_) {
      check_operands();
      check_type();
      check_opcode();
      track_scope();
    }
    position_ = blocks_.empty() ? no_value : blocks_.back();
    require(blocks_.empty(), "the block is never closed");
  }

 private:
  const Instruction& current() const { return kernel_.body[position_]; }
  bool has_operand(int slot) const { return current().operands[slot] != no_value; }
  Type operand(int slot) const { return kernel_.body[current().operands[slot]].type; }

  void require(bool holds, std::string_view rule) const {
    if (holds) return;
    if (position_ == no_value) fail<InternalError>("verify: kernel '{}': {}.", kernel_.name, rule);
    if (current().origin >= 0) fail<KernelError>("{}: {}.", kernel_.origins[current().origin], rule);
    std::string types;
    for (const ValueId id : current().operands) {
      if (id >= 0 && id < position_) types += text(", %{} is {}", id, print(kernel_.body[id].type));
    }
    fail<InternalError>("verify: kernel '{}': {}: `{}`{}.", kernel_.name, rule, print(kernel_, position_),
                        types);
  }

  void check_declarations() const {
    require(is_identifier(kernel_.name), "the name must be a C identifier");
    require(kernel_.threads >= 1, "a workgroup needs a thread");
    require(kernel_.binding_count >= 0 && kernel_.scalar_count >= 0 && kernel_.resident_groups >= 0,
            "counts must not be negative");
    for (const Memory& memory : kernel_.memories) {
      if (memory.space == Space::global) {
        require(memory.binding >= 0 && memory.binding < kernel_.binding_count, "a binding is out of range");
      } else {
        require(memory.elements > 0, "a shared or local array needs elements");
      }
      require(memory.phase == 0 || memory.space == Space::shared, "only shared arrays have phases");
    }
  }

  void check_operands() const {
    const Op op = current().op;
    for (int slot = 0; slot < std::ssize(current().operands); ++slot) {
      const ValueId id = current().operands[slot];
      if (id == no_value) {
        require(slot >= info(op).operands, "an operand is missing");
        continue;
      }
      require(slot < info(op).operands + info(op).optional_operands, "there are too many operands");
      require(id >= 0 && id < position_ && visible_[id],
              current().origin >= 0
                  ? "a value is used outside the loop or branch that made it. Use a variable"
                  : "an operand is not a value in scope");
      const bool wants_variable = slot == 0 && (op == Op::get || op == Op::set);
      require((kernel_.body[id].op == Op::variable) == wants_variable,
              "get and set, and nothing else, take a variable");
    }
    const bool uses_memory = op == Op::load || op == Op::store || op == Op::atomic || op == Op::prefetch ||
                             op == Op::copy_async || op == Op::matrix_load || op == Op::matrix_store;
    require(uses_memory ? current().memory >= 0 && current().memory < std::ssize(kernel_.memories)
                        : current().memory == -1,
            "the memory is out of range");
  }

  void check_type() const {
    const Type type = current().type;
    require(is_primitive(type.dtype), "the dtype must have been expanded");
    require(std::has_single_bit(type.lanes), "the lanes must be a power of two");
    if (type.role == Role::none) return;
    require(type.lanes > 1 && kernel_.threads * type.lanes % (tile_size * tile_size) == 0,
            "a fragment must be one thread's share of a tile");
  }

  void check_opcode() const {
    const OpInfo& op = info(current().op);
    if (op.form == Form::special || op.form == Form::effect) {
      check_source();
      check_conversion();
      check_access();
      check_control();
      check_matrix();
      return;
    }
    for (int slot = 1; slot < op.operands; ++slot) {
      require(operand(slot) == operand(0), "the operands' types differ");
    }
    require(accepts(op.form, operand(0).dtype), "the opcode does not take this dtype");
    require_result(op.form == Form::comparison ? operand(0).with(bool_) : operand(0));
  }

  void require_result(Type type) const { require(current().type == type, "the result has the wrong type"); }

  void require_combining() const {
    const std::uint64_t immediate = current().immediate;
    require(immediate < op_table.size() && is_combining(static_cast<Op>(immediate)) &&
                accepts(op_table[immediate].form, operand(0).dtype),
            "the opcode cannot fold this dtype");
  }

  void check_source() const {
    const Type type = current().type;
    const std::uint64_t immediate = current().immediate;
    switch (current().op) {
      case Op::constant:
        return require(
            std::cmp_less_equal(std::bit_width(immediate), type.dtype == bool_ ? 1 : 8 * size_of(type.dtype)),
            "the bits do not fit the dtype");
      case Op::argument:
        require(std::cmp_less(immediate, kernel_.scalar_count), "the scalar's slot is out of range");
        return require_result({type.dtype});
      case Op::input:
        require(immediate < kernel_.inputs.size(), "the parameter's slot is out of range");
        return require_result(kernel_.inputs[immediate]);
      case Op::group_id: return require(is_scalar_index(type), "a group id is a scalar int32 or int64");
      case Op::thread_id: return require_result({int32});
      case Op::iota: return require(is_integer(type.dtype) && type.role == Role::none, "iota makes integers");
      default: return;
    }
  }

  void check_conversion() const {
    const Type type = current().type;
    switch (current().op) {
      case Op::splat: return require(operand(0) == Type{type.dtype}, "splat takes a scalar of its dtype");
      case Op::extract:
        require(current().immediate < operand(0).lanes, "the lane is out of range");
        return require_result({operand(0).dtype});
      case Op::reduce_lanes: require_combining(); return require_result({operand(0).dtype});
      case Op::shift_lanes:
        require(current().immediate > 0 && current().immediate < type.lanes, "the lane is out of range");
        require(operand(0) == operand(1) && type.role == Role::none, "the operands' types differ");
        return require_result(operand(0));
      case Op::bitcast:
        require(size_of(type.dtype) == size_of(operand(0).dtype) && type.dtype != bool_ &&
                    operand(0).dtype != bool_,
                "a bitcast needs dtypes of one size, bool excepted");
        [[fallthrough]];
      case Op::cast: return require_result(operand(0).with(type.dtype));
      case Op::select:
        require(operand(0) == type.with(bool_), "the condition must be bool in every lane");
        require(operand(1) == operand(2), "the operands' types differ");
        return require_result(operand(1));
      case Op::shuffle_xor:
        require(std::cmp_less(current().immediate, kernel_.threads), "the partner is outside the workgroup");
        return require_result(operand(0));
      default: return;
    }
  }

  const Memory& memory() const { return kernel_.memories[current().memory]; }

  void check_elements(Type value, int count_slot) const {
    require(is_index(operand(0).dtype), "an index is int32 or int64");
    require(is_scalar(operand(0)) || same_layout(operand(0), value), "there must be an index for each lane");
    require(value.dtype == memory().dtype, "the memory has another dtype");
    require(!has_operand(count_slot) || is_scalar_index(operand(count_slot)),
            "a count is a scalar int32 or int64");
  }

  /// For the opcodes whose first two operands place them in shared memory.
  void check_shared_place() const {
    require(memory().space == Space::shared, "the memory must be shared");
    require(is_scalar_index(operand(0)) && is_scalar_index(operand(1)),
            "indices and strides are scalar int32 or int64");
  }

  void check_atomic() const {
    const auto is = [&](Op op) { return current().immediate == static_cast<std::uint64_t>(op); };
    require(memory().space != Space::local, "the memory must be global or shared");
    require(is_scalar_index(operand(0)) && operand(1) == Type{memory().dtype},
            "an atomic takes a scalar index, and a scalar of the memory's dtype");
    require(
        memory().dtype == uint32 ? is(Op::add) || is(Op::maximum) : memory().dtype == float32 && is(Op::add),
        "the opcode cannot fold this dtype");
  }

  void check_access() const {
    const std::uint64_t source = current().immediate;
    switch (current().op) {
      case Op::load: return check_elements(current().type, 1);
      case Op::store: return check_elements(operand(1), 2);
      case Op::atomic: return check_atomic();
      case Op::check:
        return require(
            is_index(operand(0).dtype) && operand(0) == operand(1) && source < kernel_.origins.size(),
            "a check takes an index and an extent of one type");
      case Op::prefetch:
        return require(
            memory().space == Space::global && is_scalar_index(operand(0)) && is_scalar_index(operand(1)),
            "a prefetch takes global memory, and a scalar index and count");
      case Op::copy_async:
        check_shared_place();
        require(source < kernel_.memories.size() && kernel_.memories[source].space == Space::global,
                "the source must be global memory");
        require(kernel_.memories[source].dtype == memory().dtype, "the memory has another dtype");
        return require(operand(2) == Type{bool_}, "the condition must be a scalar bool");
      default: return;
    }
  }

  void check_control() const {
    const Type type = current().type;
    const Op open = blocks_.empty() ? Op::constant : kernel_.body[blocks_.back()].op;
    switch (current().op) {
      case Op::variable:
      case Op::get: return require_result(operand(0));
      case Op::set: return require(operand(0) == operand(1), "the operands' types differ");
      case Op::begin_for: {
        require(is_scalar(type) && is_integer(type.dtype), "a counter is a scalar integer");
        require(operand(0) == type && operand(1) == type && operand(2) == type, "the operands' types differ");
        const Instruction& step = kernel_.body[current().operands[2]];
        return require(step.op != Op::constant || from_bits(step.immediate, type.dtype).as<double>() > 0,
                       "the step must be positive");
      }
      case Op::begin_if: return require(operand(0) == Type{bool_}, "the condition must be a scalar bool");
      case Op::end_for: return require(open == Op::begin_for, "no loop is open");
      case Op::begin_else: return require(open == Op::begin_if, "no branch is open");
      case Op::end_if: return require(open == Op::begin_if || open == Op::begin_else, "no branch is open");
      default: return;
    }
  }

  void check_matrix() const {
    const Type type = current().type;
    switch (current().op) {
      case Op::matrix_load:
        check_shared_place();
        require(type.dtype == memory().dtype, "the memory has another dtype");
        return require(is_narrow_float(type.dtype) && (type.role == Role::left || type.role == Role::right),
                       "the result must be a left or right fragment of 16-bit floats");
      case Op::matrix_store:
        check_shared_place();
        require(memory().dtype == float32, "the memory has another dtype");
        require(current().immediate == 0, "a tile is never stored transposed");
        return require_accumulator(2);
      case Op::matrix_multiply:
        require(is_narrow_float(operand(0).dtype) &&
                    operand(0) == Type{operand(0).dtype, type.lanes, Role::left} &&
                    operand(1) == Type{operand(0).dtype, type.lanes, Role::right},
                "the factors must be a left and a right fragment of one 16-bit float");
        require_accumulator(2);
        return require_result(operand(2));
      case Op::matrix_as_left:
        require_accumulator(0);
        require(is_narrow_float(type.dtype), "a left fragment holds 16-bit floats");
        return require_result({type.dtype, operand(0).lanes, Role::left});
      case Op::matrix_row:
      case Op::matrix_column: return require_result({int32, type.lanes, Role::accumulator});
      case Op::matrix_reduce_rows:
        require(operand(0).role == Role::accumulator, "the operand must be an accumulator");
        require_combining();
        return require_result(operand(0));
      default: return;
    }
  }

  void require_accumulator(int slot) const {
    require(is_float_accumulator(operand(slot)), "the operand must be a float32 accumulator");
  }

  void track_scope() {
    const Op op = current().op;
    if (closes_block(op)) {
      for (; !values_.empty() && values_.back() >= blocks_.back(); values_.pop_back()) {
        visible_[values_.back()] = false;
      }
      blocks_.pop_back();
    }
    if (opens_block(op)) blocks_.push_back(position_);
    if (info(op).form == Form::effect) return;
    visible_[position_] = true;
    values_.push_back(position_);
  }

  const Kernel& kernel_;
  ValueId position_ = no_value;
  std::vector<bool> visible_;
  std::vector<ValueId> values_;  ///< The visible ones, in order.
  std::vector<ValueId> blocks_;  ///< What opened each enclosing block.
};

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel).run(); }

}  // namespace raddle::ir
