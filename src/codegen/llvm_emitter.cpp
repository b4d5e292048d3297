// Walks a kernel and writes its control flow and memory accesses. Variables become stack slots, which LLVM
// turns back into registers.

#include "codegen/llvm_emitter.h"

#include <vector>

#include "codegen/llvm_writer.h"
#include "core/fail.h"
#include "core/hash.h"
#include "core/numbers.h"
#include "ir/rewrite.h"

namespace raddle::codegen {
namespace {

using ir::Instruction;
using ir::Op;
using ir::Type;

// Without the widths, LLVM splits 512-bit vectors in two on processors that have them.
constexpr std::string_view signature =
    R"((ptr %bindings, ptr %scalars, i64 %first, i64 %stop) nounwind "prefer-vector-width"="512" )"
    R"("min-legal-vector-width"="512" )";

DType stored_as(DType dtype) { return dtype == bool_ ? uint8 : dtype; }

class Emitter {
 public:
  Emitter(const ir::Kernel& kernel, const LlvmTarget& target) : kernel_(kernel), target_(target) {}

  std::string run() {
    // Everything that comes from the launch is read once, where no store of the kernel can seem to change it.
    for (const ir::Memory& memory : kernel_.memories) arrays_.push_back(address_of(memory));
    for (int slot = 0; slot < kernel_.scalar_count; ++slot) {
      const std::string place = writer_.assign("getelementptr i64, ptr %scalars, i64 {}", slot);
      scalars_.push_back(writer_.define({uint64}, "load i64, ptr {}", place));
    }
    loops_.push_back(writer_.begin_loop({{int64}, "%first"}, {{int64}, "%stop"}, llvm_constant({int64}, 1)));
    values_.reserve(kernel_.body.size());
    for (const Instruction& instruction : kernel_.body) values_.push_back(emit(instruction));
    writer_.end_loop(loops_.back());
    // Stores that bypass the cache are not ordered with the signal that the work is done.
    if (bypasses_cache_) writer_.line("fence seq_cst");
    return writer_.finish();
  }

 private:
  /// Where a load or a store goes.
  struct Access {
    Type type;            ///< As memory holds it.
    std::string pointer;  ///< With its type: one pointer, or one for each lane.
    bool is_indexed;
  };

  struct Branch {
    std::string otherwise;  ///< Empty once that block has begun.
    std::string end;
  };

  std::string address_of(const ir::Memory& memory) {
    if (memory.space == ir::Space::global) {
      const auto field = [&](std::string_view type, int position) {
        return writer_.assign("load {}, ptr {}", type,
                              writer_.assign("getelementptr {{ptr, i64, i64}}, ptr %bindings, i64 {}, i32 {}",
                                             memory.binding, position));
      };
      const std::string start = field("ptr", 0);
      return writer_.assign("getelementptr i8, ptr {}, i64 {}", start, field("i64", 1));
    }
    if (memory.elements > max_local_array_bytes / size_of(memory.dtype)) {
      fail<DeviceError>("cpu: {}: an array of {} {} elements exceeds the limit of {} bytes.", kernel_.name,
                        memory.elements, memory.dtype, max_local_array_bytes);
    }
    return writer_.allocate(text("[{} x i8]", memory.elements * size_of(memory.dtype)), 64);
  }

  const LlvmValue& operand(const Instruction& instruction, int slot) const {
    return instruction.operands[slot] == ir::no_value ? absent_ : values_[instruction.operands[slot]];
  }

