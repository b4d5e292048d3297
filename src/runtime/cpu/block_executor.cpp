// Runs kernels with no compiler. Each step handles a whole block of lanes, which spreads the cost of choosing
// it, and the few blocks that are alive at once stay in the first-level cache.

#include <algorithm>
#include <bit>
#include <cstring>

#include "ir/evaluate.h"
#include "runtime/cpu/block_program.h"
#include "runtime/cpu/host_compiler.h"
#include "runtime/cpu/interpreted_kernel.h"

namespace raddle::runtime {
namespace {

static_assert(std::endian::native == std::endian::little, "A number's first bytes must be its low bits.");

using Kind = BlockStep::Kind;

constexpr int block_lanes = 256;

template <typename T>
T read(const std::byte* place) {
  T value;
  std::memcpy(&value, place, sizeof value);
  return value;
}

std::int64_t read_index(const std::byte* place, int size) {
  return size == 4 ? read<std::int32_t>(place) : read<std::int64_t>(place);
}

/// Gathers or scatters. The array is the source of a load and the destination of a store.
template <int size, typename Index>
void move_indexed(Kind kind, std::byte* to, const std::byte* from, const std::byte* indices,
                  std::int64_t count) {
  const auto offset = [&](std::int64_t lane) {
    return std::int64_t{read<Index>(indices + lane * sizeof(Index))} * size;
  };
  if (kind == Kind::load) {
    for (std::int64_t lane = 0; lane < count; ++lane)
      std::memcpy(to + lane * size, from + offset(lane), size);
  } else {
    for (std::int64_t lane = 0; lane < count; ++lane)
      std::memcpy(to + offset(lane), from + lane * size, size);
  }
}

template <typename Index>
auto* indexed_mover(int size) {
  switch (size) {
    case 1: return move_indexed<1, Index>;
    case 2: return move_indexed<2, Index>;
    case 4: return move_indexed<4, Index>;
    default: return move_indexed<8, Index>;
  }
}

/// One thread's run of a program.
struct Frame {
  std::byte* registers;
  std::array<const std::byte*, 2> registers_and_constants;
  std::span<const Binding> bindings;
  std::span<const std::uint64_t> scalars;

  const std::byte* operand(const BlockStep& step, int slot) const {
    return registers_and_constants[step.operands[slot].is_constant] + step.operands[slot].offset;
  }

  void access(const BlockStep& step) const {
    const bool is_load = step.kind == Kind::load;
    const std::int64_t size = step.element_size;
    const std::int64_t count =
        step.count_size == 0 ? step.lanes : read_index(operand(step, 1), step.count_size);
    std::byte* result = registers + step.result.offset;
    if (is_load && count < step.lanes) std::memset(result + count * size, 0, (step.lanes - count) * size);
    if (count == 0) return;

    std::byte* array = step.is_local ? registers + step.target : bindings[step.target].address();
    if (!step.is_indexed) array += read_index(operand(step, 0), step.index_size) * size;
    std::byte* to = is_load ? result : array;
    const std::byte* from = is_load ? array : operand(step, 2);
    if (step.is_indexed) {
      auto* move = step.index_size == 4 ? indexed_mover<std::int32_t>(step.element_size)
                                        : indexed_mover<std::int64_t>(step.element_size);
      move(step.kind, to, from, operand(step, 0), count);
    } else {
      std::memcpy(to, from, count * size);
    }
  }

  void evaluate(const BlockStep& step) const {
    const std::ptrdiff_t size = size_of(step.operand_dtype);
    const std::ptrdiff_t result_size = size_of(step.result_dtype);
    for (int lane = 0; lane < step.lanes; ++lane) {
      std::array<std::uint64_t, 3> bits = {};
      for (int slot = 0; slot < ir::info(step.op).operands; ++slot)
        std::memcpy(&bits[slot], operand(step, slot) + lane * size, size);
      std::uint64_t result = 0;
      if (step.op == ir::Op::cast) {
        result = ir::evaluate_cast(bits[0], step.operand_dtype, step.result_dtype);
      } else {
        ir::evaluate(step.op, step.operand_dtype, {&result, 1}, bits.data(), &bits[1], &bits[2]);
      }
      std::memcpy(registers + step.result.offset + lane * result_size, &result, result_size);
    }
  }

  void run(std::span<const BlockStep> steps, std::int64_t group) const {
    for (std::size_t next = 0; next < steps.size();) {
      const BlockStep& step = steps[next++];
      std::byte* result = registers + step.result.offset;
      if (step.kind == Kind::loop) {
        step.loop(result, operand(step, 0), operand(step, 1), operand(step, 2), step.lanes);
        continue;
      }
      switch (step.kind) {
        case Kind::evaluate: evaluate(step); break;
        case Kind::copy: std::memcpy(result, operand(step, 0), step.lanes * step.element_size); break;
        case Kind::argument: std::memcpy(result, &scalars[step.target], sizeof(std::uint64_t)); break;
        case Kind::group_id: std::memcpy(result, &group, sizeof group); break;
        case Kind::jump: next = step.target; break;
        case Kind::jump_unless:
          if (*operand(step, 0) == std::byte{0}) next = step.target;
          break;
        default: access(step);
      }
    }
  }
};

class BlockKernel final : public HostExecutable {
 public:
  explicit BlockKernel(const ir::Kernel& kernel) : program_(decode_block_program(kernel)) {}

  void run(std::span<const Binding> bindings, std::span<const std::uint64_t> scalars, std::int64_t first,
           std::int64_t stop) const override {
    thread_local std::vector<BlockLine> lines;
    if (lines.size() < program_.register_lines) lines.resize(program_.register_lines);
    auto* registers = reinterpret_cast<std::byte*>(lines.data());
    const auto* constants = reinterpret_cast<const std::byte*>(program_.constants.data());
    const Frame frame{registers, {registers, constants}, bindings, scalars};
    for (std::int64_t group = first; group < stop; ++group) frame.run(program_.steps, group);
  }

 private:
  BlockProgram program_;
};

class BlockCompiler final : public HostCompiler {
 public:
  std::string description() const override { return "precompiled loops"; }
  int vector_lanes() const override { return block_lanes; }
  std::unique_ptr<HostExecutable> build(const ir::Kernel& kernel) override {
    const auto is_atomic = [](const ir::Instruction& at) { return at.op == ir::Op::atomic; };
    if (std::any_of(kernel.body.begin(), kernel.body.end(), is_atomic)) return interpret(kernel);
    return std::make_unique<BlockKernel>(kernel);
  }
};

}  // namespace

std::unique_ptr<HostCompiler> make_block_compiler() { return std::make_unique<BlockCompiler>(); }

}  // namespace raddle::runtime
