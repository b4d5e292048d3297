#include "runtime/vulkan/hand_written_shader.h"

#include <map>

#include "core/fail.h"
#include "runtime/vulkan/shader_tools.h"

namespace raddle::runtime::vulkan {
namespace {

using codegen::HandWritten;
using Words = std::span<std::uint32_t>;

// From SPIR-V's specification.
constexpr std::uint32_t magic = 0x07230203;
constexpr std::size_t header_words = 5;
enum Opcode : std::uint16_t {
  entry_point = 15,
  execution_mode = 16,
  specialized_true = 48,
  specialized_false = 49,
  specialized_number = 50,
  decorate = 71,
};
constexpr std::uint32_t local_size = 17;
constexpr std::uint32_t constant_id = 1;
constexpr std::uint32_t descriptor_set = 34;
constexpr std::uint32_t main_in_ascii = 0x6e69616d;

void require(bool holds, std::string_view rule) {
  if (!holds) fail<DeviceError>("vulkan: {}.", rule);
}

void specialize(Words instruction, const HandWritten::Parameter& parameter) {
  const bool* flag = std::get_if<bool>(&parameter.value);
  const std::int64_t* number = std::get_if<std::int64_t>(&parameter.value);
  const bool wants_number = (instruction[0] & 0xffff) == specialized_number;
  require(
      wants_number ? number != nullptr && instruction.size() == 4 : flag != nullptr,
      text("the parameter {} does not suit its specialisation constant, which is a 32-bit integer or a bool",
           parameter.name));
  if (wants_number) {
    instruction[3] = static_cast<std::uint32_t>(*number);
  } else {
    instruction[0] = (instruction[0] & 0xffff0000) | (*flag ? specialized_true : specialized_false);
  }
}

/// A driver may crash on what does not fit the launch.
void check_and_specialize(Words words, const HandWritten& kernel) {
  require(words.size() >= header_words && words[0] == magic, "the module is not SPIR-V");
  std::map<std::uint32_t, std::uint32_t> parameter_of;
  bool has_main = false;
  for (Words rest = words.subspan(header_words); !rest.empty();) {
    const std::size_t size = rest[0] >> 16;
    require(size > 0 && size <= rest.size(), "the SPIR-V module is cut short");
    const Words at = rest.first(size);
    rest = rest.subspan(size);
    const std::uint32_t opcode = at[0] & 0xffff;
    has_main |= opcode == entry_point && size > 4 && at[3] == main_in_ascii && at[4] == 0;
    if (opcode == execution_mode && size == 6 && at[2] == local_size) {
      require(std::int64_t{at[3]} == kernel.threads && at[4] == 1 && at[5] == 1,
              text("the module's workgroups are {} x {} x {}, but the launch has {} threads", at[3], at[4],
                   at[5], kernel.threads));
    }
    if (opcode == decorate && size == 4) {
      require(at[2] != descriptor_set,
              "a kernel cannot have descriptors. It finds its tensors by their addresses");
      if (at[2] == constant_id && at[3] < kernel.parameters.size() && !kernel.spirv.empty())
        parameter_of[at[1]] = at[3];
    }
    if (opcode >= specialized_true && opcode <= specialized_number && size >= 3 &&
        parameter_of.contains(at[2]))
      specialize(at, kernel.parameters[parameter_of[at[2]]]);
  }
  require(has_main, "the module has no entry point called main");
}

}  // namespace

codegen::SpirvKernel shader_of(const HandWritten& kernel, const codegen::SpirvTarget& target) {
  for (const auto* tensors : {&kernel.inputs, &kernel.outputs}) {
    for (const auto& [name, dtype] : *tensors) {
      require(size_of(dtype) > 2 || (size_of(dtype) == 1 ? target.storage_8bit : target.storage_16bit),
              text("{} is {}, which this device's shaders cannot address", name, dtype));
    }
  }
  codegen::SpirvKernel shader;
  int offset = sizeof(codegen::ArgumentLayout::Header);
  for (int i = 0; i < kernel.binding_count() + kernel.scalar_count(); ++i, offset += 8) {
    const bool is_binding = i < kernel.binding_count();
    shader.arguments.slots.push_back({.is_binding = is_binding,
                                      .is_written = is_binding && i >= std::ssize(kernel.inputs),
                                      .index = is_binding ? i : i - kernel.binding_count(),
                                      .bytes = 8,
                                      .offset = offset});
  }
  require(offset <= target.push_constant_bytes,
          text("its arguments take {} bytes of push constants, and the limit is {}", offset,
               target.push_constant_bytes));
  shader.arguments.pushed_bytes = shader.arguments.total_bytes = offset;
  shader.words = kernel.spirv.empty() ? compile_glsl(kernel.name, codegen::emit_hand_written(kernel, "glsl"))
                                      : kernel.spirv;
  check_and_specialize(shader.words, kernel);
  if (!kernel.spirv.empty()) validate_spirv(shader.words);
  return shader;
}

}  // namespace raddle::runtime::vulkan
