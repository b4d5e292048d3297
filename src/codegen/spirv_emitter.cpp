// Walks a kernel's body. A vector becomes one SPIR-V scalar for each lane, since GPUs have no vector
// arithmetic.

#include "codegen/spirv_emitter.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "codegen/hidden_negation.h"
#include "codegen/spirv_math.h"
#include "codegen/spirv_matrices.h"
#include "core/fail.h"
#include "core/numbers.h"
#include "ir/analysis.h"
#include "ir/rewrite.h"

namespace raddle::codegen {
namespace spirv {
namespace {

using ir::Instruction;
using ir::Op;
using ir::ValueId;

bool is_matrix_operation(const Instruction& instruction) { return instruction.op >= Op::matrix_load; }
bool has_fragment(const Instruction& instruction) { return instruction.type.role != ir::Role::none; }

bool is_atomic(const Instruction& instruction) { return instruction.op == Op::atomic; }

/// Matrices need it. So do atomics, whose usual scope it forbids, and narrow stores may be made of those.
bool needs_memory_model(const ir::Kernel& kernel, const SpirvTarget& target) {
  return std::any_of(kernel.body.begin(), kernel.body.end(), has_fragment) ||
         (target.memory_model && (std::any_of(kernel.body.begin(), kernel.body.end(), is_atomic) ||
                                  !(target.storage_8bit && target.storage_16bit)));
}

class Emitter {
 public:
  Emitter(const ir::Kernel& kernel, const SpirvTarget& target)
      : kernel_(kernel),
        target_(target),
        partners_(ir::block_partners(kernel)),
        values_(kernel.body.size()),
        module_(needs_memory_model(kernel, target)),
        scalars_(module_),
        arguments_(module_, kernel, target.push_constant_bytes),
        memories_(module_, scalars_, arguments_, kernel, target),
        matrices_(module_, scalars_, memories_, target) {}

  SpirvKernel run() {
    set_modes();
    for (ValueId id = 0; id < std::ssize(kernel_.body); ++id) write(id);
    return {module_.finish(kernel_.name), arguments_.layout()};
  }

 private:
  /// A fragment stays in the form in which it was made, and each use converts it if it must.
  struct Value {
    Words parts;  ///< Pointers, for a variable.
    bool in_blocks = false;
  };

  /// A `copy_async` whose piece is on its way to registers.
  struct Copy {
    Place destination;
    Id piece;
  };

  /// An open loop or branch.
  struct Scope {
    Id next = 0;  ///< The else branch, or the loop's step.
    Id merge = 0;
    Id header = 0;
    Id counter = 0;
    std::vector<Copy> copies;
  };

  const Instruction& at(ValueId id) const { return kernel_.body[id]; }
  Id scalar(ValueId id) const { return values_[id].parts[0]; }

  Words lanes(ValueId id) {
    const Value& value = values_[id];
    return value.in_blocks ? matrices_.lanes_from(at(id).type, value.parts) : value.parts;
  }

  Words blocks(ValueId id) {
    const Value& value = values_[id];
    return value.in_blocks ? value.parts : matrices_.blocks_from(at(id).type, value.parts);
  }

  void set_modes() {
    module_.set_mode({ExecutionModeLocalSize, static_cast<Word>(kernel_.threads), 1, 1});
    for (Word i = 0; i < target_.float_controls.size(); ++i) {
      const auto set = [&](bool is_offered, Word capability, Word mode) {
        if (!is_offered) return;
        module_.require(capability);
        module_.set_mode({mode, 16U << i});
      };
      const FloatControls& controls = target_.float_controls[i];
      set(controls.keeps_special_values, CapabilitySignedZeroInfNanPreserve,
          ExecutionModeSignedZeroInfNanPreserve);
      set(controls.keeps_subnormals, CapabilityDenormPreserve, ExecutionModeDenormPreserve);
      set(controls.rounds_to_even, CapabilityRoundingModeRTE, ExecutionModeRoundingModeRTE);
    }
  }

