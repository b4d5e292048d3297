#include "codegen/hand_written.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "codegen/msl_dialect.h"
#include "core/fail.h"

namespace raddle::codegen {
namespace {

using Variable = HandWritten::Variable;

constexpr std::string_view pointer_prelude =
#include "codegen/hand_written_prelude.cu.inc"
    ;

enum Family : std::uint8_t { cuda_and_hip, glsl, wgsl, msl };

/// In the order of the dtypes. Floats that a language lacks come as their bits, if it has integers that
/// small.
constexpr std::array<std::array<std::string_view, 4>, dtype_table.size()> type_names = {{
    {"bool", "uint8_t", "", "bool"},
    {"signed char", "int8_t", "", "int8_t"},
    {"short", "int16_t", "", "int16_t"},
    {"int", "int", "i32", "int"},
    {"long long", "int64_t", "", "int64_t"},
    {"unsigned char", "uint8_t", "", "uint8_t"},
    {"unsigned short", "uint16_t", "", "uint16_t"},
    {"unsigned", "uint", "u32", "uint"},
    {"unsigned long long", "uint64_t", "", "uint64_t"},
    {"float16", "float16_t", "f16", "half"},
    {"bfloat16", "uint16_t", "", "bfloat"},
    {"float", "float", "f32", "float"},
    {"double", "double", "", ""},
    {"unsigned char", "uint8_t", "", "uint8_t"},
    {"unsigned char", "uint8_t", "", "uint8_t"},
    {"float2", "vec2", "vec2<f32>", "float2"},
    {"double2", "dvec2", "", ""},
}};

class Wrapper {
 public:
  Wrapper(const HandWritten& kernel, Family family) : kernel_(kernel), family_(family) {
    tensors_ = kernel.inputs;
    tensors_.insert(tensors_.end(), kernel.outputs.begin(), kernel.outputs.end());
  }

  std::string with_pointers(bool is_hip) const {
    std::string fields = text("  void* bindings[{}];\n", kernel_.binding_count());
    std::string names;
    for (int i = 0; i < kernel_.binding_count(); ++i) {
      names += text("  {0}{1}* const __restrict__ {2} = ({1}*)rd_arguments.bindings[{3}];\n", constness(i),
                    type_of(tensors_[i]), tensors_[i].name, i);
    }
    for (const Variable& scalar : kernel_.scalars) {
      fields += text("  alignas(8) {} rd_{};\n", type_of(scalar), scalar.name);
      names += text("  const {0} {1} = rd_arguments.rd_{1};\n", type_of(scalar), scalar.name);
    }
    const std::string signature =
        is_hip
            ? text(
                  "__attribute__((amdgpu_flat_work_group_size({0}, {0}))) void {1}(const Arguments "
                  "rd_arguments, const long long) {{\n",
                  kernel_.threads, kernel_.entry())
            // On Hopper a kernel starts early, and has to wait for the one before.
            : text(
                  "void __launch_bounds__({}) {}(const Arguments rd_arguments) {{\n#if __CUDA_ARCH__ >= 900\n"
                  "  asm volatile(\"griddepcontrol.wait;\" ::: \"memory\");\n#endif\n",
                  kernel_.threads, kernel_.entry());
    return text(
        "{}\nstruct Arguments {{\n{}}};\n{}{}extern \"C\" __global__ {}{}"
        "  const int group_id = blockIdx.x;\n  const int thread_id = threadIdx.x;\n{}}}\n",
        pointer_prelude, fields, parameters(), header(), signature, names, body());
  }

