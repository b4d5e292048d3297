#include "runtime/cpu/llvm_object.h"
#include "runtime/host_compilers.h"

#if RADDLE_WITH_CPU_JIT

#include <dlfcn.h>

#include <filesystem>
#include <numeric>
#include <thread>

#include "codegen/llvm_emitter.h"
#include "core/counters.h"

namespace raddle::runtime {
namespace {

using ir::Value;

ir::Kernel map_kernel(DType from, DType to, int lanes, FunctionRef<Value(Value)> function) {
  ir::Builder builder("map");
  const Value at = builder.group_id(int64) * lanes;
  const Value x = cast(builder.global(0, from).load(at, lanes), float32);
  builder.global(1, to).store(at, cast(function(x), to));
  return ir::finalize(builder.take());
}

class LlvmCode : public HostCompilerTest {
 protected:
  LlvmCompiler& jit() const { return static_cast<LlvmCompiler&>(*compiler); }

  float scaled(float x, int factor) const {
    std::vector<float> values = {x};
    run(map_kernel(float32, float32, 1, [&](Value y) { return y * factor; }),
        {ir::buffer_of(values), ir::buffer_of(values)}, 1);
    return values[0];
  }

  /// Expects a function with this body to be refused, and a new kernel to compile afterwards.
  void expect_failure(const std::string& part, const std::string& body,
                      const std::string& declaration = "") const {
    ir::expect_error<DeviceError>(part, [&] {
      jit().load({"broken", text("define void @broken(ptr %p) {{\n{}\nret void\n}}\n{}", body, declaration)});
    });
    EXPECT_EQ(scaled(1, static_cast<int>(body.size())), body.size());
  }
};

TEST_P(LlvmCode, UsesTheWidestVectorsAndCallsNothing) {
  const int lanes = compiler->vector_lanes();
  for (const DType dtype : {float32, float16, bfloat16, uint8, int32}) {
    const std::string code = jit().assembly(
        map_kernel(dtype, dtype, lanes, [](Value x) { return maximum(exp(x), apply(ir::Op::tanh, {x})); }));
#ifdef __x86_64__
    const std::vector<std::string> wanted = {"mulps", lanes == 16 ? "zmm" : lanes == 8 ? "ymm" : "xmm"};
    const std::vector<std::string> unwanted = {"\tcall", "mulss", "maxss", "cvttss2si"};
#else
    const std::vector<std::string> wanted = {"fmul", ".4s"};
    const std::vector<std::string> unwanted = {"\tbl\t", "\tblr\t"};
#endif
    for (const std::string& part : wanted) EXPECT_NE(code.find(part), std::string::npos) << part << code;
    for (const std::string& part : unwanted) EXPECT_EQ(code.find(part), std::string::npos) << part << code;
  }
}

TEST_P(LlvmCode, MovesLanesWithSmallStepsAsWholeVectors) {
  const int lanes = compiler->vector_lanes();
  const auto swapping_pairs = [&](int step) {
    ir::Builder builder("pairs");
    const Value at = (builder.group_id(int64) * lanes + builder.iota(int64, lanes)) * step;
    const Value first = builder.global(0, float32).load(at);
    const Value second = builder.global(0, float32).load(at + 1);
    const ir::Array result = builder.global(1, float32);
    result.store(at, second);
    result.store(at + 1, first);
    return ir::finalize(builder.take());
  };
  const auto goes_by_lanes = [](const ir::Kernel& kernel, const char* intrinsic) {
    return codegen::emit_llvm(kernel, {}).text.find(intrinsic) != std::string::npos;
  };
  EXPECT_FALSE(goes_by_lanes(swapping_pairs(2), "llvm.masked"));
  EXPECT_FALSE(goes_by_lanes(swapping_pairs(3), "gather"));
  EXPECT_TRUE(goes_by_lanes(swapping_pairs(3), "scatter"));
  EXPECT_TRUE(goes_by_lanes(swapping_pairs(5), "gather"));

  std::vector<float> values(std::size_t{2} * lanes);
  std::iota(values.begin(), values.end(), 0.0F);
  run(swapping_pairs(2), {ir::buffer_of(values), ir::buffer_of(values)}, 1);
  for (int i = 0; i < 2 * lanes; ++i) EXPECT_EQ(values[i], i ^ 1);
}

TEST_P(LlvmCode, NeverContractsAProductAndASum) {
  std::vector<float> values = {1 + 0x1p-13F};
  run(map_kernel(float32, float32, 1, [](Value x) { return x * x - 1; }),
      {ir::buffer_of(values), ir::buffer_of(values)}, 1);
  EXPECT_EQ(values[0], 0x1p-12F);
}

TEST_P(LlvmCode, ThreadsBuildTheSameKernelsAtOnce) {
  const std::int64_t before = counters.kernels_compiled;
  std::array<std::thread, 4> threads;
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int factor = 2; factor < 5; ++factor) EXPECT_EQ(scaled(3, factor), 3 * factor);
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(counters.kernels_compiled - before, 3);
}

#ifdef __linux__
TEST_P(LlvmCode, ItsObjectsRunWithNoLlvmToLinkThem) {
  // It has constants, and calls the C library.
  const ir::Kernel kernel = ir::finalize(map_kernel(float32, float32, 1, [](Value x) {
    return cast(ir::apply(ir::Op::pow, {cast(x, float64), 1.5}), float32) * 0.375F + exp(x - 4);
  }));
  const EntryCollector collector;
  compiler->build(kernel);
  ASSERT_EQ(collector.entries.size(), 1);
  const std::string& object = collector.entries[0]->payload;
  const std::string entry = HostTarget().emit(kernel).entry;
  float value = 4;
  const Binding place{&value, 0, sizeof value};
  executable_at(link_object(object, entry))->run(std::array{place, place}, {}, 0, 1);
  EXPECT_FLOAT_EQ(value, 4);
  EXPECT_THROW(link_object(object, "absent"), DeviceError);
  for (std::size_t size = 0; size < object.size(); size += 7)
    EXPECT_THROW(link_object(object.substr(0, size), entry), DeviceError) << size;
}
#endif

TEST_P(LlvmCode, AnotherCompilerFindsTheBinaryOnDisk) {
  std::string folder = testing::TempDir() + "raddle-llvm-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  set_cache_dir(folder);
  EXPECT_EQ(scaled(2, 3), 6);
  const std::int64_t before = counters.kernels_compiled;
  SetUp();
  set_cache_dir(folder);
  EXPECT_EQ(scaled(5, 3), 15);
  EXPECT_EQ(counters.kernels_compiled, before);
  std::filesystem::remove_all(folder);
}

TEST_P(LlvmCode, FailuresAreExceptionsAndLeaveItWorking) {
  expect_failure("could not compile", "nonsense");
  expect_failure("dominate", "%a = add i32 %b, 1\n%b = add i32 %a, 1");
  expect_failure("no_such_function", "call void @no_such_function()", "declare void @no_such_function()");
}

TEST_P(LlvmCode, SurvivesAFatalErrorInTheCodeGenerator) {
  if (dlsym(RTLD_DEFAULT, "__lsan_do_leak_check") != nullptr) {
    GTEST_SKIP() << "LLVM's state is abandoned after a fatal error, which the leak checker would report";
  }
  expect_failure("could not compile", "call void @llvm.nvvm.membar.gl()",
                 "declare void @llvm.nvvm.membar.gl()");
}

TEST_P(LlvmCode, BoundsLocalArrays) {
  const auto round_trip = [&](std::int64_t bytes) {
    ir::Builder builder("scratch");
    const ir::Array local = builder.local(uint8, bytes);
    const Value last = builder.argument(0, int32);
    builder.loop(0, last + 1, 1, [&](Value i) { local.store(i, cast(i, uint8)); });
    builder.global(0, uint8).store(0, local.load(last));
    std::vector<std::uint8_t> result(1);
    run(builder.take(), {ir::buffer_of(result)}, 1, {static_cast<std::uint64_t>(bytes - 1)});
    return result[0];
  };
  EXPECT_EQ(round_trip(codegen::max_local_array_bytes), 255);
  ir::expect_error<DeviceError>("exceeds the limit", [&] { round_trip(codegen::max_local_array_bytes + 1); });
}

INSTANTIATE_TEST_SUITE_P(Compilers, LlvmCode, testing::ValuesIn(jit_choices()),
                         testing::PrintToStringParamName());

TEST(LlvmLibrary, SaysWhyItCannotBeUsed) {
  const auto load = [](const std::vector<std::string>& names) { return LlvmCompiler(names).description(); };
  ir::expect_error<DeviceError>("libabsent.so could not be opened", [&] { load({"libabsent.so"}); });
  ir::expect_error<DeviceError>("no libLLVM 15 or later", [&] { load({"libabsent.so", "libmissing.so"}); });
#ifdef __GLIBC__
  ir::expect_error<DeviceError>("libm.so.6 is not LLVM 15 or later", [&] { load({"libm.so.6"}); });
#endif
}

}  // namespace
}  // namespace raddle::runtime

#endif
