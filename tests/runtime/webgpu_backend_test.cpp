// What is particular to WebGPU: opcodes built from 32-bit words, copies of parts of words, batches, and loss.

#include <gmock/gmock.h>

#if RADDLE_WITH_WEBGPU

#include <numeric>
#include <thread>

#include "fusion/engine_testing.h"
#include "ir/passes.h"
#include "runtime/webgpu/webgpu_backend.h"

#if RADDLE_WITH_INTERPRETER
#include "runtime/opcode_sheet.h"
#endif

namespace raddle::runtime::webgpu {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// A device of its own on the first adapter. Like any backend, it lives as long as the process.
WebGpuBackend& open_backend(bool baseline) {
  std::vector<Adapter> adapters = list_adapters();
  static auto* all = new std::deque<WebGpuBackend>;
  return all->emplace_back(0, std::move(adapters.at(0)), baseline);
}

/// The parameter says whether the device has only what WebGPU promises.
class WebGpu : public EngineTest, public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    try {
      backend = &Backend::of(Device("webgpu"));
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
    if (GetParam()) {
      static Backend& baseline = open_backend(true);
      backend = &baseline;
    }
    stream = backend->create_stream(false);
  }

  void TearDown() override {
    for (const Binding& binding : allocations_) backend->free(binding.memory, binding.size);
  }

  Binding allocate(std::int64_t bytes) {
    return allocations_.emplace_back(Binding{backend->allocate(bytes), 0, bytes});
  }

  Gpu& gpu() const { return static_cast<WebGpuBackend*>(backend)->gpu(); }

  static Binding at(Binding binding, std::int64_t offset) { return {binding.memory, offset, binding.size}; }

  Backend* backend = nullptr;
  std::unique_ptr<CommandStream> stream;

 private:
  std::vector<Binding> allocations_;
};

TEST_P(WebGpu, TheBaselineHasWhatWebGpuPromisesAndNoMore) {
  const DeviceInfo info = backend->device().info();
  const auto limits = std::tuple(info.max_threads, info.shared_bytes, info.max_bindings,
                                 info.max_binding_bytes, info.max_buffer_bytes, info.subgroup_size);
  const decltype(limits) promised(256, 16 << 10, 8, 128 << 20, 256 << 20, 1);
  if (!GetParam()) {
    EXPECT_GE(limits, promised);
    return;
  }
  EXPECT_EQ(limits, promised);
  EXPECT_THAT(info.features, testing::ElementsAre("baseline"));
}

#if RADDLE_WITH_INTERPRETER
TEST_P(WebGpu, OpcodesAgreeWithTheInterpreter) {
  for (const DTypeInfo& info : primitive_dtypes) {
    if (info.dtype == float64 || (GetParam() && !is_narrow_float(info.dtype))) continue;
    Sheet sheet(info.dtype, 2);
    sheet.has_float64 = false;
    sheet.keeps_subnormals = gpu().behaviour.target.arithmetic.keeps_subnormals;
    add_elementwise(sheet, info.dtype);
    add_casts_and_constants(sheet, info.dtype);
    add_lanes_and_gathers(sheet, info.dtype);
    sheet.compare([&](const ir::Kernel& kernel, const auto& arrays, std::int64_t groups) {
      // More arrays than bindings fit by sharing one buffer.
      constexpr std::int64_t spacing = 16 << 10;
      const Binding whole = allocate(spacing * std::ssize(arrays));
      std::vector<Binding> bindings;
      for (const auto& array : arrays) {
        bindings.push_back(at(whole, spacing * std::ssize(bindings)));
        stream->upload(bindings.back(), array.memory, array.size);
      }
      stream->launch(*backend->build(ir::finalize(kernel)), {.groups = groups, .bindings = bindings});
      for (std::size_t i = 0; i < arrays.size(); ++i)
        stream->download(arrays[i].memory, bindings[i], arrays[i].size);
    });
  }
}
#endif

TEST_P(WebGpu, MovesPartsOfWordsAndLeavesTheRest) {
  constexpr int size = 23;
  const Binding a = allocate(size);
  const Binding b = allocate(size);
  std::vector<std::uint8_t> counting(size);
  std::iota(counting.begin(), counting.end(), 1);
  stream->upload(b, counting.data(), size);
  for (int offset = 0; offset < 6; ++offset) {
    for (const int bytes : {0, 1, 3, 4, 6, 8, size - offset}) {
      SCOPED_TRACE(text("{} bytes at {}", bytes, offset));
      const auto check = [&](const std::vector<std::uint8_t>& middle, const auto& change) {
        stream->fill(a, 0xee, size);
        change();
        std::vector<std::uint8_t> expected(size, 0xee);
        std::copy_n(middle.begin(), bytes, expected.begin() + offset);
        std::vector<std::uint8_t> found(size);
        stream->download(found.data(), a, offset);
        stream->download(found.data() + offset, at(a, offset), size - offset);
        EXPECT_EQ(found, expected);
      };
      check(counting, [&] { stream->upload(at(a, offset), counting.data(), bytes); });
      check(counting, [&] { stream->copy(at(a, offset), b, bytes); });
      for (const std::uint8_t byte : {0, 7})
        check(std::vector<std::uint8_t>(size, byte), [&] { stream->fill(at(a, offset), byte, bytes); });
    }
  }
  stream->copy(at(b, 8), b, 8);
  std::uint8_t copied = 0;
  stream->download(&copied, at(b, 15), 1);
  EXPECT_EQ(copied, 8) << "within one buffer";
}