  std::string as_glsl() const {
    std::string buffers;
    std::string fields = "  uint first_group;\n";
    std::string names;
    int offset = 8;
    for (int i = 0; i < kernel_.binding_count(); ++i) {
      const Variable& tensor = tensors_[i];
      buffers += text(
          "layout(buffer_reference, std430, buffer_reference_align = {}) {}buffer Rd_{} {{ {} at[]; }};\n",
          size_of(tensor.dtype), is_input(i) ? "readonly " : "", tensor.name, type_of(tensor));
      fields += text("  layout(offset = {0}) Rd_{1} {1};\n", offset += 8, tensor.name);
      names += text("  Rd_{0} {0} = rd_arguments.{0};\n", tensor.name);
    }
    for (const Variable& scalar : kernel_.scalars) {
      fields += text("  layout(offset = {}) {} {};\n", offset += 8, type_of(scalar), scalar.name);
      names += text("  const {0} {1} = rd_arguments.{1};\n", type_of(scalar), scalar.name);
    }
    return text(
        "#version 460\n#extension GL_EXT_buffer_reference : require\n"
        "#extension GL_EXT_shader_explicit_arithmetic_types : require\n"
        "#extension GL_GOOGLE_cpp_style_line_directive : require\nlayout(local_size_x = {}) in;\n{}"
        "layout(push_constant) uniform Arguments {{\n{}}} rd_arguments;\n{}{}void main() {{\n{}"
        "  const int group_id = int(rd_arguments.first_group + gl_WorkGroupID.x);\n"
        "  const int thread_id = int(gl_LocalInvocationID.x);\n{}}}\n",
        kernel_.threads, buffers, fields, parameters(), header(), names, body());
  }

  /// The order of declarations is free, so the body can start on the first line.
  std::string as_wgsl() const {
    std::string declarations;
    const int inputs = static_cast<int>(kernel_.inputs.size());
    for (int i = 0; i < kernel_.binding_count(); ++i) {
      // A launch binds what it writes first.
      declarations += text("@group(0) @binding({}) var<storage, {}> {}: array<{}>;\n",
                           1 + (i + kernel_.binding_count() - inputs) % kernel_.binding_count(),
                           is_input(i) ? "read" : "read_write", tensors_[i].name, type_of(tensors_[i]));
    }
    std::string names;
    int word = 4 + 2 * kernel_.binding_count();
    for (const Variable& scalar : kernel_.scalars) {
      names += text("let {} = bitcast<{}>(rd_arguments[{}][{}]); ", scalar.name, type_of(scalar), word / 4,
                    word % 4);
      word += 2;
    }
    declarations += parameters();
    const bool has_halves =
        declarations.find("<f16>") != std::string::npos || declarations.find("= f16;") != std::string::npos;
    return text(
        "{}@compute @workgroup_size({}) fn main(@builtin(workgroup_id) rd_cell: vec3<u32>, "
        "@builtin(local_invocation_index) rd_thread: u32) {{ let rd_group = rd_cell.y * rd_arguments[0].z + "
        "rd_cell.x; if rd_group >= rd_arguments[0].y {{ return; }} let group_id = i32(rd_group); "
        "let thread_id = i32(rd_thread); {}{{ {}\n}}}} {}\n"
        "@group(0) @binding(0) var<uniform> rd_arguments: array<vec4<u32>, {}>;\n{}",
        has_halves ? "enable f16; " : "", kernel_.threads, names, kernel_.body, kernel_.header,
        (word + 3) / 4, declarations);
  }

  std::string as_msl() const {
    std::string fields;
    std::string names;
    for (int i = 0; i < kernel_.binding_count(); ++i) {
      fields += text("  device uchar* binding{};\n", i);
      names += text("  {0}device {1}* const {2} = (device {1}*)rd_arguments.binding{3};\n", constness(i),
                    type_of(tensors_[i]), tensors_[i].name, i);
    }
    for (int i = 0; i < kernel_.scalar_count(); ++i) {
      const Variable& scalar = kernel_.scalars[i];
      fields += text("  u64 scalar{};\n", i);
      names += text("  const {0} {1} = as_type<{0}>({2}(rd_arguments.scalar{3}));\n", type_of(scalar),
                    scalar.name, size_of(scalar.dtype) == 8 ? "u64" : "uint", i);
    }
    return text(
        "#include <metal_stdlib>\nusing namespace metal;\ntypedef uint64_t u64;\n"
        "struct Arguments {{\n  u64 first_group;\n{}}};\n{}{}"
        "[[max_total_threads_per_threadgroup({})]] kernel void {}(\n"
        "    constant Arguments& rd_arguments [[buffer(0)]],\n    uint rd_group "
        "[[threadgroup_position_in_grid]],\n"
        "    uint rd_thread [[thread_position_in_threadgroup]]) {{\n{}"
        "  const int group_id = int(rd_arguments.first_group) + int(rd_group);\n"
        "  const int thread_id = int(rd_thread);\n{}}}\n",
        fields, parameters(), header(), kernel_.threads, msl_entry_point, names, body());
  }

