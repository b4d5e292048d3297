// What is particular to HIP: the current device, the last error, split grids and its waves.

#ifdef HIP_STAND_IN

#include <thread>

#include "kernels/pending_problem.h"
#include "runtime/driver_testing.h"
#include "runtime/hip/driver.h"
#include "runtime/opcode_sheet.h"

namespace raddle::runtime {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class HipBackend : public DriverTest {
 protected:
  void SetUp() override { open("hip_stand_in"); }

  const hip::Driver& calls = HipStandIn::get().driver;
  Backend& other_card = *HipStandIn::get().cards[0];
};

TEST_F(HipBackend, DescribesItsCards) {
  EXPECT_EQ(other_card.name(), "hip:0");
  EXPECT_THAT(other_card.info().features, testing::ElementsAre("gfx942", "MFMA"));
  EXPECT_EQ(other_card.capabilities().subgroup_size, 64);
  EXPECT_THAT(backend->info().features, testing::ElementsAre("gfx1100", "WMMA"));
  EXPECT_EQ(backend->capabilities().subgroup_size, 32);
  EXPECT_TRUE(backend->capabilities().unverified);
}

TEST_F(HipBackend, LeavesAThreadsDeviceAndLastErrorAlone) {
  std::thread([&] {
    const auto stream = backend->create_stream(false);
    stream->upload(memory, counting_from(0).data(), threads * word_bytes);
    add_in_steps(*stream, memory, 1);
    EXPECT_FALSE(stream->record(false)->done());
    EXPECT_EQ(read(*stream), counting_from(2));
    EXPECT_EQ(backend->allocate(std::int64_t{1} << 40), nullptr);
    EXPECT_THROW(stream->fill(memory, 0, 1 << 20), DeviceError);
    EXPECT_EQ(calls.take_last_error(), hip::Result::success);
    int current = -1;
    calls.get_device(&current);
    EXPECT_EQ(current, 0);
  }).join();
}

TEST_F(HipBackend, RefusesAnotherCardsMemoryAndStreams) {
  EXPECT_THAT([&] { other_card.check_borrowed(memory.memory); },
              ThrowsMessage<ValueError>(HasSubstr("is memory of hip:1")));
  const auto stream = backend->create_stream(false);
  EXPECT_THAT([&] { other_card.adopt_stream(stream->native_handle()); },
              ThrowsMessage<ValueError>(HasSubstr("does not belong to hip:0")));
}

TEST_F(HipBackend, SplitsAGridOfFourBillionThreads) {
  constexpr int group_size = 1024;
  constexpr std::int64_t most_groups = hip::max_launch_threads / group_size;
  // The first launch's last group and the second launch's groups each write their distance from the split.
  ir::Builder builder("mark", group_size);
  const ir::Value slot = builder.group_id(int64) - (most_groups - 1);
  builder.when(slot >= 0, [&] { builder.global(0, int32).store(slot, cast(slot, int32) + 1); });
  const auto marking = backend->build(ir::finalize(builder.take()));

  const auto stream = backend->create_stream(false);
  stream->fill(memory, 0, threads * word_bytes);
  stream->launch(*marking, {.groups = 0, .bindings = {&memory, 1}});
  stream->launch(*marking, {.groups = most_groups + 2, .bindings = {&memory, 1}});
  std::vector<std::int32_t> expected = {1, 2, 3};
  expected.resize(threads);
  EXPECT_EQ(read(*stream), expected);
}

TEST_F(HipBackend, ALostDeviceIsAnError) {
  void (*set_lost)(bool) = nullptr;
  SharedLibrary::open({HIP_STAND_IN})->bind(set_lost, "stand_in_set_lost");
  const auto stream = backend->create_stream(false);
  const auto marker = stream->record(false);
  void* spare = backend->allocate(1);
  set_lost(true);
  const auto reports_loss = ThrowsMessage<DeviceError>(HasSubstr("unspecified launch failure (error 719)"));
  EXPECT_THAT([&] { add_in_steps(*stream, memory, 1); }, reports_loss);
  EXPECT_THAT([&] { read(*stream); }, reports_loss);
  EXPECT_THAT([&] { marker->done(); }, reports_loss);
  EXPECT_THAT([&] { backend->allocate(1); }, reports_loss);
  backend->free(spare, 1);
  set_lost(false);
}

TEST_F(HipBackend, OpcodesMatchTheInterpreter) {
  for (const DType dtype : {bool_, int8, uint32, int64, float16, bfloat16, float32, float64}) {
    Sheet sheet(dtype, 2);
    add_elementwise(sheet, dtype);
    add_casts_and_constants(sheet, dtype);
    sheet.compare([&](const ir::Kernel& traced, const auto& buffers, std::int64_t groups) {
      // The stand-in's kernels reach the host's memory.
      std::vector<Binding> bindings;
      bindings.reserve(buffers.size());
      for (const ir::Interpreter::Buffer& buffer : buffers) bindings.push_back({buffer.memory});
      const auto built = backend->build(ir::finalize(traced));
      const auto stream = backend->create_stream(false);
      stream->launch(*built, {.groups = groups, .bindings = bindings});
      stream->synchronize();
    });
  }
}

TEST(HipExit, AStreamMayOutliveTheRuntime) {
  // In a new process. The stand-in aborts if it is called after its exit handler.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exit_with_a_stream = [] {
    static std::unique_ptr<CommandStream> destroyed_last;
    setenv("RADDLE_HIP_LIBRARY", HIP_STAND_IN, 1);
    destroyed_last = Backend::of(Device("hip")).create_stream(false);
    std::exit(0);
  };
  EXPECT_EXIT(exit_with_a_stream(), testing::ExitedWithCode(0), "");
}

