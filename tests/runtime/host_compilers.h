#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "core/format.h"
#include "ir/kernel_testing.h"
#include "ir/passes.h"
#include "raddle/settings.h"
#include "runtime/cpu/host_compiler.h"
#include "runtime/cpu/instruction_set.h"

#if RADDLE_WITH_CPU_JIT
#include "runtime/cpu/llvm_compiler.h"
#endif

namespace raddle::runtime {

struct CompilerChoice {
  std::string name;
  bool is_jit = false;
  InstructionSet cap = InstructionSet::avx512;
  std::string library = {};  ///< Empty for the usual search.

  friend std::ostream& operator<<(std::ostream& stream, const CompilerChoice& choice) {
    return stream << choice.name;
  }
};

inline std::vector<CompilerChoice> jit_choices() {
  return {{"jit_baseline", true, InstructionSet::baseline},
          {"jit_avx2", true, InstructionSet::avx2},
          {"jit_avx512", true, InstructionSet::avx512},
          {"llvm15", true, InstructionSet::avx512, "libLLVM-15.so.1"},
          {"llvm16", true, InstructionSet::avx512, "libLLVM-16.so.1"}};
}

inline std::vector<CompilerChoice> compiler_choices() {
  std::vector<CompilerChoice> choices = jit_choices();
  choices.push_back({"blocks_baseline", false, InstructionSet::baseline});
  choices.push_back({"blocks_avx2", false, InstructionSet::avx2});
  choices.push_back({"blocks_avx512", false, InstructionSet::avx512});
  return choices;
}

/// Runs a test with one way of compiling for the CPU, and no disk cache.
class HostCompilerTest : public testing::TestWithParam<CompilerChoice> {
 protected:
  void SetUp() override {
    const CompilerChoice& choice = GetParam();
    if (choice.library.empty() && choice.cap > widest_instruction_set()) {
      GTEST_SKIP() << "this processor lacks the instruction set";
    }
    set_cache_dir("");
    cap_instruction_set(choice.cap);
    if (!choice.is_jit) {
      compiler = make_block_compiler();
      return;
    }
#if RADDLE_WITH_CPU_JIT
    try {
      compiler = std::make_unique<LlvmCompiler>(choice.library.empty() ? llvm::library_candidates()
                                                                       : std::vector{choice.library});
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
#else
    GTEST_SKIP() << "this build has no JIT";
#endif
  }

  void TearDown() override {
    cap_instruction_set(InstructionSet::avx512);
    set_cache_dir(cache_dir_);
  }

  void run(const ir::Kernel& kernel, const std::vector<ir::Interpreter::Buffer>& buffers, std::int64_t groups,
           const std::vector<std::uint64_t>& scalars = {}) const {
    std::vector<Binding> bindings;
    bindings.reserve(buffers.size());
    for (const auto& buffer : buffers) bindings.push_back({buffer.memory, buffer.offset, buffer.size});
    compiler->build(ir::finalize(kernel))->run(bindings, scalars, 0, groups);
  }

  std::unique_ptr<HostCompiler> compiler;

 private:
  std::string cache_dir_ = cache_dir();
};

}  // namespace raddle::runtime