  LlvmValue emit(const Instruction& instruction) {
    const Type type = instruction.type;
    const LlvmValue& a = operand(instruction, 0);
    const LlvmValue& b = operand(instruction, 1);
    const LlvmValue& c = operand(instruction, 2);
    const ir::Form form = ir::info(instruction.op).form;
    if (form == ir::Form::effect) {
      emit_effect(instruction);
      return {};
    }
    if (form != ir::Form::special) return writer_.apply(instruction.op, a, b, c);
    switch (instruction.op) {
      case Op::constant: return llvm_constant(type, instruction.immediate);
      case Op::argument: return argument(scalars_[instruction.immediate], type.dtype);
      case Op::group_id: return writer_.cast(loops_.front().counter, type.dtype);
      case Op::thread_id: return llvm_constant(type, 0);
      case Op::iota: return llvm_sequence(type);
      case Op::splat: return writer_.splat(a, type);
      case Op::extract: return writer_.extract(a, instruction.immediate);
      case Op::reduce_lanes: return writer_.reduce_lanes(static_cast<Op>(instruction.immediate), a);
      case Op::shift_lanes: return shift_lanes(a, static_cast<int>(instruction.immediate), b);
      case Op::cast: return writer_.cast(a, type.dtype);
      case Op::bitcast: return writer_.bitcast(a, type.dtype);
      case Op::select: return writer_.select(a, b, c);
      case Op::load: return load(instruction);
      case Op::variable: {
        LlvmValue cell{type, writer_.allocate(llvm_type(type), 64)};
        set(cell, a);
        return cell;
      }
      case Op::get: return writer_.define(type, "load {}, ptr {}, align 64", llvm_type(type), a.name);
      case Op::begin_for: return loops_.emplace_back(writer_.begin_loop(a, b, c)).counter;
      default: refuse(instruction);
    }
  }

  void emit_effect(const Instruction& instruction) {
    switch (instruction.op) {
      case Op::store: return store(instruction);
      case Op::set: return set(operand(instruction, 0), operand(instruction, 1));
      case Op::end_for: writer_.end_loop(loops_.back()); return loops_.pop_back();
      case Op::begin_if: return begin_if(operand(instruction, 0));
      case Op::begin_else: return begin_else();
      case Op::end_if: return end_if();
      case Op::barrier: return;
      default: refuse(instruction);
    }
  }

  [[noreturn]] void refuse(const Instruction& instruction) const {
    fail<DeviceError>("cpu: {}: {} needs a GPU.", kernel_.name, ir::info(instruction.op).name);
  }

  LlvmValue argument(const LlvmValue& slot, DType dtype) {
    if (dtype == bool_) return writer_.cast(writer_.cast(slot, uint8), bool_);
    const int size = size_of(dtype);
    const DType bits = size == 1 ? uint8 : size == 2 ? uint16 : size == 4 ? uint32 : uint64;
    return writer_.bitcast(writer_.cast(slot, bits), dtype);
  }

  LlvmValue shift_lanes(const LlvmValue& x, int distance, const LlvmValue& below) {
    return writer_.define(x.type, "shufflevector {}, {}, {}", below.typed(), x.typed(),
                          llvm_sequence(x.type.with(int32), x.type.lanes - distance).typed());
  }

  void set(const LlvmValue& cell, const LlvmValue& value) {
    writer_.line("store {}, ptr {}, align 64", value.typed(), cell.name);
  }

  void begin_if(const LlvmValue& condition) {
    const std::string label = writer_.fresh("if");
    branches_.push_back({label + ".else", label + ".end"});
    writer_.branch(condition, label, branches_.back().otherwise);
    writer_.start_block(label);
  }

  void begin_else() {
    writer_.jump(branches_.back().end);
    writer_.start_block(branches_.back().otherwise);
    branches_.back().otherwise.clear();
  }

  void end_if() {
    if (!branches_.back().otherwise.empty()) begin_else();
    writer_.jump(branches_.back().end);
    writer_.start_block(branches_.back().end);
    branches_.pop_back();
  }

  Access locate(const Instruction& instruction, Type value) {
    const Type type = value.with(stored_as(value.dtype));
    const LlvmValue& index = operand(instruction, 0);
    const bool is_indexed = index.type.lanes > 1;
    const std::string place = writer_.assign("getelementptr {}, ptr {}, {}", llvm_type({type.dtype}),
                                             arrays_[instruction.memory], index.typed());
    return {type, is_indexed ? text("<{} x ptr> {}", type.lanes, place) : text("ptr {}", place), is_indexed};
  }

  /// True in the first `count` lanes, or in all if there is no count.
  LlvmValue mask(Type value, const LlvmValue& count) {
    if (&count == &absent_) return llvm_constant(value.with(bool_), 1);
    const Type lanes = value.with(int32);
    return writer_.apply(Op::less, llvm_sequence(lanes), writer_.splat(writer_.cast(count, int32), lanes));
  }

  static std::string masked_intrinsic(const Access& access, std::string_view plain,
                                      std::string_view indexed) {
    return text("llvm.masked.{}.{}.{}p0", access.is_indexed ? indexed : plain, llvm_suffix(access.type),
                access.is_indexed ? text("v{}", access.type.lanes) : "");
  }

