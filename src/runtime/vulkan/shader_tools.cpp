#include "runtime/vulkan/shader_tools.h"

#include <array>
#include <cstring>
#include <memory>

#include "core/fail.h"
#include "core/settings.h"
#include "runtime/shared_library.h"
#include "runtime/stored_entries.h"
#include "runtime/vulkan/api.h"

namespace raddle::runtime::vulkan {
namespace {

std::optional<SharedLibrary> open_tool(std::initializer_list<const char*> names) {
#ifdef __APPLE__
  constexpr std::array<std::string_view, 1> endings = {".dylib"};
#else
  constexpr std::array<std::string_view, 2> endings = {".so.1", ".so"};
#endif
  std::vector<std::string> folders = {""};
  for (const char* variable : {"VULKAN_SDK", "CONDA_PREFIX"}) {
    if (const std::string root = environment_variable(variable); !root.empty())
      folders.push_back(root + "/lib/");
  }
  std::vector<std::string> candidates;
  for (const std::string& folder : folders) {
    for (const char* name : names) {
      for (const std::string_view ending : endings)
        candidates.push_back(text("{}{}{}", folder, name, ending));
    }
  }
  // Debian's shaderc lacks symbols that it calls, which would end the process if they were bound lazily.
  return SharedLibrary::open(candidates, SharedLibrary::resolves_now);
}

template <typename Signature>
Signature* function_of(const SharedLibrary& library, const char* name) {
  Signature* function = nullptr;
  library.bind(function, name);
  return function;
}

/// A handle that `releaser` frees.
std::unique_ptr<void, void (*)(void*)> own(const SharedLibrary& library, void* handle, const char* releaser) {
  if (handle == nullptr) fail<MemoryError>("vulkan: {} is out of memory.", library.name());
  return {handle, function_of<void(void*)>(library, releaser)};
}

std::string run_shaderc(const std::string& name, const std::string& source) {
  constexpr int vulkan_environment = 0;
  constexpr int compute_shader = 2;
  const std::string chosen = environment_variable("RADDLE_SHADERC_LIBRARY");
  const std::optional<SharedLibrary> found = chosen.empty()
                                                 ? open_tool({"libshaderc_shared", "libshaderc"})
                                                 : SharedLibrary::open({chosen}, SharedLibrary::resolves_now);
  if (!found) {
    throw DeviceError(
        "vulkan: GLSL needs shaderc, which could not be loaded. Install it from the Vulkan SDK or "
        "conda-forge, "
        "set RADDLE_SHADERC_LIBRARY to its path, or give SPIR-V.");
  }
  const SharedLibrary& shaderc = *found;
  const auto compiler = own(shaderc, function_of<void*()>(shaderc, "shaderc_compiler_initialize")(),
                            "shaderc_compiler_release");
  const auto options = own(shaderc, function_of<void*()>(shaderc, "shaderc_compile_options_initialize")(),
                           "shaderc_compile_options_release");
  function_of<void(void*, int, std::uint32_t)>(shaderc, "shaderc_compile_options_set_target_env")(
      options.get(), vulkan_environment, version_1_2);
  using Compile = void*(void*, const char*, std::size_t, int, const char*, const char*, void*);
  const auto result = own(
      shaderc,
      function_of<Compile>(shaderc, "shaderc_compile_into_spv")(
          compiler.get(), source.data(), source.size(), compute_shader, name.c_str(), "main", options.get()),
      "shaderc_result_release");
  if (function_of<int(void*)>(shaderc, "shaderc_result_get_compilation_status")(result.get()) != 0) {
    fail<DeviceError>(
        "vulkan: shaderc could not compile {}:\n{}", name,
        function_of<const char*(void*)>(shaderc, "shaderc_result_get_error_message")(result.get()));
  }
  return {function_of<const char*(void*)>(shaderc, "shaderc_result_get_bytes")(result.get()),
          function_of<std::size_t(void*)>(shaderc, "shaderc_result_get_length")(result.get())};
}

const std::optional<SharedLibrary>& spirv_tools() {
  static const auto* library = new std::optional(open_tool({"libSPIRV-Tools-shared"}));
  return *library;
}

auto make_context(const SharedLibrary& tools) {
  constexpr int vulkan_1_2 = 23;
  return own(tools, function_of<void*(int)>(tools, "spvContextCreate")(vulkan_1_2), "spvContextDestroy");
}

}  // namespace

std::vector<std::uint32_t> compile_glsl(const std::string& name, const std::string& source) {
  const std::string bytes =
      cached_binary({"vulkan SPIR-V from GLSL"}, name, source, [&] { return run_shaderc(name, source); });
  std::vector<std::uint32_t> words(bytes.size() / sizeof(std::uint32_t));
  bytes.copy(reinterpret_cast<char*>(words.data()), std::span(words).size_bytes());
  return words;
}

void validate_spirv(std::span<const std::uint32_t> words) {
  struct Diagnostic {
    std::array<std::size_t, 3> position;
    const char* error;
  };
  if (!spirv_tools()) return;
  const SharedLibrary& tools = *spirv_tools();
  Diagnostic* diagnostic = nullptr;
  const int status = function_of<int(void*, const std::uint32_t*, std::size_t, Diagnostic**)>(
      tools, "spvValidateBinary")(make_context(tools).get(), words.data(), words.size(), &diagnostic);
  const std::string cause = diagnostic != nullptr ? diagnostic->error : "";
  function_of<void(Diagnostic*)>(tools, "spvDiagnosticDestroy")(diagnostic);
  if (status != 0) fail<DeviceError>("vulkan: the SPIR-V is not valid for Vulkan 1.2: {}", cause);
}

std::string disassemble_spirv(std::span<const std::uint32_t> words) {
  struct Text {
    const char* letters;
    std::size_t length;
  };
  constexpr std::uint32_t indented_with_names = 1 << 3 | 1 << 6;
  Text* listing = nullptr;
  if (const std::optional<SharedLibrary>& tools = spirv_tools()) {
    function_of<int(void*, const std::uint32_t*, std::size_t, std::uint32_t, Text**, void*)>(
        *tools, "spvBinaryToText")(make_context(*tools).get(), words.data(), words.size(),
                                   indented_with_names, &listing, nullptr);
  }
  if (listing == nullptr)
    return text("; {} words of SPIR-V. Install SPIRV-Tools to read them.\n", words.size());
  const auto owner = own(*spirv_tools(), listing, "spvTextDestroy");
  return {listing->letters, listing->length};
}

}  // namespace raddle::runtime::vulkan