/// Runs the emitted source, on the built-ins as AMD documents them, against the CPU.
class HipWaves : public EngineTest, public testing::WithParamInterface<int> {
 protected:
  void expect_as_on_cpu(FunctionRef<Tensor(FunctionRef<Tensor(const Shape&, DType)>)> program,
                        double tolerance = 0) {
    const auto run_on = [&](Device device) {
      int seed = 0;
      return program(
                 [&](const Shape& shape, DType dtype) { return small_numbers(shape, dtype, device, ++seed); })
          .to_vector<double>();
    };
    EXPECT_THAT(run_on(device_), testing::Pointwise(testing::DoubleNear(tolerance), run_on(Device::cpu())));
  }

  Device device_ = HipStandIn::get().cards.at(GetParam())->device();
};

TEST_P(HipWaves, PassTheKnownAnswerTest) { EXPECT_EQ(why_passed_over(device_), ""); }

TEST_P(HipWaves, ShuffleEachWidthOverEachDistance) {
  for (const DType dtype : {int8, float32, int64})
    expect_as_on_cpu([&](auto input) { return argmax(input({3, 3000}, dtype), 1); });
}

TEST_P(HipWaves, MultiplyInEachLayout) {
  for (int layout = 0; layout < 4; ++layout) {
    const DType dtype = layout % 2 == 0 ? float16 : bfloat16;
    expect_as_on_cpu([&](auto input) {
      const Tensor a = layout % 2 == 1 ? matrix_transpose(input({88, 72}, dtype)) : input({72, 88}, dtype);
      const Tensor b = layout >= 2 ? matrix_transpose(input({136, 88}, dtype)) : input({88, 136}, dtype);
      return matmul(a, b);
    });
  }
}

TEST_P(HipWaves, Attend) {
  for (const std::int64_t queries : {1, 70}) {
    expect_as_on_cpu(
        [&](auto input) {
          const Tensor q = input({1, 2, queries, 32}, float16);
          const Tensor k = input({1, 1, 135, 32}, float16);
          return nn::attention(q, k, input({1, 1, 135, 32}, float16), {.causal = true});
        },
        0.004);
  }
}

INSTANTIATE_TEST_SUITE_P(StandIn, HipWaves, testing::Values(0, 1),
                         [](const auto& test) { return test.param == 0 ? "gfx942" : "gfx1100"; });

}  // namespace
}  // namespace raddle::runtime

#endif