  void write(ValueId id) {
    const Instruction& instruction = at(id);
    const ValueId first = instruction.operands[0];
    switch (instruction.op) {
      case Op::load:
      case Op::store: return access_memory(id);
      case Op::atomic:
        return memories_.fold(static_cast<Op>(instruction.immediate), place_of(instruction.memory, first),
                              scalar(instruction.operands[1]));
      case Op::variable: return declare_variable(id);
      case Op::get: return read_variable(id);
      case Op::set: return write_variable(first, instruction.operands[1]);
      case Op::begin_for: return begin_loop(id);
      case Op::end_for: return end_loop(partners_[id]);
      case Op::begin_if: return begin_branch(id);
      case Op::begin_else: return begin_else();
      case Op::end_if: return end_branch();
      case Op::barrier: return barrier();
      case Op::copy_async: return start_copy(instruction);
      case Op::copy_commit: return;
      case Op::copy_wait: return land_copies();
      default:
        values_[id] =
            is_matrix_operation(instruction) ? matrix_operation(instruction) : Value{compute(instruction)};
    }
  }

  Words compute(const Instruction& instruction) {
    const DType dtype = instruction.type.dtype;
    std::array<Words, 3> operands;
    for (int i = 0; i < ir::info(instruction.op).operands; ++i) operands[i] = lanes(instruction.operands[i]);
    if (instruction.op == Op::reduce_lanes)
      return {fold(static_cast<Op>(instruction.immediate), dtype, operands[0])};
    Words result;
    while (result.size() < instruction.type.lanes) {
      const std::size_t lane = result.size();
      if (instruction.op != Op::cast || !is_narrow_float(dtype)) {
        result.push_back(compute_lane(instruction, operands, lane));
        continue;
      }
      const std::span<const Id> pair =
          std::span(operands[0]).subspan(lane, instruction.type.lanes > 1 ? 2 : 1);
      for (const Id rounded : scalars_.round_to_narrow(dtype, pair)) result.push_back(rounded);
    }
    return result;
  }

  Id fold(Op combine, DType dtype, Words terms) {
    for (std::size_t half = terms.size() / 2; half > 0; half /= 2) {
      for (std::size_t i = 0; i < half; ++i)
        terms[i] = scalars_.binary(combine, dtype, terms[i], terms[i + half]);
    }
    return terms[0];
  }

  Id compute_lane(const Instruction& instruction, const std::array<Words, 3>& operands, std::size_t lane) {
    const DType dtype = instruction.type.dtype;
    const ValueId first = instruction.operands[0];
    const DType from = first == ir::no_value ? dtype : at(first).type.dtype;
    const auto& [a, b, c] = operands;
    if (negated_integer(kernel_, instruction) != ir::no_value)
      return scalars_.binary(Op::subtract, dtype, arguments_.opaque_zero(), b.empty() ? a[lane] : b[lane]);
    switch (instruction.op) {
      case Op::constant: return scalars_.constant(dtype, instruction.immediate);
      case Op::iota: return scalars_.constant(dtype, lane);
      case Op::argument: return argument(static_cast<int>(instruction.immediate), dtype);
      case Op::group_id: return group_id(dtype);
      case Op::thread_id: return thread_id();
      case Op::splat: return a[0];
      case Op::extract: return a[instruction.immediate];
      case Op::shift_lanes:
        return lane >= instruction.immediate ? a[lane - instruction.immediate]
                                             : b[lane + b.size() - instruction.immediate];
      case Op::cast: return from == float16 ? widen(first, a[lane]) : scalars_.cast(from, dtype, a[lane]);
      case Op::bitcast: return scalars_.bitcast(from, dtype, a[lane]);
      case Op::select: return scalars_.select(dtype, a[lane], b[lane], c[lane]);
      case Op::fma: return scalars_.fma(dtype, a[lane], b[lane], c[lane]);
      case Op::shuffle_xor: return scalars_.shuffle_xor(dtype, a[lane], instruction.immediate);
      case Op::input: fail<InternalError>("spirv: {} is a function, not a kernel.", kernel_.name);
      default:
        return b.empty() ? scalars_.unary(instruction.op, dtype, a[lane])
                         : scalars_.binary(instruction.op, from, a[lane], b[lane]);
    }
  }

