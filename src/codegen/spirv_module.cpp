#include "codegen/spirv_module.h"

namespace raddle::codegen::spirv {
namespace {

constexpr Word version_1_5 = 0x10500;

void append(Words& to, const Words& words) { to.insert(to.end(), words.begin(), words.end()); }

void write(Words& section, Word opcode, std::initializer_list<Word> leading, const Words& rest = {}) {
  section.push_back(static_cast<Word>(1 + leading.size() + rest.size()) << 16 | opcode);
  section.insert(section.end(), leading);
  append(section, rest);
}

Words literal(std::string_view text) {
  Words words(text.size() / 4 + 1);
  for (std::size_t i = 0; i < text.size(); ++i)
    words[i / 4] |= Word{static_cast<std::uint8_t>(text[i])} << i % 4 * 8;
  return words;
}

}  // namespace

Module::Module(bool uses_vulkan_memory_model)
    : uses_vulkan_memory_model_(uses_vulkan_memory_model),
      capabilities_{CapabilityShader, CapabilityInt64, CapabilityPhysicalStorageBufferAddresses} {
  if (uses_vulkan_memory_model) require(CapabilityVulkanMemoryModel);
}

void Module::require(Word capability, std::string_view extension) {
  capabilities_.insert(capability);
  if (!extension.empty()) extensions_.insert(extension);
}

void Module::set_mode(const Words& mode) { write(modes_, OpExecutionMode, {main_}, mode); }
void Module::decorate(Id target, const Words& decoration) {
  write(decorations_, OpDecorate, {target}, decoration);
}

Id Module::intern(Word opcode, Id type, const Words& operands) {
  Words key = {opcode, type};
  append(key, operands);
  const auto [entry, is_new] = interned_.try_emplace(std::move(key), next_id_);
  if (is_new && type == 0) write(declarations_, opcode, {fresh()}, operands);
  if (is_new && type != 0) write(declarations_, opcode, {type, fresh()}, operands);
  return entry->second;
}

Id Module::type(Word opcode, const Words& operands) { return intern(opcode, 0, operands); }
Id Module::constant(Word opcode, Id type, const Words& operands) { return intern(opcode, type, operands); }
Id Module::integer(Word bits) { return type(OpTypeInt, {bits, 0}); }

Id Module::real(Word bits) {
  if (bits != 32) require(bits == 16 ? CapabilityFloat16 : CapabilityFloat64);
  return type(OpTypeFloat, {bits});
}

Id Module::vector(Id element, Word count) {
  return count == 1 ? element : type(OpTypeVector, {element, count});
}

Id Module::block(const Words& members, const Words& offsets) {
  const Id id = fresh();
  write(declarations_, OpTypeStruct, {id}, members);
  decorate(id, {DecorationBlock});
  for (Word i = 0; i < offsets.size(); ++i)
    write(decorations_, OpMemberDecorate, {id, i, DecorationOffset, offsets[i]});
  return id;
}

Id Module::strided_array(Id element, Word count, Word stride) {
  const Id length = u32(count);
  const Id id = fresh();
  write(declarations_, OpTypeArray, {id, element, length});
  decorate(id, {DecorationArrayStride, stride});
  return id;
}

Id Module::u64(std::uint64_t value) {
  return constant(OpConstant, integer(64), {static_cast<Word>(value), static_cast<Word>(value >> 32)});
}

Id Module::global_variable(Word storage, Id pointee) {
  const Id type = pointer(storage, pointee);
  interface_.push_back(fresh());
  write(declarations_, OpVariable, {type, interface_.back(), storage});
  return interface_.back();
}

Id Module::local_variable(Id pointee) {
  const Id id = fresh();
  write(locals_, OpVariable, {pointer(StorageClassFunction, pointee), id, StorageClassFunction});
  return id;
}

Id Module::built_in(Word which, Word count) {
  const Id type = vector(integer(), count);
  Id& variable = built_ins_[which];
  if (variable == 0) {
    variable = global_variable(StorageClassInput, type);
    decorate(variable, {DecorationBuiltIn, which});
  }
  const Id value = emit(OpLoad, type, {variable});
  return count == 1 ? value : emit(OpCompositeExtract, integer(), {value, 0});
}

Id Module::emit(Word opcode, Id type, const Words& operands) {
  const Id id = fresh();
  write(code_, opcode, {type, id}, operands);
  return id;
}

Id Module::exact(Word opcode, Id type, const Words& operands) {
  const Id id = emit(opcode, type, operands);
  decorate(id, {DecorationNoContraction});
  return id;
}

void Module::effect(Word opcode, const Words& operands) { write(code_, opcode, {}, operands); }

Words Module::glsl(Word function, Words operands) const {
  operands.insert(operands.begin(), {glsl_, function});
  return operands;
}

void Module::begin_block(Id label) {
  effect(OpLabel, {label});
  current_block_ = label;
}

void Module::continue_in(Id label) {
  effect(OpBranch, {label});
  begin_block(label);
}

void Module::when(Id condition, FunctionRef<void()> body) {
  const Id taken = fresh();
  const Id merge = fresh();
  effect(OpSelectionMerge, {merge, 0});
  effect(OpBranchConditional, {condition, taken, merge});
  begin_block(taken);
  body();
  continue_in(merge);
}

Id Module::zero_unless(Id condition, Id type, FunctionRef<Id()> body) {
  Words choices = {constant(OpConstantNull, type), current_block_};
  when(condition, [&] { append(choices, {body(), current_block_}); });
  return emit(OpPhi, type, choices);
}

Words Module::finish(std::string_view name) {
  const Id nothing = type(OpTypeVoid);
  const Id signature = type(OpTypeFunction, {nothing});
  Words out = {MagicNumber, version_1_5, 0, next_id_, 0};
  for (const Word capability : capabilities_) write(out, OpCapability, {capability});
  for (const std::string_view extension : extensions_) write(out, OpExtension, {}, literal(extension));
  write(out, OpExtInstImport, {glsl_}, literal("GLSL.std.450"));
  write(out, OpMemoryModel,
        {AddressingModelPhysicalStorageBuffer64,
         uses_vulkan_memory_model_ ? MemoryModelVulkan : MemoryModelGLSL450});
  Words entry = literal("main");
  append(entry, interface_);
  write(out, OpEntryPoint, {ExecutionModelGLCompute, main_}, entry);
  append(out, modes_);
  write(out, OpName, {main_}, literal(name));
  append(out, decorations_);
  append(out, declarations_);
  write(out, OpFunction, {nothing, main_, 0, signature});
  write(out, OpLabel, {entry_block_});
  append(out, locals_);
  append(out, code_);
  write(out, OpReturn, {});
  write(out, OpFunctionEnd, {});
  return out;
}

}  // namespace raddle::codegen::spirv