TEST_P(WebGpu, AnUploadDoesNotOvertakeItsBatch) {
  const Binding cell = allocate(4);
  const Binding history = allocate(4 * 300);
  std::vector<std::int32_t> expected(300);
  std::iota(expected.begin(), expected.end(), 0);
  for (const std::int32_t& value : expected) {
    stream->upload(cell, &value, 4);
    stream->copy(at(history, 4 * value), cell, 4);
  }
  std::vector<std::int32_t> found(300);
  stream->download(found.data(), history, history.size);
  EXPECT_EQ(found, expected);
}

TEST_P(WebGpu, MarkersFinishAndTellTheTime) {
  const Binding memory = allocate(1 << 20);
  const auto start = stream->record(true);
  stream->fill(memory, 1, memory.size);
  const auto middle = stream->record(true);
  stream->fill(memory, 2, memory.size);
  const auto stop = stream->record(true);
  while (!stop->done()) std::this_thread::yield();
  EXPECT_GT(middle->seconds_since(*start), 0);
  EXPECT_GT(stop->seconds_since(*start), middle->seconds_since(*start));
  const auto lone = stream->record(true);
  while (!lone->done()) std::this_thread::yield();
  EXPECT_THROW(stream->record(false)->seconds_since(*start), ValueError);
}

TEST_P(WebGpu, RefusesWhatItCannotDoAndCarriesOn) {
  EXPECT_EQ(backend->allocate(backend->capabilities().max_buffer_bytes + 1), nullptr);
  EXPECT_THAT([&] { backend->build(ir::Builder("wide", 1 << 20).take()); },
              ThrowsMessage<DeviceError>(HasSubstr("threads")));
  EXPECT_THAT([&] { stream->launch(*backend->build(ir::Builder("long", 2).take()), {.groups = 1LL << 32}); },
              ThrowsMessage<DeviceError>(HasSubstr("workgroups")));
  EXPECT_THAT([&] { gpu().context.create_pipeline("broken", "const x = missing_name;", 16, {}); },
              ThrowsMessage<DeviceError>(HasSubstr("missing_name")));
  EXPECT_EQ(sum(ones({5}, float32, backend->device())).item<float>(), 5);
}

TEST_P(WebGpu, ALostDeviceIsAnErrorWhereverItIsMet) {
  void (*destroy)(DeviceHandle) = nullptr;
  library().bind(destroy, "wgpuDeviceDestroy");
  using Step = void(CommandStream&, const Binding&, const Marker& open, const Marker& submitted);
  const std::array<Step*, 3> steps = {[](auto& commands, const Binding& memory, auto&, auto&) {
                                        std::int32_t word = 0;
                                        commands.download(&word, memory, sizeof word);
                                      },
                                      [](auto&, auto&, const Marker& open, auto&) { open.synchronize(); },
                                      [](auto&, auto&, auto&, const Marker& submitted) {
                                        while (!submitted.done()) std::this_thread::yield();
                                        submitted.synchronize();
                                      }};
  for (Step* step : steps) {
    WebGpuBackend& doomed = open_backend(GetParam());
    const auto commands = doomed.create_stream(false);
    const Binding memory{doomed.allocate(256), 0, 256};
    commands->fill(memory, 0, 256);
    const auto submitted = commands->record(false);
    doomed.gpu().batcher.submit();
    commands->fill(memory, 0, 256);
    const auto open = commands->record(false);
    destroy(doomed.gpu().context.device());

    const auto is_lost = ThrowsMessage<DeviceError>(HasSubstr("the device is lost"));
    EXPECT_THAT([&] { step(*commands, memory, *open, *submitted); }, is_lost);
    EXPECT_THAT([&] { commands->synchronize(); }, is_lost);
    EXPECT_THAT([&] { doomed.allocate(256); }, is_lost);
    doomed.free(memory.memory, 256);
  }
}

INSTANTIATE_TEST_SUITE_P(Limits, WebGpu, testing::Bool(),
                         [](const auto& test) { return test.param ? "baseline" : "full"; });

}  // namespace
}  // namespace raddle::runtime::webgpu

#endif
