// What is particular to CUDA: contexts, foreign streams, pinned memory and launch limits.

#if RADDLE_WITH_CUDA

#include <gtest/gtest.h>

#include <numeric>
#include <thread>
#include <vector>

#include "ir/builder.h"
#include "ir/passes.h"
#include "raddle/error.h"
#include "runtime/cuda/compiler.h"
#include "runtime/cuda/driver.h"

namespace raddle::runtime {
namespace {

constexpr int threads = 256;
constexpr std::int64_t word_bytes = sizeof(std::int32_t);

/// Reverses its binding and adds its scalar, by way of the far end of 64 KiB of shared memory.
ir::Kernel reversing_kernel() {
  constexpr int shared_words = 16 << 10;
  ir::Builder builder("reverse", threads);
  const ir::Array words = builder.global(0, int32);
  const ir::Array scratch = builder.shared(int32, shared_words);
  const ir::Value thread = builder.thread_id();
  scratch.store(shared_words - 1 - thread, words.load(thread));
  builder.append(ir::Op::barrier, {});
  const ir::Value mirrored = scratch.load(shared_words - threads + thread);
  words.store(thread, mirrored + builder.argument(0, int32));
  return ir::finalize(builder.take());
}

std::vector<std::int32_t> counting_from(int first) {
  std::vector<std::int32_t> words(threads);
  std::iota(words.begin(), words.end(), first);
  return words;
}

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
  EXPECT_THROW(CudaCompiler(11), DeviceError) << "an architecture that no NVRTC has";
  EXPECT_THROW(CudaCompiler(90, 11), DeviceError) << "a driver older than every NVRTC";
}

class CudaBackend : public testing::Test {
 protected:
  void SetUp() override {
    static std::vector<std::unique_ptr<Backend>> backends;
    try {
      if (backends.empty()) backends = discover_cuda();
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
    backend = backends.front().get();
    memory = {backend->allocate(threads * word_bytes)};
    kernel = backend->build(reversing_kernel());
  }

  void TearDown() override {
    if (backend != nullptr) backend->free(memory.memory, threads * word_bytes);
  }

  /// Adds `2 * pairs` to each word, in launches that each depend on the one before.
  void add_in_steps(CommandStream& stream, const Binding& words, int pairs) const {
    const std::uint64_t one = 1;
    for (int i = 0; i < 2 * pairs; ++i)
      stream.launch(*kernel, {.bindings = {&words, 1}, .scalars = {&one, 1}});
  }

  std::vector<std::int32_t> read(CommandStream& stream) const {
    std::vector<std::int32_t> words(threads);
    stream.download(words.data(), memory, threads * word_bytes);
    return words;
  }

  Backend* backend = nullptr;
  Binding memory;
  std::unique_ptr<Executable> kernel;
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

TEST_F(CudaBackend, AdoptedStreamsOutliveTheirAdoption) {
  const auto owner = backend->create_stream(false);
  for (void* handle :
       {owner->native_handle(), driver::pointer_to(0), driver::pointer_to(1), driver::pointer_to(2)}) {
    backend->adopt_stream(handle)->upload(memory, counting_from(0).data(), threads * word_bytes);
    add_in_steps(*backend->adopt_stream(handle), memory, 1);
    EXPECT_EQ(read(*backend->adopt_stream(handle)), counting_from(2));
  }
}

TEST_F(CudaBackend, OrdersStreams) {
  const auto stream = backend->create_stream(true);
  stream->upload(memory, counting_from(0).data(), threads * word_bytes);
  add_in_steps(*stream, memory, 500);
  EXPECT_EQ(read(*backend->adopt_stream(nullptr)), counting_from(1000))
      << "the legacy stream needs no marker";

  const auto start = stream->record(true);
  add_in_steps(*stream, memory, 500);
  const auto stop = stream->record(true);
  const auto other = backend->create_stream(false);
  other->wait(*stop);
  EXPECT_EQ(read(*other), counting_from(2000));
  EXPECT_TRUE(stop->done());
  EXPECT_GT(stop->seconds_since(*start), 0);
}

TEST_F(CudaBackend, UploadHasReadItsSourceOnReturn) {
  const auto stream = backend->create_stream(false);
  std::vector<std::int32_t> pageable(threads);
  for (std::int32_t* source : {pageable.data(), backend->allocate_shared_words(threads).host}) {
    std::iota(source, source + threads, 7);
    add_in_steps(*stream, memory, 500);
    stream->upload(memory, source, threads * word_bytes);
    std::fill_n(source, threads, -1);
    EXPECT_EQ(read(*stream), counting_from(7));
  }
}

TEST_F(CudaBackend, KernelsWriteSharedWords) {
  const auto stream = backend->create_stream(false);
  const SharedWords words = backend->allocate_shared_words(threads);
  add_in_steps(*stream, {words.memory}, 2);
  stream->synchronize();
  EXPECT_EQ(std::vector(words.host, words.host + threads), std::vector(threads, 4));
}

TEST_F(CudaBackend, RefusesHostPointersAndImpossibleSizes) {
  const int on_the_host = 0;
  EXPECT_THROW(backend->check_borrowed(&on_the_host), ValueError);
  EXPECT_NO_THROW(backend->check_borrowed(memory.address() + word_bytes));
  EXPECT_EQ(backend->allocate(2 * backend->capabilities().max_buffer_bytes), nullptr);
}

}  // namespace
}  // namespace raddle::runtime

#endif
