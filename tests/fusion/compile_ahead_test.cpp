#include <gmock/gmock.h>

#include <condition_variable>
#include <thread>

#include "../../tools/tuner/idle_backend.h"
#include "core/counters.h"
#include "fusion/engine_testing.h"

namespace raddle {
namespace {

/// Its compiler waits a while for company, and notes the threads that call it.
class WatchedGpu final : public IdleBackend {
 public:
  WatchedGpu()
      : IdleBackend({}, {.subgroup_size = 32,
                         .max_threads = 256,
                         .shared_bytes = 32 << 10,
                         .max_buffer_bytes = 1 << 30}) {}

  std::unique_ptr<runtime::Executable> build(const ir::Kernel& kernel) override {
    std::unique_lock lock(mutex_);
    builders.push_back(std::this_thread::get_id());
    changed_.notify_all();
    changed_.wait_for(lock, std::chrono::seconds(20), [&] { return builders.size() >= company; });
    return IdleBackend::build(kernel);
  }

  void let_go() {
    const std::lock_guard lock(mutex_);
    company = 0;
    changed_.notify_all();
  }

  std::vector<std::thread::id> builders;
  std::size_t company = 0;

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
};

class CompileAhead : public EngineTest {
 protected:
  CompileAhead() { set_threads(2); }
  ~CompileAhead() override { set_threads(threads_); }
  void SetUp() override {
    if (!RADDLE_WITH_FUSION) GTEST_SKIP() << "This build does not fuse.";
  }

  /// Four different kernels.
  Tensor pending_model() const {
    const Tensor weight = empty({64, 64}, float32, gpu_->device());
    Tensor x = empty({64, 64}, float32, gpu_->device());
    for (int layer = 0; layer < 3; ++layer) x = nn::softmax(matmul(tanh(matmul(x, weight)), weight));
    return sum(matmul(x, weight), 0);
  }

  int threads_ = threads();
  // A backend lives as long as the process.
  WatchedGpu* gpu_ = static_cast<WatchedGpu*>(
      &runtime::Backend::of(runtime::register_adopted(std::make_unique<WatchedGpu>())));
};

TEST_F(CompileAhead, APlansKernelsCompileSideBySideAndOnce) {
  gpu_->company = 2;
  eval(pending_model());
  ASSERT_EQ(gpu_->builders.size(), 4);
  EXPECT_NE(gpu_->builders[0], gpu_->builders[1]);
}

TEST_F(CompileAhead, ACompilationLeavesItsCallerFreeAndRunsNothing) {
  gpu_->company = 100;
  const Tensor result = pending_model();
  const std::int64_t launches = counters.kernels_launched;
  const Compilation compilation(result);
  EXPECT_EQ(compilation.kernels(), 4);
  EXPECT_EQ(compilation.kernels_done(), 0);
  gpu_->let_go();
  while (!compilation.done()) std::this_thread::yield();
  EXPECT_EQ(counters.kernels_launched, launches);
  eval(result);
  EXPECT_THAT(gpu_->builders,
              testing::AllOf(testing::SizeIs(4), testing::Each(testing::Ne(std::this_thread::get_id()))));
}

}  // namespace
}  // namespace raddle
