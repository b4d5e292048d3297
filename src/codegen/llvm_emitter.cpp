// Walks a kernel and writes its control flow and memory accesses. Variables become stack slots, which LLVM
// turns back into registers.

#include "codegen/llvm_emitter.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <vector>

#include "codegen/lane_steps.h"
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
  Emitter(const ir::Kernel& kernel, const LlvmTarget& target)
      : kernel_(kernel), target_(target), steps_(kernel) {}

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
      case Op::atomic: return fold_into_memory(instruction);
      default: refuse(instruction);
    }
  }

  void fold_into_memory(const Instruction& atomic) {
    const LlvmValue& value = operand(atomic, 1);
    const char* fold = value.type.dtype == float32                    ? "fadd"
                       : static_cast<Op>(atomic.immediate) == Op::add ? "add"
                                                                      : "umax";
    writer_.assign("atomicrmw {} {}, {} monotonic", fold, locate(atomic, value.type).pointer, value.typed());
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
    if (&count == &absent_) return whole();
    if (!access.is_indexed && target_.masked_memory && access.type.lanes > 1) return masked();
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
    const auto load_lanes = [&](const LlvmValue& real) {
      keep(writer_.call(
          type, masked_intrinsic(access, "load", "gather"),
          {access.pointer, text("i32 {}", alignment), mask(access.type, real).typed(), zero.typed()}));
    };
    choose_access(
        access, count,
        [&] {
          if (access.is_indexed) {
            const std::optional<int> step = steps_.step_of(instruction.operands[0]);
            return step ? keep(load_stepping(instruction, access.type, *step).name) : load_lanes(absent_);
          }
          prefetch(instruction, access);
          keep(writer_.assign("load {}, {}, align {}", type, access.pointer, alignment));
        },
        [&] { load_lanes(count); });
    if (has_count) loaded = writer_.define(access.type, "load {}, ptr {}, align 64", type, cell.name);
    return writer_.cast(loaded, instruction.type.dtype);
  }

  /// The first lane of an index whose lanes have a step, without the vector arithmetic.
  LlvmValue first_lane(ir::ValueId index) {
    const Instruction& instruction = kernel_.body[index];
    if (instruction.type.lanes == 1) return values_[index];
    switch (instruction.op) {
      case Op::iota: return llvm_constant({instruction.type.dtype}, 0);
      case Op::constant: return llvm_constant({instruction.type.dtype}, instruction.immediate);
      case Op::splat: return operand(instruction, 0);
      default: break;
    }
    const LlvmValue left = first_lane(instruction.operands[0]);
    return writer_.apply(instruction.op, left, first_lane(instruction.operands[1]));
  }

  /// `distance` elements from the place of the access's first lane.
  std::string pointer_near(const Instruction& access, Type type, int distance) {
    const std::string element = llvm_type({type.dtype});
    const std::string first = writer_.assign("getelementptr {}, ptr {}, {}", element, arrays_[access.memory],
                                             first_lane(access.operands[0]).typed());
    return writer_.assign("getelementptr {}, ptr {}, i32 {}", element, first, distance);
  }

  /// Reads from the lowest lane's place to the highest one's and no further, so the last two vectors overlap.
  LlvmValue load_stepping(const Instruction& load, Type type, int step) {
    const int lanes = type.lanes;
    if (step == 0) {
      const Type scalar = {type.dtype};
      return writer_.splat(writer_.define(scalar, "load {}, ptr {}, align {}", llvm_type(scalar),
                                          pointer_near(load, type, 0), size_of(type.dtype)),
                           type);
    }
    const int lowest = std::min(step * (lanes - 1), 0);
    const int last_start = (std::abs(step) - 1) * (lanes - 1);
    std::vector<LlvmValue> vectors;
    for (int start = 0; start < last_start + lanes; start += lanes) {
      vectors.push_back(writer_.define(type, "load {}, ptr {}, align {}", llvm_type(type),
                                       pointer_near(load, type, lowest + std::min(start, last_start)),
                                       size_of(type.dtype)));
    }
    const int overlap = static_cast<int>(vectors.size() - 1) * lanes - last_start;
    std::vector<int> picks(lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      const int place = lane * step - lowest;
      picks[lane] = place < last_start + overlap ? place : place + overlap;
    }
    return writer_.shuffle(vectors, picks);
  }

  LlvmValue stored_value(const Instruction& store) {
    return writer_.cast(operand(store, 1), stored_as(operand(store, 1).type.dtype));
  }

  /// Interleaves the values of the stores, or reverses that of one that runs backward.
  void store_run(const std::vector<ir::ValueId>& stores) {
    const Instruction& first = kernel_.body[stores[0]];
    std::vector<LlvmValue> values;
    values.reserve(stores.size());
    for (const ir::ValueId store : stores) values.push_back(stored_value(kernel_.body[store]));
    const Type type = values[0].type;
    const int count = static_cast<int>(values.size());
    const bool is_backward = steps_.step_of(first.operands[0]) == -1;
    std::vector<int> picks(type.lanes);
    for (int start = 0; start < count * type.lanes; start += type.lanes) {
      for (int lane = 0; lane < type.lanes; ++lane)
        picks[lane] = is_backward ? type.lanes - 1 - lane
                                  : (start + lane) % count * type.lanes + (start + lane) / count;
      const LlvmValue vector = writer_.shuffle(values, picks);
      writer_.line("store {}, ptr {}, align {}", vector.typed(),
                   pointer_near(first, type, is_backward ? 1 - type.lanes : start), size_of(type.dtype));
    }
  }

  void store_lanes(const Instruction& store, const Access& access, const LlvmValue& count) {
    const std::string value = stored_value(store).typed();
    writer_.call("void", masked_intrinsic(access, "store", "scatter"),
                 {value, access.pointer, text("i32 {}", size_of(access.type.dtype)),
                  mask(access.type, count).typed()});
  }

  void store_indexed(const Instruction& instruction, const Access& access) {
    const auto id = static_cast<ir::ValueId>(values_.size());
    if (!runs_.contains(id)) {
      const std::vector<ir::ValueId> run = steps_.stores_filling_run(id);
      for (const ir::ValueId store : run) runs_[store] = run;
    }
    const LlvmValue& count = operand(instruction, 2);
    if (!runs_.contains(id)) {
      return choose_access(
          access, count, [&] { store_lanes(instruction, access, absent_); },
          [&] { store_lanes(instruction, access, count); });
    }
    const std::vector<ir::ValueId>& run = runs_[id];
    if (id != run.back()) return;
    choose_access(
        access, count, [&] { store_run(run); },
        [&] {
          for (const ir::ValueId store : run)
            store_lanes(kernel_.body[store], locate(kernel_.body[store], access.type), count);
        });
  }

  void store(const Instruction& instruction) {
    const Access access = locate(instruction, operand(instruction, 1).type);
    if (access.is_indexed) return store_indexed(instruction, access);
    const LlvmValue& count = operand(instruction, 2);
    choose_access(
        access, count,
        [&] {
          const std::string value = stored_value(instruction).typed();
          if (instruction.immediate == 0)
            return writer_.line("store {}, {}, align {}", value, access.pointer, size_of(access.type.dtype));
          writer_.line("store {}, {}, align {}, !nontemporal !{{i32 1}}", value, access.pointer,
                       std::min(bytes_of(access), line_bytes));
          bypasses_cache_ = true;
        },
        [&] { store_lanes(instruction, access, count); });
  }

  const ir::Kernel& kernel_;
  LlvmTarget target_;
  LaneSteps steps_;
  /// For each store that waits for others: all those of its run.
  std::map<ir::ValueId, std::vector<ir::ValueId>> runs_;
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
