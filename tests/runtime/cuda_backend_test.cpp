// What is particular to CUDA: its compiler and its contexts.

#if RADDLE_WITH_CUDA

#include <thread>

#include "codegen/hand_written_testing.h"
#include "runtime/cuda/compiler.h"
#include "runtime/cuda/driver.h"
#include "runtime/driver_testing.h"

namespace raddle::runtime {
namespace {

TEST(CudaCompiler, BuildsWithNoGpuAndReportsErrors) {
  std::optional<CudaCompiler> compiler;
  try {
    compiler.emplace(90);
  } catch (const DeviceError& error) {
    GTEST_SKIP() << error.what();
  }
  const driver::Binary binary = compiler->compile(reversing_kernel());
  EXPECT_EQ(binary.code.substr(1, 3), "ELF");
  EXPECT_NE(binary.log.find("'sm_90a'"), std::string::npos) << binary.log;
  EXPECT_EQ(compiler->compile(reversing_kernel()).log, binary.log) << "the cache keeps the log";
  try {
    compiler->compile(
        NativeKernel{.entry = "broken", .source = "__device__ int x = missing_name;", .function = {}});
    ADD_FAILURE() << "broken source compiled";
  } catch (const DeviceError& error) {
    EXPECT_NE(std::string(error.what()).find("missing_name"), std::string::npos) << error.what();
  }
  codegen::HandWritten sample = codegen::sample_with_pointers();
  const auto compile_sample = [&] {
    return compiler->compile_source(sample.entry(), emit_hand_written(sample, "cuda"), CudaCompiler::caller)
        .code;
  };
  EXPECT_THAT(compile_sample(), testing::HasSubstr("user_sample"));
  sample.body += "\nmissing = 1;";
  EXPECT_THAT(compile_sample, testing::ThrowsMessage<DeviceError>(testing::HasSubstr("sample.body(5)")));
  EXPECT_THROW(CudaCompiler(11), DeviceError) << "an architecture that no NVRTC has";
  EXPECT_THROW(CudaCompiler(90, 11), DeviceError) << "a driver older than every NVRTC";
}

class CudaBackend : public DriverTest {
 protected:
  void SetUp() override { open("cuda"); }
};

TEST_F(CudaBackend, WorksFromAnyThreadAndLeavesItsContextAlone) {
  std::thread([&] {
    const auto stream = backend->create_stream(false);
    stream->upload(memory, counting_from(0).data(), threads * word_bytes);
    add_in_steps(*stream, memory, 500);
    EXPECT_EQ(read(*stream), counting_from(1000));
    cuda::ContextHandle current = nullptr;
    EXPECT_EQ(cuda::load_driver().get_current_context(&current), cuda::Result::success);
    EXPECT_EQ(current, nullptr);
  }).join();
}

}  // namespace
}  // namespace raddle::runtime

#endif