  Id argument(int index, DType dtype) {
    const Id bits = arguments_.scalar(index, size_of(dtype) == 8);
    return size_of(dtype) == 8 ? scalars_.bitcast(uint64, dtype, bits)
                               : scalars_.unpack(dtype, {&bits, 1}, 0);
  }

  Id group_id(DType dtype) {
    const Id group = module_.emit(OpIAdd, module_.integer(),
                                  {module_.built_in(BuiltInWorkgroupId, 3), arguments_.first_group()});
    // The mask tells the driver that the id is not negative, which makes divisions cheaper.
    return scalars_.cast(uint32, dtype,
                         dtype == int32 ? scalars_.with(OpBitwiseAnd, group, 0x7fffffff) : group);
  }

  /// Vulkan does not say which invocations form a subgroup, so threads are numbered by their subgroups.
  Id thread_id() {
    const auto uses_subgroup = [](const Instruction& at) {
      return at.op == Op::shuffle_xor || has_fragment(at);
    };
    const int width = target_.subgroup_size;
    if (kernel_.threads % width != 0 ||
        std::none_of(kernel_.body.begin(), kernel_.body.end(), uses_subgroup)) {
      return module_.built_in(BuiltInLocalInvocationId, 3);
    }
    module_.require(CapabilityGroupNonUniform);
    const Word subgroups = std::bit_ceil(static_cast<Word>(kernel_.threads / width));
    const Id subgroup = scalars_.with(OpBitwiseAnd, module_.built_in(BuiltInSubgroupId, 1), subgroups - 1);
    return module_.emit(OpBitwiseOr, module_.integer(),
                        {scalars_.with(OpIMul, subgroup, width), thread_in_subgroup()});
  }

  Id thread_in_subgroup() {
    module_.require(CapabilityGroupNonUniform);
    return scalars_.with(OpBitwiseAnd, module_.built_in(BuiltInSubgroupLocalInvocationId, 1),
                         target_.subgroup_size - 1);
  }

  Id widen(ValueId source, Id bits) {
    // Drivers drop a rounding to float16 that is widened again, unless they lose sight of the bits between.
    if (at(source).op != Op::load)
      bits = scalars_.binary(Op::bit_xor, uint32, bits, arguments_.opaque_zero());
    return module_.exact(OpFConvert, module_.real(), {scalars_.narrow_from_bits(float16, bits)});
  }

  /// Parts an int32 sum of products into what varies, which may be 0 for nothing, and a constant.
  std::pair<Id, std::int32_t> split_constant(ValueId id, int depth) {
    const Instruction& instruction = at(id);
    if (instruction.op == Op::constant) return {0, static_cast<std::int32_t>(instruction.immediate)};
    if (depth == 0 || (instruction.op != Op::add && instruction.op != Op::multiply)) return {scalar(id), 0};
    auto a = split_constant(instruction.operands[0], depth - 1);
    auto b = split_constant(instruction.operands[1], depth - 1);
    if (a.first == 0) std::swap(a, b);
    const auto left = static_cast<Word>(a.second);
    const auto right = static_cast<Word>(b.second);
    if (instruction.op == Op::add)
      return {b.first == 0 ? a.first : scalars_.binary(Op::add, int32, a.first, b.first), left + right};
    if (b.first != 0) return {scalar(id), 0};
    return {a.first == 0 ? 0 : scalars_.with(OpIMul, a.first, right), left * right};
  }

  Place place_of(int memory, ValueId index) {
    constexpr int deepest_search = 6;
    const DType dtype = at(index).type.dtype;
    // Drivers cannot move a constant past the shift that turns an index into that of a wider piece.
    if (kernel_.memories[memory].space != ir::Space::shared || dtype != int32)
      return {memory, scalar(index), dtype};
    const auto [varying, constant] = split_constant(index, deepest_search);
    return {memory, varying == 0 ? module_.u32(0) : varying, int32, constant};
  }

