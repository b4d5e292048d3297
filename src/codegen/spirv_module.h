#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "codegen/spirv_constants.h"
#include "core/function_ref.h"

namespace raddle::codegen::spirv {

using Word = std::uint32_t;
using Id = Word;
using Words = std::vector<Word>;

/// Assembles a SPIR-V module with one function, a compute shader's entry point.
class Module {
 public:
  explicit Module(bool uses_vulkan_memory_model);

  Id fresh() { return next_id_++; }
  bool uses_vulkan_memory_model() const { return uses_vulkan_memory_model_; }
  void require(Word capability, std::string_view extension = {});
  void set_mode(const Words& mode);
  void decorate(Id target, const Words& decoration);

  /// Equal types and equal constants share one id.
  Id type(Word opcode, const Words& operands = {});
  Id constant(Word opcode, Id type, const Words& operands = {});
  Id boolean() { return type(OpTypeBool); }
  /// All integers are unsigned: it is the instructions that know about signs.
  Id integer(Word bits = 32);
  Id real(Word bits = 32);
  /// `element` itself for a count of 1.
  Id vector(Id element, Word count);
  Id pointer(Word storage, Id pointee) { return type(OpTypePointer, {storage, pointee}); }
  /// Types with an explicit layout, which nothing else may share.
  Id block(const Words& members, const Words& offsets);
  Id strided_array(Id element, Word count, Word stride);
  Id u32(Word value) { return constant(OpConstant, integer(), {value}); }
  Id u64(std::uint64_t value);

  Id global_variable(Word storage, Id pointee);
  Id local_variable(Id pointee);
  /// Loads a built-in integer, or the first of a built-in vector of `count`.
  Id built_in(Word which, Word count);

  Id emit(Word opcode, Id type, const Words& operands);
  /// As `emit`, but the driver may neither fuse nor reassociate the result.
  Id exact(Word opcode, Id type, const Words& operands);
  void effect(Word opcode, const Words& operands);
  /// The operands of an `OpExtInst` that calls a GLSL.std.450 function.
  Words glsl(Word function, Words operands) const;

  void begin_block(Id label);
  /// Ends the current block by entering the new block `label`.
  void continue_in(Id label);
  void when(Id condition, FunctionRef<void()> body);
  /// What `body` computes if `condition` holds. Otherwise it does not run, and the result is zero.
  Id zero_unless(Id condition, Id type, FunctionRef<Id()> body);

  Words finish(std::string_view name);

 private:
  Id intern(Word opcode, Id type, const Words& operands);

  bool uses_vulkan_memory_model_;
  Id next_id_ = 1;
  Id glsl_ = fresh();
  Id main_ = fresh();
  Id entry_block_ = fresh();
  Id current_block_ = entry_block_;
  std::set<Word> capabilities_;
  std::set<std::string_view> extensions_;
  std::map<Words, Id> interned_;
  std::map<Word, Id> built_ins_;
  Words interface_;
  Words modes_;
  Words decorations_;
  Words declarations_;
  Words locals_;
  Words code_;
};

}  // namespace raddle::codegen::spirv
