#include "runtime/allocator.h"

#include <gmock/gmock.h>

#include "raddle/error.h"
#include "raddle/stats.h"
#include "runtime/host_backend.h"

namespace raddle::runtime {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

/// Hands out addresses with no memory behind them, and counts.
class CountingBackend final : public HostBackend {
 public:
  CountingBackend() : HostBackend("counting") {}

  const Capabilities& capabilities() const override { return capabilities_; }
  DeviceInfo info() const override { return {}; }
  void* allocate(std::int64_t bytes) override {
    if (held + bytes > room) return nullptr;
    held += bytes;
    return reinterpret_cast<void*>(++calls * alignment);
  }
  void free(void* /*memory*/, std::int64_t bytes) noexcept override { held -= bytes; }
  std::unique_ptr<CommandStream> create_stream(bool /*is_default*/) override { return nullptr; }
  std::unique_ptr<Executable> build(const ir::Kernel& /*kernel*/) override { return nullptr; }

  std::int64_t held = 0;
  std::int64_t calls = 0;
  std::int64_t room = 0;

 private:
  Capabilities capabilities_{.max_buffer_bytes = std::int64_t{1} << 40};
};

class Allocation : public testing::Test {
 protected:
  Allocation() {
    backend_.calls = 0;
    backend_.room = std::int64_t{1} << 50;
  }
  ~Allocation() override {
    Allocator::set_limit(backend_, 0);
    Allocator::trim(&backend_);
    EXPECT_EQ(backend_.held, 0);
    reset_peak_memory();
  }

  /// A process has only so many device numbers.
  static CountingBackend& shared_backend() {
    static CountingBackend backend;
    return backend;
  }

  CountingBackend& backend_ = shared_backend();
  Allocator allocator_{backend_};
};

TEST_F(Allocation, ReusesAFreedBlockForASimilarSize) {
  const Stats before = stats();
  void* memory = allocator_.allocate(mebibyte).binding().memory;
  EXPECT_EQ(stats().bytes_cached - before.bytes_cached, mebibyte);
  const Block again = allocator_.allocate(mebibyte - 100);
  EXPECT_EQ(again.binding().memory, memory);
  EXPECT_EQ(again.binding().size, mebibyte - 100);
  EXPECT_EQ(stats().bytes_in_use - before.bytes_in_use, mebibyte);
  EXPECT_EQ(stats().bytes_cached, before.bytes_cached);
  EXPECT_NE(allocator_.allocate(mebibyte).binding().memory, memory);
}

TEST_F(Allocation, WastesAtMostASixteenth) {
  for (std::int64_t size = 1; size < std::int64_t{1} << 39; size += size / 37 + 1) {
    Block block = allocator_.allocate(size);
    ASSERT_GE(backend_.held, size);
    ASSERT_LE(backend_.held - size, std::max<std::int64_t>(size / 16, 255)) << size;
    block.free_uncached();
  }
}

TEST_F(Allocation, TrimKeepsOnlyWhatIsInUse) {
  const Block kept = allocator_.allocate(mebibyte);
  allocator_.allocate(2 * mebibyte);
  Allocator::trim();
  EXPECT_EQ(backend_.held, mebibyte);
}

TEST_F(Allocation, RecoversFromItsLimit) {
  Allocator::set_limit(backend_, 3 * mebibyte);
  Block first = allocator_.allocate(2 * mebibyte);
  EXPECT_THAT([&] { allocator_.allocate(2 * mebibyte); },
              testing::ThrowsMessage<MemoryError>(testing::HasSubstr("limit")));
  first = {};
  EXPECT_TRUE(allocator_.allocate(3 * mebibyte));
  Allocator::set_limit(backend_, mebibyte);
  EXPECT_EQ(backend_.held, 0);
}

TEST_F(Allocation, EmptiesOtherStreamsCachesBeforeItGivesUp) {
  backend_.room = 4 * mebibyte;
  Allocator other(backend_);
  other.allocate(3 * mebibyte);
  const Block block = allocator_.allocate(2 * mebibyte);
  EXPECT_EQ(backend_.held, 2 * mebibyte);
  EXPECT_THROW(other.allocate(3 * mebibyte), MemoryError);
  EXPECT_THROW(other.allocate(std::numeric_limits<std::int64_t>::max()), MemoryError);
}

TEST_F(Allocation, AnAdoptedBlockOutlivesItsFirstStream) {
  Block block;
  {
    Allocator other(backend_);
    block = other.allocate(mebibyte);
    allocator_.adopt(block);
  }
  block = {};
  allocator_.allocate(mebibyte);
  EXPECT_EQ(backend_.calls, 1);
}

TEST_F(Allocation, AnOldPeakNoLongerHoldsMemory) {
  allocator_.allocate(2048 * mebibyte);
  allocator_.allocate(mebibyte);
  EXPECT_GT(backend_.held, 2048 * mebibyte);
  for (int i = 0; i < 5000; ++i) allocator_.allocate(mebibyte);
  allocator_.allocate(2 * mebibyte);
  EXPECT_LT(backend_.held, 1024 * mebibyte);
}

TEST_F(Allocation, TheCacheIsBoundedYetASteadyLoopNeverMisses) {
  for (std::int64_t size = mebibyte; size <= 512 * mebibyte; size += mebibyte) {
    allocator_.allocate(size);
    // The cache may hold three times the peak, in blocks that are up to a sixteenth larger than asked for.
    ASSERT_LE(backend_.held, (std::max(1024 * mebibyte, 3 * size) + size) * 17 / 16);
  }
  const auto step = [&] {
    const std::array blocks = {allocator_.allocate(2048 * mebibyte), allocator_.allocate(4096 * mebibyte)};
  };
  step();
  const std::int64_t calls = backend_.calls;
  step();
  EXPECT_EQ(backend_.calls, calls);
}

}  // namespace
}  // namespace raddle::runtime