  void access_memory(ValueId id) {
    const Instruction& access = at(id);
    const bool loads = access.op == Op::load;
    const ValueId index = access.operands[0];
    const ValueId count = access.operands[loads ? 1 : 2];
    const bool is_scattered = at(index).type.lanes > 1;
    Words& data = values_[id].parts;
    data = loads ? Words(access.type.lanes) : lanes(access.operands[1]);
    if (!is_scattered && count == ir::no_value) {
      const Place place = place_of(access.memory, index);
      if (!loads) return memories_.store(place, data);
      data = memories_.load(place, access.type.lanes);
      return;
    }
    for (int i = 0; i < std::ssize(data); ++i) {
      const Place place = {access.memory, values_[index].parts[is_scattered ? i : 0], at(index).type.dtype,
                           is_scattered ? 0 : i};
      const auto load = [&] { return memories_.load(place, 1)[0]; };
      const auto store = [&] { memories_.store(place, {&data[i], 1}); };
      const DType counted = count == ir::no_value ? int32 : at(count).type.dtype;
      const Id active = count == ir::no_value ? 0
                                              : scalars_.binary(Op::less, counted,
                                                                scalars_.constant(counted, i), scalar(count));
      if (loads) {
        data[i] =
            active == 0 ? load() : module_.zero_unless(active, scalars_.type_of(access.type.dtype), load);
      } else {
        active == 0 ? store() : module_.when(active, store);
      }
    }
  }

  /// Vulkan has no asynchronous copy. But a load stalls only its first use, so the store is put off until a
  /// wait or the end of the block, and the instructions between hide the latency.
  void start_copy(const Instruction& copy) {
    const Place source = place_of(static_cast<int>(copy.immediate), copy.operands[1]);
    const Id piece = module_.zero_unless(scalar(copy.operands[2]), memories_.piece_type(16),
                                         [&] { return memories_.load_piece(source, 16); });
    scopes_.back().copies.push_back({place_of(copy.memory, copy.operands[0]), piece});
  }

  void land_copies() {
    for (const Copy& copy : scopes_.back().copies) memories_.store_piece(copy.destination, 16, copy.piece);
    scopes_.back().copies.clear();
  }

  void barrier() {
    const Id workgroup = module_.u32(ScopeWorkgroup);
    module_.effect(OpControlBarrier,
                   {workgroup, workgroup,
                    module_.u32(MemorySemanticsAcquireReleaseMask | MemorySemanticsWorkgroupMemoryMask)});
  }

  /// Such variables hold whole words. Unpacking a loaded vector on its way in would wait for the load.
  static bool stays_packed(ir::Type type) {
    return is_narrow_float(type.dtype) && type.lanes > 1 && type.role == ir::Role::none;
  }

  Id part_type(ir::Type type) {
    return Matrices::has_blocks(type) ? matrices_.block_type(type) : scalars_.type_of(type.dtype);
  }

  void declare_variable(ValueId id) {
    values_[id].in_blocks = Matrices::has_blocks(at(id).type);
    write_variable(id, at(id).operands[0]);
  }

  void write_variable(ValueId variable, ValueId source) {
    Value& cells = values_[variable];
    Words parts = cells.in_blocks ? blocks(source) : lanes(source);
    if (stays_packed(at(variable).type)) parts = scalars_.pack(at(variable).type.dtype, parts);
    while (cells.parts.size() < parts.size())
      cells.parts.push_back(module_.local_variable(part_type(at(variable).type)));
    for (std::size_t i = 0; i < parts.size(); ++i) module_.effect(OpStore, {cells.parts[i], parts[i]});
  }

  void read_variable(ValueId id) {
    values_[id] = values_[at(id).operands[0]];
    for (Id& part : values_[id].parts) part = module_.emit(OpLoad, part_type(at(id).type), {part});
    if (!stays_packed(at(id).type)) return;
    const Words words = std::exchange(values_[id].parts, {});
    for (int lane = 0; lane < at(id).type.lanes; ++lane)
      values_[id].parts.push_back(scalars_.unpack(at(id).type.dtype, words, lane));
  }

  Scope& open_scope(ValueId opener) {
    const ValueId closer = partners_[opener];
    const auto end = kernel_.body.begin() + (at(closer).op == Op::begin_else ? partners_[closer] : closer);
    if (std::any_of(kernel_.body.begin() + opener, end,
                    [](const Instruction& at) { return at.op == Op::copy_wait; }))
      land_copies();
    return scopes_.emplace_back(Scope{.next = module_.fresh(), .merge = module_.fresh()});
  }

