#include <gmock/gmock.h>

#include "../../tools/tuner/idle_backend.h"
#include "core/counters.h"
#include "fusion/engine_testing.h"

namespace raddle {
namespace {

/// Notes how many kernels had been launched as each was built.
class WatchedGpu final : public IdleBackend {
 public:
  WatchedGpu()
      : IdleBackend({}, {.subgroup_size = 32,
                         .max_threads = 256,
                         .shared_bytes = 32 << 10,
                         .max_buffer_bytes = 1 << 30}) {}

  std::unique_ptr<runtime::Executable> build(const ir::Kernel& kernel) override {
    const std::lock_guard lock(mutex_);
    ++counters.kernels_compiled;
    launches_before.push_back(counters.kernels_launched - launches_at_start_);
    return IdleBackend::build(kernel);
  }

  std::vector<std::int64_t> launches_before;

 private:
  std::mutex mutex_;
  std::int64_t launches_at_start_ = counters.kernels_launched;
};

using CompileAhead = EngineTest;

TEST_F(CompileAhead, OneNewKernelBringsTheRestOfItsQueueAndNoOthers) {
  if (!RADDLE_WITH_FUSION) GTEST_SKIP() << "This build does not fuse.";
  // A backend lives as long as the process.
  static auto* gpu = new WatchedGpu;
  const Tensor weight = empty({64, 64}, float32, gpu->device());
  Tensor x = empty({64, 64}, float32, gpu->device());
  for (int layer = 0; layer < 3; ++layer) x = nn::softmax(matmul(tanh(matmul(x, weight)), weight));
  eval(sum(slice(x, {ellipsis, Slice{1}}), 0));
  EXPECT_THAT(gpu->launches_before, testing::ElementsAre(0, 1, 1, 1));
}

}  // namespace
}  // namespace raddle
