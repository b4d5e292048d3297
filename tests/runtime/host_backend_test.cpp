#include <numeric>

#include "ir/kernel_testing.h"
#include "ir/passes.h"
#include "raddle/settings.h"
#include "runtime/backend.h"

namespace raddle::runtime {
namespace {

// A process has room for few devices, so the tests share theirs.
Backend& cpu() {
  static const auto backends = discover_cpu();
  return *backends.front();
}

#if RADDLE_WITH_INTERPRETER
Backend& interpreter() {
  static const auto backends = discover_interpreter();
  return *backends.front();
}
#endif

struct Allocation {
  Allocation(Backend& owner, std::int64_t bytes) : backend(owner), binding{owner.allocate(bytes), 0, bytes} {}
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() { backend.free(binding.memory, binding.size); }

  Binding at(std::int64_t offset) const { return {binding.memory, offset, binding.size}; }

  Backend& backend;
  Binding binding;
};

/// Each workgroup adds the launch's scalar to its own int32.
void launch_add(Backend& backend, const Binding& binding, std::int64_t groups, std::uint64_t amount) {
  ir::Builder builder("add");
  const ir::Array array = builder.global(0, int32);
  const ir::Value at = builder.group_id(int64);
  array.store(at, array.load(at) + builder.argument(0, int32));
  const auto executable = backend.build(ir::finalize(builder.take()));
  backend.create_stream(false)->launch(*executable, {groups, {&binding, 1}, {&amount, 1}});
}

class HostBackends : public testing::TestWithParam<Backend& (*)()> {
 protected:
  Backend& backend = GetParam()();
  std::unique_ptr<CommandStream> stream = backend.create_stream(true);
};

TEST_P(HostBackends, RunEveryWorkgroupOnce) {
  std::vector<std::int32_t> values(1001);
  std::iota(values.begin(), values.end(), 0);
  const Allocation memory(backend, std::ssize(values) * 4);
  stream->upload(memory.binding, values.data(), memory.binding.size);
  for (const std::int64_t groups : {0, 1, 1000}) launch_add(backend, memory.at(4), groups, 5);
  stream->download(values.data(), memory.binding, memory.binding.size);
  for (int i = 0; i < std::ssize(values); ++i) ASSERT_EQ(values[i], i + (i == 0 ? 0 : i == 1 ? 10 : 5));
}

TEST_P(HostBackends, AllocateFillAndCopyAtEverySize) {
  for (const std::int64_t bytes : {2, 1000, (2 << 20) - 1, 2 << 20, (5 << 20) + 3}) {
    const Allocation memory(backend, bytes);
    ASSERT_NE(memory.binding.memory, nullptr);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(memory.binding.memory) % 256, 0U);
    stream->fill(memory.binding, 1, bytes);
    stream->fill(memory.binding, 7, 1);
    stream->copy(memory.at(bytes - 1), memory.binding, 1);
    std::vector<std::uint8_t> read(bytes);
    stream->download(read.data(), memory.binding, bytes);
    EXPECT_EQ(std::accumulate(read.begin(), read.end(), std::int64_t{0}), bytes + 12);
  }
  EXPECT_EQ(backend.allocate(backend.capabilities().max_buffer_bytes + 1), nullptr);
}

TEST_P(HostBackends, ShareZeroedWordsWithKernels) {
  const SharedWords words = backend.allocate_shared_words(3);
  launch_add(backend, {words.memory, 0, 12}, 2, 9);
  EXPECT_EQ(std::vector(words.host, words.host + 3), (std::vector{9, 9, 0}));
}

TEST_P(HostBackends, MarkersAreDoneAndOrdered) {
  const auto start = stream->record(true);
  const auto stop = stream->record(true);
  stream->wait(*stop);
  EXPECT_TRUE(stop->done());
  EXPECT_GE(stop->seconds_since(*start), 0);
}

TEST_P(HostBackends, RefuseWorkgroupsThatAreTooLarge) {
  ir::Builder builder("crowd", 1025);
  ir::expect_error<DeviceError>("threads", [&] { backend.build(builder.kernel()); });
}

INSTANTIATE_TEST_SUITE_P(Cpu, HostBackends, testing::Values(&cpu), [](const auto&) { return "cpu"; });

TEST(CpuBackend, DescribesItselfAndFollowsTheThreadCount) {
  EXPECT_EQ(cpu().name(), "cpu");
  const DeviceInfo info = cpu().info();
  EXPECT_FALSE(info.description.empty());
  EXPECT_TRUE(
      info.compiler.starts_with(cpu().capabilities().vector_lanes == 256 ? "precompiled loops (" : "LLVM "));
  const int before = threads();
  set_threads(7);
  EXPECT_EQ(cpu().capabilities().compute_units, 7);
  set_threads(before);
}

#if RADDLE_WITH_INTERPRETER
INSTANTIATE_TEST_SUITE_P(Interpreter, HostBackends, testing::Values(&interpreter),
                         [](const auto&) { return "interpreter"; });

TEST(InterpreterBackend, PoisonsAndGuardsItsMemory) {
  const Allocation memory(interpreter(), 8);
  const auto stream = interpreter().create_stream(true);
  std::int64_t bits = 0;
  stream->download(&bits, memory.binding, 8);
  EXPECT_EQ(bits, -1);
  ir::expect_error<DeviceError>("out of bounds", [&] { stream->fill(memory.at(1), 0, 8); });
  ir::expect_error<DeviceError>("out of bounds", [&] { launch_add(interpreter(), memory.binding, 3, 1); });
  ir::expect_error<DeviceError>("guard bytes", [&] {
    launch_add(interpreter(), {memory.binding.memory, 0, 12}, 3, 1);
  });
}
#endif

}  // namespace
}  // namespace raddle::runtime
