#pragma once

#include <map>
#include <regex>

#include "kernels/compile_only.h"
#include "runtime/cuda/compiler.h"
#include "runtime/window_map.h"

namespace raddle {

/// Those of an A100 for 80, and of an H100 or H200 for 90.
inline runtime::Capabilities nvidia_capabilities(int architecture) {
  return {.subgroup_size = 32,
          .max_threads = 1024,
          .shared_bytes = (architecture == 90 ? 227 : 163) << 10,
          .compute_units = architecture == 90 ? 132 : 108,
          .max_buffer_bytes = std::int64_t{80} << 30,
          .matrix_fragments = true,
          .matrix_bfloat16 = true,
          .matrix_rows = true,
          .async_copies = true,
          .float_atomics = true,
          .native = architecture == 90 ? runtime::NativeTarget::hopper : runtime::NativeTarget::none};
}

/// Compiles for an NVIDIA card, with none present. Throws DeviceError without NVRTC.
class NvrtcBackend final : public CompileOnlyBackend, public runtime::WindowMapper {
 public:
  explicit NvrtcBackend(int architecture)
      : CompileOnlyBackend("sm_" + std::to_string(architecture), nvidia_capabilities(architecture)),
        compiler_(architecture) {}

  runtime::TensorMap encode_tensor_map(const runtime::TensorMapRequest& /*request*/) override { return {}; }
  runtime::TensorMap encode_window_map(const runtime::WindowMapRequest& /*request*/) override { return {}; }
  std::unique_ptr<runtime::Executable> build_native(const runtime::NativeKernel& kernel) override {
    return record(kernel.entry, [&] { inspect(kernel.entry, compiler_.compile(kernel)); });
  }

  std::map<std::string, int> most_spilled_bytes;

 private:
  void compile(const ir::Kernel& kernel) override { inspect(kernel.name, compiler_.compile(kernel)); }

  void inspect(const std::string& name, const runtime::driver::Binary& binary) {
    EXPECT_FALSE(binary.code.empty());
    EXPECT_THAT(binary.log, testing::Not(testing::HasSubstr("serialized")));
    std::smatch spill;
    EXPECT_TRUE(std::regex_search(binary.log, spill, std::regex(R"((\d+) bytes spill stores)")))
        << binary.log;
    if (!spill.empty()) most_spilled_bytes[name] = std::max(most_spilled_bytes[name], std::stoi(spill[1]));
  }

  runtime::CudaCompiler compiler_;
};

}  // namespace raddle
