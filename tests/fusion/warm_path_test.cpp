#include <new>

#include "fusion/engine_testing.h"

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

// A sanitizer brings its own operator new, which this must not displace.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && !__has_feature(address_sanitizer) && \
    !__has_feature(thread_sanitizer)

namespace {
constinit thread_local std::int64_t allocations = 0;
}

[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(std::max<std::size_t>(size, 1))) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void* operator new(std::size_t size, std::align_val_t alignment) {
  ++allocations;
  const auto unit = static_cast<std::size_t>(alignment);
  if (void* memory = std::aligned_alloc(unit, (size / unit + 1) * unit)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/,
                                       std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace raddle {
namespace {

class WarmPath : public EngineTest {
 protected:
  /// Tensors' memory does not come from `new`, so any more of it counts as one allocation.
  template <typename Program>
  static std::int64_t allocations_of(const Program& program) {
    const auto held_bytes = [] { return stats().bytes_in_use + stats().bytes_cached; };
    // A new stream has no plans yet, so the first run shows that the count works.
    const StreamScope scope{Stream(Device::cpu())};
    const std::int64_t at_start = allocations;
    for (int i = 0; i < 3; ++i) eval(program());
    const std::int64_t when_warm = allocations;
    const std::int64_t bytes_when_warm = held_bytes();
    EXPECT_GT(when_warm, at_start);
    for (int i = 0; i < 10; ++i) eval(program());
    return allocations - when_warm + (held_bytes() > bytes_when_warm ? 1 : 0);
  }

  const Tensor x = asarray(std::vector<float>(256, 1), {16, 16}, Device::cpu());
  const Tensor row = asarray(std::vector<float>(16, 2), {16}, Device::cpu());
};

TEST_F(WarmPath, SingleOperationsDoNotReachTheHeap) {
  for (const bool tunes : {false, RADDLE_WITH_AUTOTUNE != 0}) {
    set_autotune(tunes);
    EXPECT_EQ(allocations_of([&] { return row + row; }), 0);
    EXPECT_EQ(allocations_of([&] { return x < row; }), 0);
    EXPECT_EQ(allocations_of([&] { return x * 0.5; }), 0);
    EXPECT_EQ(allocations_of([&] { return exp(x); }), 0);
    EXPECT_EQ(allocations_of([&] { return astype(x, int32); }), 0);
    EXPECT_EQ(allocations_of([&] { return sum(x, 0); }), 0);
    EXPECT_EQ(allocations_of([&] { return matmul(x, row); }), 0);
    EXPECT_EQ(allocations_of([&] { return zeros({4, 4}, float32, Device::cpu()); }), 0);
  }
}

TEST_F(WarmPath, NorDoFusedOnes) {
  EXPECT_EQ(allocations_of([&] { return x * 3 - matrix_transpose(x); }), 0);
  EXPECT_EQ(allocations_of([&] { return where(x > 0, reshape(row, {16, 1}), 0); }), 0);
  EXPECT_EQ(allocations_of([&] { return nn::rms_norm(x); }), 0);
  EXPECT_EQ(allocations_of([&] { return nn::softmax(x); }), 0);
  EXPECT_EQ(allocations_of([&] { return matmul(x, x) + x; }), 0);
}

TEST_F(WarmPath, NorDoUpdatesReadsAndQueuesThatFillUp) {
  const auto long_chain = [&] {
    Tensor total = row;
    for (int i = 0; i < 300; ++i) total += row;
    return total;
  };
  EXPECT_EQ(allocations_of(long_chain), 0);
  EXPECT_EQ(allocations_of([&] { return row * sum(row).item<float>(); }), 0);
}

}  // namespace
}  // namespace raddle

#endif
