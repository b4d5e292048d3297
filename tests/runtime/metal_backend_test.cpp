// Metal's host side. `MetalBackend` runs on a Mac's GPU or on the stand-in; `MetalStandIn` needs the
// stand-in's faults and counts.

#if RADDLE_WITH_METAL

#include <fstream>
#include <numeric>
#include <thread>

#include "fusion/engine_testing.h"
#include "ir/kernel_testing.h"
#include "ir/passes.h"
#include "lang/gpu.h"
#include "runtime/metal/buffer.h"
#include "runtime/metal_testing.h"

namespace raddle::runtime {
namespace {

using ir::expect_error;
using Words = std::vector<std::int32_t>;

constexpr int threads = 64;
constexpr std::int64_t bytes = threads * sizeof(std::int32_t);

/// Reverses its binding and adds its scalar, by way of the far end of shared memory.
ir::Kernel reversing_kernel(int shared_words = 8 << 10) {
  ir::Builder builder("reverse", threads);
  const ir::Array words = builder.global(0, int32);
  const ir::Array scratch = builder.shared(int32, shared_words);
  const ir::Value thread = builder.thread_id();
  scratch.store(shared_words - 1 - thread, words.load(thread));
  lang::barrier(builder);
  const ir::Value mirrored = scratch.load(shared_words - threads + thread);
  words.store(thread, mirrored + builder.argument(0, int32));
  return ir::finalize(builder.take());
}

Words counting_from(int first) {
  Words words(threads);
  std::iota(words.begin(), words.end(), first);
  return words;
}

/// A stream, a buffer that counts from 0, and a kernel that changes it.
struct Job {
  explicit Job(Backend& device) : backend(device) { stream->upload(memory, counting_from(0).data(), bytes); }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { backend.free(memory.memory, bytes); }

  /// Adds `2 * pairs` to each word, in launches that each depend on the one before.
  void add_in_steps(CommandStream& on, int pairs) const {
    const std::uint64_t one = 1;
    for (int i = 0; i < 2 * pairs; ++i) on.launch(*kernel, {.bindings = {&memory, 1}, .scalars = {&one, 1}});
  }
  void add_in_steps(int pairs) const { add_in_steps(*stream, pairs); }

  Words read(CommandStream& on) const {
    Words words(threads);
    on.download(words.data(), memory, bytes);
    return words;
  }
  Words read() const { return read(*stream); }