  void begin_loop(ValueId id) {
    const Instruction& loop = at(id);
    const Id type = scalars_.type_of(loop.type.dtype);
    Scope& scope = open_scope(id);
    scope.header = module_.fresh();
    scope.counter = module_.local_variable(type);
    module_.effect(OpStore, {scope.counter, scalar(loop.operands[0])});
    module_.continue_in(scope.header);
    values_[id].parts = {module_.emit(OpLoad, type, {scope.counter})};
    const Id goes_on = scalars_.binary(Op::less, loop.type.dtype, scalar(id), scalar(loop.operands[1]));
    const Id body = module_.fresh();
    // Kernels are unrolled as they are traced.
    module_.effect(OpLoopMerge, {scope.merge, scope.next, LoopControlDontUnrollMask});
    module_.effect(OpBranchConditional, {goes_on, body, scope.merge});
    module_.begin_block(body);
  }

  void end_loop(ValueId loop) {
    land_copies();
    const Scope& scope = scopes_.back();
    module_.continue_in(scope.next);
    module_.effect(OpStore, {scope.counter, scalars_.binary(Op::add, at(loop).type.dtype, scalar(loop),
                                                            scalar(at(loop).operands[2]))});
    module_.effect(OpBranch, {scope.header});
    module_.begin_block(scope.merge);
    scopes_.pop_back();
  }

  void begin_branch(ValueId id) {
    const Scope& scope = open_scope(id);
    const Id taken = module_.fresh();
    const bool has_else = at(partners_[id]).op == Op::begin_else;
    module_.effect(OpSelectionMerge, {scope.merge, 0});
    module_.effect(OpBranchConditional,
                   {scalar(at(id).operands[0]), taken, has_else ? scope.next : scope.merge});
    module_.begin_block(taken);
  }

  void begin_else() {
    land_copies();
    module_.effect(OpBranch, {scopes_.back().merge});
    module_.begin_block(scopes_.back().next);
  }

  void end_branch() {
    land_copies();
    module_.continue_in(scopes_.back().merge);
    scopes_.pop_back();
  }

  Stride stride_of(ValueId id) {
    const DType dtype = at(id).type.dtype;
    if (at(id).op == Op::constant) return {.elements = from_bits(at(id).immediate, dtype).as<std::int64_t>()};
    return {.varying = scalars_.cast(dtype, int32, scalar(id))};
  }

  Value matrix_operation(const Instruction& instruction) {
    const auto [first, second, third] = instruction.operands;
    const ir::Type type = instruction.type;
    switch (instruction.op) {
      case Op::matrix_load:
        return {matrices_.load(type, place_of(instruction.memory, first), stride_of(second),
                               instruction.immediate != 0),
                true};
      case Op::matrix_store:
        matrices_.store(at(third).type, place_of(instruction.memory, first), stride_of(second),
                        blocks(third));
        return {};
      case Op::matrix_multiply:
        return {matrices_.multiply(blocks(first), blocks(second), blocks(third), type), true};
      case Op::matrix_as_left: return {matrices_.as_left(type, lanes(first)), true};
      case Op::matrix_reduce_rows:
        return {matrices_.reduce_rows(static_cast<Op>(instruction.immediate), type.dtype, lanes(first))};
      default: return {matrices_.coordinates(thread_in_subgroup(), instruction.op == Op::matrix_row)};
    }
  }

  const ir::Kernel& kernel_;
  const SpirvTarget& target_;
  std::vector<ValueId> partners_;
  std::vector<Value> values_;
  std::vector<Scope> scopes_ = {Scope()};
  Module module_;
  Scalars scalars_;
  Arguments arguments_;
  Memories memories_;
  Matrices matrices_;
};

}  // namespace
}  // namespace spirv

SpirvKernel emit_spirv(const ir::Kernel& kernel, const SpirvTarget& target) {
  const ir::Kernel lowered = ir::lower_narrow_floats(spirv::expand_math(kernel, target.exact_division),
                                                     target.converts_float16, target.rounds_to_bfloat16);
  return spirv::Emitter(lowered, target).run();
}

}  // namespace raddle::codegen