 private:
  bool is_input(int binding) const { return binding < std::ssize(kernel_.inputs); }
  std::string_view constness(int binding) const { return is_input(binding) ? "const " : ""; }

  std::string_view type_of(const Variable& variable) const {
    const std::string_view name = type_names[static_cast<int>(variable.dtype)][family_];
    if (name.empty()) {
      fail<TypeError>("{} is {}, which {} has no type for. Cast it.", variable.name, variable.dtype,
                      family_ == wgsl ? "WGSL" : "MSL");
    }
    return name;
  }

  std::string parameters() const {
    constexpr std::array<std::string_view, 4> aliases = {"typedef {1} {0};\n", "#define {0} {1}\n",
                                                         "alias {0} = {1};\n", "typedef {1} {0};\n"};
    constexpr std::array<std::string_view, 4> constants = {"constexpr {1} {0} = {2};\n",
                                                           "const {1} {0} = {2};\n", "const {0} = {2};\n",
                                                           "constant constexpr {1} {0} = {2};\n"};
    std::string out = text(constants[family_], "group_size", "int", kernel_.threads);
    for (const auto& [name, value] : kernel_.parameters) {
      if (const auto* dtype = std::get_if<DType>(&value)) {
        out += text(aliases[family_], name, type_of({name, *dtype}));
      } else if (const auto* flag = std::get_if<bool>(&value)) {
        out += text(constants[family_], name, "bool", *flag);
      } else {
        out += text(constants[family_], name, "int", std::get<std::int64_t>(value));
      }
    }
    return out;
  }

  std::string header() const {
    return text("#line 1 \"{0}.header\"\n{1}\n#line 1 \"{0}.arguments\"\n", kernel_.name, kernel_.header);
  }
  std::string body() const {
    return text("  {{\n#line 1 \"{}.body\"\n{}\n  }}\n", kernel_.name, kernel_.body);
  }

  const HandWritten& kernel_;
  Family family_;
  std::vector<Variable> tensors_;
};

}  // namespace

std::string emit_hand_written(const HandWritten& kernel, std::string_view language) {
  if (language == "glsl") return Wrapper(kernel, glsl).as_glsl();
  if (language == "wgsl") return Wrapper(kernel, wgsl).as_wgsl();
  if (language == "msl") return Wrapper(kernel, msl).as_msl();
  return Wrapper(kernel, cuda_and_hip).with_pointers(language == "hip");
}

std::string with_wgsl_lines(const HandWritten& kernel, std::string log) {
  constexpr std::string_view marker = " wgsl:";
  const auto lines_of = [](const std::string& part) {
    return 1 + std::count(part.begin(), part.end(), '\n');
  };
  const std::int64_t body_lines = lines_of(kernel.body);
  for (std::size_t at = log.find(marker); at != std::string::npos; at = log.find(marker, at + 1)) {
    std::int64_t line = 0;
    const char* end = std::from_chars(log.data() + at + marker.size(), log.data() + log.size(), line).ptr;
    if (line == 0 || line > body_lines + lines_of(kernel.header)) continue;
    const bool is_body = line <= body_lines;
    log.replace(
        at, end - (log.data() + at),
        text(" {}.{}:{}", kernel.name, is_body ? "body" : "header", is_body ? line : line - body_lines));
  }
  return log;
}

}  // namespace raddle::codegen
