// What CUDA and HIP share: foreign streams, events, pinned memory and the limits of a launch.

#include "runtime/driver/api.h"
#include "runtime/driver_testing.h"

namespace raddle::runtime {
namespace {

class DriverBackend : public DriverTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { open(GetParam()); }
};

TEST_P(DriverBackend, AdoptedStreamsOutliveTheirAdoption) {
  const auto owner = backend->create_stream(false);
  for (void* handle :
       {owner->native_handle(), driver::pointer_to(0), driver::pointer_to(1), driver::pointer_to(2)}) {
    backend->adopt_stream(handle)->upload(memory, counting_from(0).data(), threads * word_bytes);
    add_in_steps(*backend->adopt_stream(handle), memory, 1);
    EXPECT_EQ(read(*backend->adopt_stream(handle)), counting_from(2));
  }
}

TEST_P(DriverBackend, OrdersStreams) {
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

TEST_P(DriverBackend, UploadHasReadItsSourceOnReturn) {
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

TEST_P(DriverBackend, KernelsWriteSharedWords) {
  const auto stream = backend->create_stream(false);
  const SharedWords words = backend->allocate_shared_words(threads);
  add_in_steps(*stream, {words.memory}, 2);
  stream->synchronize();
  EXPECT_EQ(std::vector(words.host, words.host + threads), std::vector(threads, 4));
}

TEST_P(DriverBackend, RefusesHostPointersAndImpossibleSizes) {
  const int on_the_host = 0;
  EXPECT_THROW(backend->check_borrowed(&on_the_host), ValueError);
  EXPECT_NO_THROW(backend->check_borrowed(memory.address() + word_bytes));
  EXPECT_EQ(backend->allocate(2 * backend->capabilities().max_buffer_bytes), nullptr);
}

TEST_P(DriverBackend, CopiesAndFillsInOrder) {
  const auto stream = backend->create_stream(false);
  const std::int64_t half = threads / 2 * word_bytes;
  stream->upload(memory, counting_from(0).data(), 2 * half);
  stream->copy({memory.memory, half}, memory, half);
  stream->fill(memory, 1, half);
  std::vector<std::int32_t> expected = counting_from(-threads / 2);
  std::fill_n(expected.begin(), threads / 2, 0x01010101);
  EXPECT_EQ(read(*stream), expected);
}

TEST_P(DriverBackend, AKernelMayBeDroppedWhileItsLaunchesWait) {
  const auto stream = backend->create_stream(false);
  stream->upload(memory, counting_from(0).data(), threads * word_bytes);
  add_in_steps(*stream, memory, 50);
  kernel.reset();
  EXPECT_EQ(read(*stream), counting_from(100));
}

TEST_P(DriverBackend, RefusesKernelsBeyondItsLimits) {
  const auto expect_refusal = [&](const ir::Kernel& beyond, const char* reason) {
    EXPECT_THAT([&] { backend->build(beyond); },
                testing::ThrowsMessage<DeviceError>(testing::HasSubstr(reason)));
  };
  ir::Kernel beyond = reversing_kernel();
  beyond.scalar_count = 512;
  expect_refusal(beyond, "takes 513 arguments");
  beyond = reversing_kernel();
  beyond.memories.back().elements = 1 << 20;
  expect_refusal(beyond, "bytes of shared memory; the limit is");
}

INSTANTIATE_TEST_SUITE_P(Devices, DriverBackend, testing::Values("cuda", "hip", "hip_stand_in"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace raddle::runtime