  /// Emits `whole` for when every lane takes part, `masked` for when some may not, or a choice between them.
  /// Where masks are slow or emulated, only a tail should pay for them.
  template <typename Whole, typename Masked>
  void choose_access(const Access& access, const LlvmValue& count, Whole whole, Masked masked) {
    if (!access.is_indexed && &count == &absent_) return whole();
    if (access.is_indexed || (target_.masked_memory && access.type.lanes > 1)) return masked();
    begin_if(writer_.apply(Op::equal, count, llvm_constant(count.type, access.type.lanes)));
    whole();
    begin_else();
    if (access.type.lanes > 1) masked();
    end_if();
  }

  static constexpr int line_bytes = 64;

  static int bytes_of(const Access& access) { return access.type.lanes * size_of(access.type.dtype); }

  /// Into the second-level cache, which can wait for more lines at once than the first.
  void prefetch(const Instruction& load, const Access& access) {
    for (int line = 0; load.immediate != 0 && line < bytes_of(access); line += line_bytes) {
      const std::string ahead =
          writer_.assign("getelementptr i8, {}, i64 {}", access.pointer, load.immediate + line);
      writer_.call("void", "llvm.prefetch.p0", {"ptr " + ahead, "i32 0", "i32 2", "i32 1"});
    }
  }

  LlvmValue load(const Instruction& instruction) {
    const Access access = locate(instruction, instruction.type);
    const LlvmValue& count = operand(instruction, 1);
    const std::string type = llvm_type(access.type);
    const int alignment = size_of(access.type.dtype);
    const LlvmValue zero = llvm_constant(access.type, 0);

    // With a count, the value may come from either side of a branch.
    const bool has_count = &count != &absent_;
    const LlvmValue cell{access.type, has_count ? writer_.allocate(type, 64) : ""};
    LlvmValue loaded = zero;
    const auto keep = [&](std::string name) {
      loaded = {access.type, std::move(name)};
      if (has_count) set(cell, loaded);
    };
    keep(zero.name);
    choose_access(
        access, count,
        [&] {
          prefetch(instruction, access);
          keep(writer_.assign("load {}, {}, align {}", type, access.pointer, alignment));
        },
        [&] {
          keep(writer_.call(
              type, masked_intrinsic(access, "load", "gather"),
              {access.pointer, text("i32 {}", alignment), mask(access.type, count).typed(), zero.typed()}));
        });
    if (has_count) loaded = writer_.define(access.type, "load {}, ptr {}, align 64", type, cell.name);
    return writer_.cast(loaded, instruction.type.dtype);
  }

  void store(const Instruction& instruction) {
    const Access access = locate(instruction, operand(instruction, 1).type);
    const std::string value = writer_.cast(operand(instruction, 1), access.type.dtype).typed();
    const LlvmValue& count = operand(instruction, 2);
    const int alignment = size_of(access.type.dtype);
    choose_access(
        access, count,
        [&] {
          if (instruction.immediate == 0)
            return writer_.line("store {}, {}, align {}", value, access.pointer, alignment);
          writer_.line("store {}, {}, align {}, !nontemporal !{{i32 1}}", value, access.pointer,
                       std::min(bytes_of(access), line_bytes));
          bypasses_cache_ = true;
        },
        [&] {
          writer_.call("void", masked_intrinsic(access, "store", "scatter"),
                       {value, access.pointer, text("i32 {}", alignment), mask(access.type, count).typed()});
        });
  }

  const ir::Kernel& kernel_;
  LlvmTarget target_;
  LlvmWriter writer_;
  const LlvmValue absent_ = {};
  bool bypasses_cache_ = false;
  std::vector<std::string> arrays_;
  std::vector<LlvmValue> scalars_;
  std::vector<LlvmValue> values_;
  std::vector<LlvmWriter::Loop> loops_;  ///< The first runs over the workgroups.
  std::vector<Branch> branches_;
};

}  // namespace

LlvmModule emit_llvm(const ir::Kernel& kernel, const LlvmTarget& target) {
  const ir::Kernel lowered = ir::lower_narrow_floats(kernel, target.float16_conversions);
  const std::string function = Emitter(lowered, target).run();
  const std::string entry = text("{}_{}", kernel.name, to_hex(digest_of(function)));
  return {entry, text("define void @{}{}{}", entry, signature, function)};
}

}  // namespace raddle::codegen
