#pragma once

// Khronos's assembler and validator, which come with the validation layers.

#include <gtest/gtest.h>
#include <spirv-tools/libspirv.h>

#include <span>

#include "core/settings.h"
#include "runtime/shared_library.h"

namespace raddle {

class SpirvTools {
 public:
  static constexpr const char* absence = "libSPIRV-Tools-shared.so was not found.";

  /// Null if the library is absent.
  static const SpirvTools* find() {
    const std::string name = "libSPIRV-Tools-shared.so";
    static const auto library =
        runtime::SharedLibrary::open({environment_variable("CONDA_PREFIX") + "/lib/" + name, name});
    static const SpirvTools* tools = library ? new SpirvTools(*library) : nullptr;
    return tools;
  }

  std::vector<std::uint32_t> assemble(std::string_view source) const {
    spv_binary binary = nullptr;
    spv_diagnostic diagnostic = nullptr;
    assemble_(context_, source.data(), source.size(), &binary, &diagnostic);
    EXPECT_EQ(take(diagnostic), "");
    if (binary == nullptr) return {};
    std::vector<std::uint32_t> words(binary->code, binary->code + binary->wordCount);
    destroy_binary_(binary);
    return words;
  }

  /// Empty for a module that is valid for Vulkan 1.2.
  std::string faults_in(std::span<const std::uint32_t> words) const {
    spv_diagnostic diagnostic = nullptr;
    validate_(context_, words.data(), words.size(), &diagnostic);
    return take(diagnostic);
  }

  std::string opcode_name(std::uint32_t opcode) const { return std::string("Op") + opcode_name_(opcode); }

 private:
  explicit SpirvTools(const runtime::SharedLibrary& library) {
    decltype(spvContextCreate)* create_context = nullptr;
    library.bind(create_context, "spvContextCreate");
    library.bind(assemble_, "spvTextToBinary");
    library.bind(validate_, "spvValidateBinary");
    library.bind(opcode_name_, "spvOpcodeString");
    library.bind(destroy_binary_, "spvBinaryDestroy");
    library.bind(destroy_diagnostic_, "spvDiagnosticDestroy");
    context_ = create_context(SPV_ENV_VULKAN_1_2);
  }

  std::string take(spv_diagnostic diagnostic) const {
    std::string message = diagnostic != nullptr ? diagnostic->error : "";
    destroy_diagnostic_(diagnostic);
    return message;
  }

  spv_context context_ = nullptr;
  decltype(spvTextToBinary)* assemble_ = nullptr;
  decltype(spvValidateBinary)* validate_ = nullptr;
  decltype(spvOpcodeString)* opcode_name_ = nullptr;
  decltype(spvBinaryDestroy)* destroy_binary_ = nullptr;
  decltype(spvDiagnosticDestroy)* destroy_diagnostic_ = nullptr;
};

}  // namespace raddle
