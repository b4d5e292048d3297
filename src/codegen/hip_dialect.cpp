#include <algorithm>

#include "codegen/c_emitter.h"
#include "codegen/hip_target.h"
#include "codegen/pointer_dialect.h"
#include "core/arithmetic.h"
#include "core/fail.h"
#include "ir/analysis.h"

namespace raddle::codegen {
namespace {

using ir::Op;

constexpr std::string_view prelude =
#include "codegen/hip_prelude.hip.inc"
    ;

constexpr std::string_view matrix_prelude =
#include "codegen/hip_matrix_prelude.hip.inc"
    ;

class HipDialect final : public PointerDialect {
 public:
  HipDialect(const ir::Kernel& kernel, int wave_size)
      : PointerDialect(kernel), wave_size_(wave_size), partners_(ir::block_partners(kernel)) {}

 private:
  void write(ir::ValueId id) override {
    const Op op = at(id).op;
    if (ir::closes_block(op)) {
      land_copies(open_blocks_.back());
      open_blocks_.pop_back();
    }
    if (op == Op::copy_wait || (op != Op::begin_else && ir::opens_block(op) && waits_inside(id)))
      land_copies(0);
    if (ir::opens_block(op)) open_blocks_.push_back(id);
    PointerDialect::write(id);
  }

  void matrix_instruction(ir::ValueId id) override {
    const ir::Instruction& instruction = at(id);
    const auto& [first, second, third] = instruction.operands;
    switch (instruction.op) {
      case Op::copy_async: return start_copy(id);
      case Op::copy_commit:
      case Op::copy_wait: return;
      case Op::matrix_load: return load_fragment(id);
      case Op::matrix_store:
        return line("rd_matrix_store({}, {}, RdSums{{{}}});", first_element(instruction), parts(second),
                    parts(third));
      case Op::matrix_multiply:
        line("const RdSums sums{} = rd_multiply_{}({}, {}, RdSums{{{}}});", id, at(first).type.dtype,
             operand(first), operand(second), parts(third));
        return define_parts(id, [&](int i) { return text("sums{}[{}]", id, i); });
      case Op::matrix_reduce_rows: return reduce_rows(id);
      default: return fragment_in_registers(id);
    }
  }

  std::string first_element(const ir::Instruction& access) const {
    return text("m{} + {}", access.memory, part(access.operands[0], 0));
  }

  /// There is no asynchronous copy, but a load only stalls where its value is used. So the store into shared
  /// memory is put off for as long as the IR allows, and the work in between hides the load.
  void start_copy(ir::ValueId id) {
    constexpr std::size_t most_in_registers = 16;
    if (copies_.size() >= most_in_registers) land_copies(open_blocks_.back());
    const ir::Instruction& copy = at(id);
    line("RdCopy copy{} = {{}};", id);
    line("if ({}) copy{} = *(const RdCopy*)(m{} + {});", part(copy.operands[2], 0), id, copy.immediate,
         part(copy.operands[1], 0));
    copies_.push_back(id);
  }

  /// Stores the copies that were started at `first` or later.
  void land_copies(ir::ValueId first) {
    const auto from = std::lower_bound(copies_.begin(), copies_.end(), first);
    std::for_each(from, copies_.end(),
                  [&](ir::ValueId id) { line("*(RdCopy*)({}) = copy{};", first_element(at(id)), id); });
    copies_.erase(from, copies_.end());
  }

  bool waits_inside(ir::ValueId opening) const {
    ir::ValueId end = partners_[opening];
    if (at(end).op == Op::begin_else) end = partners_[end];
    return std::any_of(&at(opening), &at(end),
                       [](const ir::Instruction& inner) { return inner.op == Op::copy_wait; });
  }

  static bool loads_along_k(const ir::Instruction& instruction) {
    return instruction.op == Op::matrix_load &&
           (instruction.type.role == ir::Role::left) == (instruction.immediate == 0);
  }

  void load_fragment(ir::ValueId id) {
    const ir::Instruction& load = at(id);
    const std::string call =
        text("<{}>({}, {}", load.type.role == ir::Role::left, first_element(load), parts(load.operands[1]));
    if (!loads_along_k(load))
      return define_parts(id, [&](int i) { return text("rd_gather_part{}, {})", call, i); });
    line("const RdOperand operand{} = rd_load_operand{});", id, call);
    define_parts(id, [&](int i) { return text("rd_operand_part(operand{}, {})", id, i); });
  }

  /// A fragment that comes straight from memory is in the instruction's form already.
  std::string operand(ir::ValueId fragment) const {
    return loads_along_k(at(fragment)) ? text("operand{}", fragment)
                                       : text("rd_operand({})", parts(fragment));
  }

  /// All of a thread's elements are in one row, which it shares with every sixteenth thread.
  void reduce_rows(ir::ValueId id) {
    const ir::Instruction& instruction = at(id);
    ir::Instruction own_lanes = instruction;
    own_lanes.op = Op::reduce_lanes;
    const std::string row = text("row{}", id);
    line("{} {} = {};", type_name(instruction.type.dtype), row, lane_expression(own_lanes, 0));
    for (int distance = ir::tile_size; distance < wave_size_; distance *= 2)
      fold_across(instruction, row, distance);
    define_parts(id, [&](int /*part*/) { return std::string(row); });
  }

  int wave_size_;
  std::vector<ir::ValueId> partners_;
  std::vector<ir::ValueId> open_blocks_ = {0};  ///< Where each starts, from the kernel itself inwards.
  std::vector<ir::ValueId> copies_;             ///< Loaded, but not yet stored.
};

/// Leaves registers for the groups that the kernel wants at once, as far as they fit in shared memory.
std::int64_t waves_for_each_simd(const ir::Kernel& kernel, std::int64_t shared_bytes, int wave_size) {
  constexpr int simds = 4;
  constexpr int most_waves = 8;
  const std::int64_t groups =
      std::min<std::int64_t>(kernel.resident_groups, HipTarget::shared_bytes / shared_bytes);
  const std::int64_t waves = std::max<std::int64_t>(groups, 1) * ceil_div(kernel.threads, wave_size);
  return std::min<std::int64_t>(ceil_div(waves, simds), most_waves);
}

}  // namespace

std::string emit_hip_kernel(const ir::Kernel& kernel, const HipTarget& target) {
  const bool has_matrices = std::any_of(kernel.body.begin(), kernel.body.end(),
                                        [](const ir::Instruction& at) { return at.op >= Op::matrix_load; });
  if (has_matrices && target.matrix_unit == MatrixUnit::none) {
    fail<DeviceError>("hip: {} uses matrix fragments, which {} lacks.", kernel.name, target.name);
  }
  const std::int64_t shared_bytes = std::max<std::int64_t>(ir::shared_offsets(kernel).back(), 1);
  const std::string declarations = PointerDialect::declarations(
      kernel, "__attribute__((device, always_inline)) inline",
      text("#define RD_WAVE_SIZE {}\n{}{}", target.wave_size, prelude, has_matrices ? matrix_prelude : ""));
  return text(
      "{0}RD_SHARED u8 rd_shared[{1}];\n\n"
      "extern \"C\" __attribute__((global, amdgpu_flat_work_group_size({2}, {2}), "
      "amdgpu_waves_per_eu({3})))\n"
      "void {4}(const Arguments arguments, const i64 first_group) {{\n{5}}}\n",
      declarations, shared_bytes, kernel.threads, waves_for_each_simd(kernel, shared_bytes, target.wave_size),
      kernel.name, HipDialect(kernel, target.wave_size).write_body());
}

}  // namespace raddle::codegen