  Backend& backend;
  std::unique_ptr<Executable> kernel = backend.build(reversing_kernel());
  std::unique_ptr<CommandStream> stream = backend.create_stream(false);
  Binding memory = {backend.allocate(bytes), 0, bytes};
};

using MetalBackend = OnMetal<EngineTest>;

TEST_F(MetalBackend, PassesItsMatrixTrialAndTheKnownAnswerTest) {
  const Capabilities& has = backend->capabilities();
  EXPECT_TRUE(has.matrix_fragments);
  EXPECT_TRUE(has.matrix_bfloat16);
  EXPECT_TRUE(has.matrix_rows);
  EXPECT_TRUE(has.unverified);
  EXPECT_EQ(has.compute_units, metal::api().gpu_cores) << "the I/O registry counts the cores";
  EXPECT_EQ(why_passed_over(backend->device()), "");
}

TEST_F(MetalBackend, WorksFromManyThreads) {
  std::vector<std::thread> workers(4);
  for (std::thread& worker : workers) {
    worker = std::thread([&] {
      const Job job(*backend);
      job.add_in_steps(100);
      EXPECT_EQ(job.read(), counting_from(200));
    });
  }
  for (std::thread& worker : workers) worker.join();
}

TEST_F(MetalBackend, OrdersAndTimesStreams) {
  const Job job(*backend);
  const auto start = job.stream->record(true);
  job.add_in_steps(1000);
  const auto stop = job.stream->record(true);
  const auto other = backend->create_stream(false);
  other->wait(*stop);
  job.add_in_steps(*other, 1);
  EXPECT_EQ(job.read(*other), counting_from(2002));
  stop->synchronize();
  EXPECT_TRUE(stop->done());
  EXPECT_GT(stop->seconds_since(*start), 0);
}

TEST_F(MetalBackend, AMarkerOutlivesItsStream) {
  Job job(*backend);
  job.add_in_steps(10);
  const auto marker = job.stream->record(false);
  job.stream = backend->create_stream(false);
  job.stream->wait(*marker);
  EXPECT_EQ(job.read(), counting_from(20));
}

TEST_F(MetalBackend, UploadHasReadItsSourceOnReturnAndKeepsItsTurn) {
  const Job job(*backend);
  // Enough to go through many staging buffers.
  for (int round = 0; round < 40; ++round) {
    Words source = counting_from(round);
    job.add_in_steps(5);
    job.stream->upload(job.memory, source.data(), bytes);
    std::fill(source.begin(), source.end(), -1);
  }
  job.add_in_steps(1);
  EXPECT_EQ(job.read(), counting_from(41));
}

TEST_F(MetalBackend, MovesAnyRangeOfBytes) {
  constexpr std::int64_t size = 2 << 20;
  const Job job(*backend);
  void* memory = backend->allocate(size);
  const auto at = [&](std::int64_t offset) { return Binding{memory, offset, size}; };
  std::vector<std::uint8_t> source(size);
  Dice dice(1);
  for (std::uint8_t& byte : source) byte = static_cast<std::uint8_t>(dice.between(0, 255));
  std::vector<std::uint8_t> expected = source;
  job.stream->upload(at(0), source.data(), size);
  for (int step = 0; step < 600; ++step) {
    const std::int64_t count = dice.between(0, step % 3 == 0 && step % 2 == 0 ? 400000 : 12);
    const std::int64_t to = dice.between(0, 4000);
    const std::int64_t from = size / 2 + dice.between(0, 4000);
    if (step % 3 == 0) {
      job.stream->upload(at(to), &source[from], count);
      std::copy_n(&source[from], count, &expected[to]);
    } else if (step % 3 == 1) {
      job.stream->copy(at(from), at(to), count);
      std::copy_n(&expected[to], count, &expected[from]);
    } else {
      job.stream->fill(at(from), static_cast<std::uint8_t>(step), count);
      std::fill_n(&expected[from], count, step);
    }
  }
  job.stream->download(source.data(), at(0), size);
  EXPECT_TRUE(source == expected);
  backend->free(memory, size);
}

TEST_F(MetalBackend, KernelsWriteSharedWordsAndFreeWaitsForThem) {
  const SharedWords words = backend->allocate_shared_words(threads);
  const Job job(*backend);
  const Binding spare = {backend->allocate(bytes), 0, bytes};
  const std::uint64_t three = 3;
  for (const Binding& binding : {spare, spare, spare, Binding{words.memory, 0, bytes}})
    job.stream->launch(*job.kernel, {.bindings = {&binding, 1}, .scalars = {&three, 1}});
  backend->free(spare.memory, bytes);
  EXPECT_EQ(Words(words.host, words.host + threads), Words(threads, 3));
}

TEST_F(MetalBackend, RestoresPipelinesFromTheDiskCache) {
  const std::filesystem::path folder = use_fresh_cache();
  const auto compilations = [&] {
    const std::int64_t before = stats().kernels_compiled;
    const Job job(*backend);
    job.add_in_steps(1);
    EXPECT_EQ(job.read(), counting_from(2));
    return stats().kernels_compiled - before;
  };
  EXPECT_EQ(compilations(), 1);
  EXPECT_EQ(compilations(), 0);
  for (const auto& entry : std::filesystem::directory_iterator(folder / "v1"))
    std::ofstream(entry.path(), std::ios::app) << "damage";
  EXPECT_EQ(compilations(), 1);
  EXPECT_EQ(compilations(), 0);
}

TEST_F(MetalBackend, RefusesWhatTheGpuCannotDo) {
  expect_error<DeviceError>("bytes of shared memory", [&] { backend->build(reversing_kernel(64 << 10)); });
  ir::Builder builder("doubles", threads);
  builder.global(0, float64).store(0, builder.argument(0, float64));
  expect_error<DeviceError>("float64", [&] { backend->build(ir::finalize(builder.take())); });
  EXPECT_EQ(backend->allocate(backend->capabilities().max_buffer_bytes + 1), nullptr);
  const Job job(*backend);
  expect_error<DeviceError>("more than one launch can have",
                            [&] { job.stream->launch(*job.kernel, {.groups = std::int64_t{1} << 33}); });
}

#ifdef RADDLE_METAL_STAND_IN

class MetalStandIn : public MetalBackend {
 protected:
  metal_stand_in::Settings& settings = stand_in()->settings;
  const metal_stand_in::Counts& counts = stand_in()->counts;
};

TEST_F(MetalStandIn, ReleasesEveryObject) {
  use_fresh_cache();
  const std::int64_t before = counts.live_objects;
  for (int round = 0; round < 2; ++round) {
    const Job job(*backend);
    const auto other = backend->create_stream(false);
    job.add_in_steps(20);
    job.stream->upload(job.memory, counting_from(0).data(), bytes);
    other->wait(*job.stream->record(true));
    job.add_in_steps(*other, 20);
    EXPECT_GT(counts.live_objects, before);
  }
  EXPECT_EQ(counts.live_objects, before);
}

TEST_F(MetalStandIn, BatchesLaunchesAndHoldsFewObjects) {
  settings.only_checks = true;
  const Job job(*backend);
  const metal_stand_in::Counts before = counts;
  job.add_in_steps(10000);
  EXPECT_LT(counts.commits - before.commits, 400);
  EXPECT_LT(counts.live_objects - before.live_objects, 20);
}

TEST_F(MetalStandIn, SplitsAGridOfMoreThan32Bits) {
  settings.only_checks = true;
  const Job job(*backend);
  const std::int64_t before = counts.threadgroups;
  const std::uint64_t zero = 0;
  constexpr std::int64_t groups = (std::int64_t{1} << 27) + 5;
  job.stream->launch(*job.kernel, {groups, {&job.memory, 1}, {&zero, 1}});
  job.stream->synchronize();
  EXPECT_EQ(counts.threadgroups - before, groups);
}

TEST_F(MetalStandIn, StaysWithinTheWorkingSet) {
  constexpr std::int64_t most = 2 << 20;
  settings.working_set_bytes = 3 << 20;
  backend = &open_metal();
  void* first = backend->allocate(most);
  ASSERT_NE(first, nullptr);
  EXPECT_EQ(backend->allocate(most), nullptr);
  backend->free(first, most);
  settings.failing = "newBufferWithLength:options:";
  EXPECT_EQ(backend->allocate(1), nullptr);
  EXPECT_THROW(backend->allocate_shared_words(1), MemoryError);
}

TEST_F(MetalStandIn, TurnsFastMathOffOnEachSystem) {
  for (const int version : {14, 15}) {
    settings.system_version = version;
    backend->build(reversing_kernel());
    EXPECT_EQ(counts.fast_math_libraries, 0) << version;
  }
}

TEST_F(MetalStandIn, SaysWhyThereIsNoDevice) {
  settings = {.system_version = 13};
  expect_error<DeviceError>("needs macOS 14", [] { open_metal(); });
  settings = {.apple_family = 0};
  expect_error<DeviceError>("needs an Apple M1", [] { open_metal(); });
  settings = {.devices = 0};
  expect_error<DeviceError>("found no GPU", [] { open_metal(); });
}

TEST_F(MetalStandIn, ReportsEachFailedCallAndLeaksNothing) {
  const std::int64_t before = counts.live_objects;
  for (const auto& [selector, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"newCommandQueue", "command queue"},
           {"newSharedEvent", "an event"},
           {"newLibraryWithSource:options:error:", "could not compile reverse"},
           {"newFunctionWithName:", "no entry point"},
           {"newComputePipelineStateWithDescriptor:options:reflection:error:", "a pipeline of reverse"},
           {"commandBuffer", "command buffer"},
           {"computeCommandEncoder", "command encoder"}}) {
    settings.failing = selector;
    expect_error<DeviceError>(message, [&] { Job(*backend).add_in_steps(1); });
  }
  settings = {.max_threads = threads / 2};
  expect_error<DeviceError>("its use of registers", [&] { backend->build(reversing_kernel()); });
  EXPECT_EQ(counts.live_objects, before);
}

TEST_F(MetalStandIn, PassesOnTheCompilersComplaints) {
  for (const auto& [source, complaint] : std::initializer_list<std::pair<const char*, const char*>>{
           {"double wide(float x) { return x; }", "double"},
           {"void f(device u32* p) { (threadgroup u32*)p; }", "address space"},
           {"u64 f(u64 x) { return simd_shuffle_xor(x, 1); }", "size"},
           {"f32 f(f32 x) { return erf(x); }", "erf"},
           {"void f() { if constexpr (true) {} }", "C++17"}}) {
    settings.source_suffix = source;
    expect_error<DeviceError>(complaint, [&] { backend->build(reversing_kernel()); });
  }
}

TEST_F(MetalStandIn, CompilesWhenArchivesFail) {
  for (const char* selector : {"newBinaryArchiveWithDescriptor:error:", "serializeToURL:error:",
                               "addComputePipelineFunctionsWithDescriptor:error:", ""}) {
    const std::filesystem::path folder = use_fresh_cache();
    settings.failing = selector;
    const std::int64_t hits = counts.archive_hits;
    const std::int64_t compiled = stats().kernels_compiled;
    for (int round = 0; round < 2; ++round) backend->build(reversing_kernel());
    EXPECT_EQ(counts.archive_hits - hits, settings.failing.empty() ? 1 : 0);
    EXPECT_EQ(stats().kernels_compiled - compiled, settings.failing.empty() ? 1 : 2);
    // The stored archive is then of another function.
    settings.source_suffix = " ";
    EXPECT_NE(backend->build(reversing_kernel()), nullptr);
    settings.source_suffix.clear();
    std::filesystem::remove_all(folder);
  }
}

TEST_F(MetalStandIn, ALostDeviceIsAnErrorOnEveryStream) {
  const Job job(open_metal());
  const auto other = job.backend.create_stream(false);
  job.add_in_steps(1);
  const auto marker = job.stream->record(false);
  other->wait(*marker);
  settings.gpu_faults = true;
  expect_error<DeviceError>("lost: Caused GPU Address Fault", [&] { job.read(*other); });
  settings.gpu_faults = false;
  expect_error<DeviceError>("lost", [&] { marker->done(); });
  expect_error<DeviceError>("lost", [&] { job.add_in_steps(1); });
}

TEST_F(MetalStandIn, DoesWithoutRowsOfMatricesInAnotherLayout) {
  settings.apple_layout = false;
  Backend& other = open_metal();
  EXPECT_TRUE(other.capabilities().matrix_fragments);
  EXPECT_FALSE(other.capabilities().matrix_rows);
  EXPECT_EQ(why_passed_over(other.device()), "");
}

TEST_F(MetalStandIn, NoticesMisuse) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const metal::Api& send = metal::api();
  EXPECT_DEATH(metal::make_string(""), "no pool");
  const metal::Pool pool;
  metal::Id string = metal::make_string("");
  EXPECT_DEATH(send.commit(string), "unrecognized selector commit");
  EXPECT_DEATH((send.release(string), send.utf8(string)), "after its last release");
}

#endif

}  // namespace
}  // namespace raddle::runtime

#endif
