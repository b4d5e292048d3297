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
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace raddle {
namespace {

using WarmPath = EngineTest;

TEST_F(WarmPath, SmallOperationsDoNotReachTheHeap) {
  const Tensor x = asarray(std::vector<float>(256, 1), {16, 16}, Device::cpu());
  const auto allocations_of = [](const auto& program) {
    const std::int64_t at_start = allocations;
    for (int i = 0; i < 3; ++i) eval(program());
    const std::int64_t when_warm = allocations;
    EXPECT_GT(when_warm, at_start);
    for (int i = 0; i < 10; ++i) eval(program());
    return allocations - when_warm;
  };
  EXPECT_EQ(allocations_of([&] { return x * 3 - matrix_transpose(x); }), 0);
  EXPECT_EQ(allocations_of([&] { return nn::rms_norm(x); }), 0);
  EXPECT_EQ(allocations_of([&] { return matmul(x, x) + x; }), 0);
}

}  // namespace
}  // namespace raddle

#endif
