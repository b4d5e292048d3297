// The interpreter's arithmetic and control flow. Arithmetic runs in every thread, active or not: a value is
// out of scope by the time that the others rejoin.

#include "ir/interpreter_subgroup.h"

#include <algorithm>

#include "core/fail.h"
#include "ir/evaluate.h"
#include "ir/print.h"

namespace raddle::ir {

Subgroup::Subgroup(const Interpreter& program, int first_thread, std::span<const Interpreter::Buffer> arrays,
                   std::span<const std::uint64_t> scalars, RaceDetector& races)
    : program_(program),
      kernel_(program.kernel_),
      arrays_(arrays),
      scalars_(scalars),
      races_(races),
      first_thread_(first_thread),
      threads_(std::min(program.subgroup_size_, kernel_.threads - first_thread)),
      all_(~ThreadSet{0} >> (most_threads - threads_)),
      registers_(program.registers_.size * threads_) {
  for (const Memory& memory : kernel_.memories) {
    const bool is_local = memory.space == Space::local;
    local_arrays_.emplace_back(is_local ? memory.elements * size_of(memory.dtype) * threads_ : 0);
  }
}

void Subgroup::start(std::int64_t group) {
  group_ = group;
  position_ = no_value;
  finished_ = false;
  active_ = all_;
  copies_.clear();
  committed_batches_.assign(threads_, 0);
  for (auto& array : local_arrays_) std::fill(array.begin(), array.end(), std::byte{poison_byte});
}

void Subgroup::run_to_barrier() {
  while (++position_ < std::ssize(kernel_.body)) {
    if (current().op == Op::barrier) return require_all_threads();
    step();
  }
  finished_ = true;
}

void Subgroup::require_meets(const Subgroup& other) const {
  if (position_ != other.position_) (finished_ ? other : *this).fault("not all threads reach this point");
}

std::span<std::uint64_t> Subgroup::value(ValueId id) {
  return {registers_.data() + program_.registers_.offsets[id] * threads_,
          static_cast<std::size_t>(kernel_.body[id].type.lanes * threads_)};
}

const std::uint64_t* Subgroup::operand(int slot) {
  const ValueId id = current().operands[slot];
  return id == no_value ? nullptr : value(id).data();
}

std::int64_t Subgroup::index(int slot, int element) {
  const std::uint64_t bits = value(current().operands[slot])[element];
  return operand_type(slot).dtype == int32 ? static_cast<std::int32_t>(bits)
                                           : static_cast<std::int64_t>(bits);
}

Subgroup::ThreadSet Subgroup::threads_where(const std::uint64_t* condition) const {
  ThreadSet chosen = 0;
  for_active_threads([&](int thread) { chosen |= ThreadSet{condition[thread]} << thread; });
  return chosen;
}

void Subgroup::fault(std::string_view what) const {
  if (current().origin >= 0)
    fail<KernelError>("{}: {}, in workgroup {}.", kernel_.origins[current().origin], what, group_);
  fail<DeviceError>("interpreter: {}: {}, in workgroup {} at `{}`.", kernel_.name, what, group_,
                    print(kernel_, position_));
}

void Subgroup::require_all_threads() const {
  if (active_ != all_) fault("not all threads reach this point");
}

void Subgroup::step() {
  const Op op = current().op;
  if (info(op).form != Form::special && info(op).form != Form::effect) return compute();
  if (opens_block(op) || closes_block(op)) return branch();
  if (op == Op::shuffle_xor || op >= Op::matrix_load) require_all_threads();
  switch (op) {
    case Op::load:
    case Op::store: return access_elements();
    case Op::atomic: return fold_into_memory();
    case Op::prefetch: return;
    case Op::check: return check_indices();
    case Op::matrix_load:
    case Op::matrix_store: return access_tile();
    case Op::matrix_multiply: return multiply_tiles();
    case Op::copy_async: return start_copies();
    case Op::copy_commit: return for_active_threads([&](int thread) { ++committed_batches_[thread]; });
    case Op::copy_wait: return land_copies();
    case Op::set: {
      const int lanes = operand_type(0).lanes;
      std::uint64_t* cell = value(current().operands[0]).data();
      const std::uint64_t* source = operand(1);
      return for_active_threads(
          [&](int thread) { std::copy_n(source + thread * lanes, lanes, cell + thread * lanes); });
    }
    default: return info(op).operands == 0 ? fill_source() : move_lanes();
  }
}

void Subgroup::compute() {
  const Op op = current().op;
  if (op == Op::divide || op == Op::modulo) check_divisors();
  evaluate(op, operand_type(0).dtype, result(), operand(0), operand(1), operand(2));
}

void Subgroup::check_divisors() {
  const Type type = current().type;
  const std::uint64_t* dividends = value(current().operands[0]).data();
  const std::uint64_t* divisors = value(current().operands[1]).data();
  for_active_threads([&](int thread) {
    for (int i = thread * type.lanes; i < (thread + 1) * type.lanes; ++i) {
      if (can_divide(type.dtype, dividends[i], divisors[i])) continue;
      fault(divisors[i] == 0 ? "an integer is divided by zero" : "an integer division overflows");
    }
  });
}

void Subgroup::check_indices() {
  const int lanes = operand_type(0).lanes;
  for_active_threads([&](int thread) {
    for (int i = thread * lanes; i < (thread + 1) * lanes; ++i) {
      if (index(0, i) >= 0 && index(0, i) < index(1, i)) continue;
      fault(text("thread {} is out of bounds: index {} on {}, whose size is {}", first_thread_ + thread,
                 index(0, i), kernel_.origins[current().immediate], index(1, i)));
    }
  });
}

void Subgroup::fill_source() {
  const Instruction& instruction = current();
  const std::span<std::uint64_t> lanes = result();
  const std::uint64_t mask = lane_mask(instruction.type.dtype);
  const auto fill = [&](auto element) {
    for (std::size_t i = 0; i < lanes.size(); ++i) lanes[i] = element(i) & mask;
  };
  switch (instruction.op) {
    case Op::constant: return fill([&](std::size_t) { return instruction.immediate; });
    case Op::argument: {
      const std::uint64_t bits = scalars_[instruction.immediate];
      const bool is_true = static_cast<std::uint8_t>(bits) != 0;
      return fill([&](std::size_t) { return instruction.type.dtype == bool_ ? is_true : bits; });
    }
    case Op::group_id: return fill([&](std::size_t) { return group_; });
    case Op::thread_id: return fill([&](std::size_t i) { return first_thread_ + i; });
    case Op::iota: return fill([&](std::size_t i) { return i & (instruction.type.lanes - 1); });
    case Op::matrix_row: return fill([](std::size_t i) { return i / tile_size; });
    case Op::matrix_column: return fill([](std::size_t i) { return i % tile_size; });
    default: fault("only a native kernel can supply this value");
  }
}

void Subgroup::move_lanes() {
  const Instruction& instruction = current();
  const std::span<std::uint64_t> lanes = result();
  const std::uint64_t* source = value(instruction.operands[0]).data();
  const Type from = operand_type(0);
  const int lane_bits = std::countr_zero(instruction.type.lanes);
  const auto fill = [&](auto element) {
    for (std::size_t i = 0; i < lanes.size(); ++i) lanes[i] = element(i);
  };
  switch (instruction.op) {
    case Op::splat: return fill([&](std::size_t i) { return source[i >> lane_bits]; });
    case Op::extract:
      return fill([&](std::size_t i) { return source[i * from.lanes + instruction.immediate]; });
    case Op::reduce_lanes: return fold_runs(lanes, from.lanes);
    case Op::shift_lanes: {
      const std::uint64_t* below = value(instruction.operands[1]).data();
      const std::size_t distance = instruction.immediate;
      return fill([&](std::size_t i) {
        return i % from.lanes >= distance ? source[i - distance] : below[i + from.lanes - distance];
      });
    }
    case Op::matrix_reduce_rows: {
      std::array<std::uint64_t, tile_size> rows{};
      fold_runs(rows, tile_size);
      return fill([&](std::size_t i) { return rows[i / tile_size]; });
    }
    case Op::cast:
    case Op::matrix_as_left:
      return fill(
          [&](std::size_t i) { return evaluate_cast(source[i], from.dtype, instruction.type.dtype); });
    case Op::select: {
      const std::uint64_t* if_true = value(instruction.operands[1]).data();
      const std::uint64_t* if_false = value(instruction.operands[2]).data();
      return fill([&](std::size_t i) { return source[i] != 0 ? if_true[i] : if_false[i]; });
    }
    case Op::shuffle_xor:
      return fill([&](std::size_t i) {
        const std::size_t partner = i ^ (instruction.immediate << lane_bits);
        if (partner >= lanes.size()) fault("the partner is outside the subgroup");
        return source[partner];
      });
    default: std::copy_n(source, lanes.size(), lanes.begin());  // bitcast, variable and get
  }
}

/// Folds each run of `length` lanes of the first operand into one element of `folded`.
void Subgroup::fold_runs(std::span<std::uint64_t> folded, int length) {
  const auto combine = static_cast<Op>(current().immediate);
  const std::uint64_t* run = value(current().operands[0]).data();
  for (std::uint64_t& total : folded) {
    total = run[0];
    for (int i = 1; i < length; ++i) evaluate(combine, current().type.dtype, {&total, 1}, &total, run + i);
    run += length;
  }
}

void Subgroup::branch() {
  const ValueId partner = program_.partners_[position_];
  switch (current().op) {
    case Op::begin_for:
      std::copy_n(value(current().operands[0]).begin(), threads_, result().begin());
      branches_.push_back({active_, 0});
      return test_loop(position_);
    case Op::end_for: return advance_loop(partner);
    case Op::begin_if:
      branches_.push_back({active_, threads_where(value(current().operands[0]).data())});
      active_ = branches_.back().taken;
      break;
    case Op::begin_else: active_ = branches_.back().before & ~branches_.back().taken; break;
    default: active_ = branches_.back().before; return branches_.pop_back();
  }
  if (active_ == 0) position_ = partner - 1;
}

/// Enters the loop's body with the active threads that are below their bound, or else leaves the loop.
void Subgroup::test_loop(ValueId loop) {
  const Instruction& header = kernel_.body[loop];
  std::array<std::uint64_t, most_threads> below{};
  evaluate(Op::less, header.type.dtype, std::span(below).first(threads_), value(loop).data(),
           value(header.operands[1]).data());
  active_ = threads_where(below.data());
  position_ = active_ != 0 ? loop : program_.partners_[loop];
  if (active_ != 0) return;
  active_ = branches_.back().before;
  branches_.pop_back();
}

void Subgroup::advance_loop(ValueId loop) {
  const DType dtype = kernel_.body[loop].type.dtype;
  const std::span<std::uint64_t> counter = value(loop);
  std::array<std::uint64_t, most_threads> next{};
  std::array<std::uint64_t, most_threads> grew{};
  evaluate(Op::add, dtype, std::span(next).first(threads_), counter.data(),
           value(kernel_.body[loop].operands[2]).data());
  evaluate(Op::less, dtype, std::span(grew).first(threads_), counter.data(), next.data());
  if (threads_where(grew.data()) != active_) fault("the step is not positive, or the counter overflows");
  std::copy_n(next.begin(), threads_, counter.begin());
  test_loop(loop);
}

}  // namespace raddle::ir
