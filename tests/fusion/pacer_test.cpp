// Submission limits and cancellation, on a device whose work finishes only when it is told to.

#include <gmock/gmock.h>

#include <thread>

#include "../../tools/tuner/idle_backend.h"
#include "fusion/engine_testing.h"

namespace raddle {
namespace {

/// Every kernel takes a second.
struct Timeline {
  void finish() {
    if (launched > finished) slices.push_back(launched - std::exchange(finished, launched));
  }

  int launched = 0;
  int finished = 0;
  std::vector<int> slices;
  std::function<void()> on_launch = [] {};
};

class CountingMarker final : public runtime::Marker {
 public:
  explicit CountingMarker(Timeline& timeline) : timeline_(timeline), place_(timeline.launched) {}

  bool done() const override { return place_ <= timeline_.finished; }
  void synchronize() const override { timeline_.finish(); }
  double seconds_since(const Marker& start) const override {
    return place_ - static_cast<const CountingMarker&>(start).place_;
  }

 private:
  Timeline& timeline_;
  int place_;
};

class CountingStream final : public IdleStream {
 public:
  explicit CountingStream(Timeline& timeline) : timeline_(timeline) {}

  void launch(const runtime::Executable& /*kernel*/, const runtime::Launch& /*launch*/) override {
    ++timeline_.launched;
    timeline_.on_launch();
  }
  std::unique_ptr<runtime::Marker> record(bool /*timed*/) override {
    return std::make_unique<CountingMarker>(timeline_);
  }
  void synchronize() override { timeline_.finish(); }

 private:
  Timeline& timeline_;
};

class CountingGpu final : public IdleBackend {
 public:
  CountingGpu()
      : IdleBackend({}, {.max_threads = 256, .shared_bytes = 32 << 10, .max_buffer_bytes = 1 << 30}) {}

  std::unique_ptr<runtime::CommandStream> create_stream(bool /*is_default*/) override {
    return std::make_unique<CountingStream>(timeline);
  }

  Timeline timeline;
};

class Pacing : public EngineTest {
 protected:
  Pacing() { timeline_ = {}; }

  static CountingGpu& gpu() {
    static const Device device = runtime::register_adopted(std::make_unique<CountingGpu>());
    return static_cast<CountingGpu&>(runtime::Backend::of(device));
  }

  Tensor chain(int kernels) const {
    Tensor x = empty({64, 64}, float32, gpu().device());
    for (int i = 0; i < kernels; ++i) x = matmul(x, weight_);
    return x;
  }

  Timeline& timeline_ = gpu().timeline;
  Stream stream_{gpu().device()};
  StreamScope scope_{stream_};
  Tensor weight_ = empty({64, 64}, float32, gpu().device());
};

TEST_F(Pacing, TheDeviceGetsOneSliceAtATime) {
  stream_.set_submission_limit(3.5);
  const Tensor result = chain(9);
  stream_.synchronize();
  EXPECT_THAT(timeline_.slices, testing::ElementsAre(1, 3, 3, 2)) << "a kernel that is new runs alone";
  stream_.set_submission_limit(0);
  eval(chain(9));
  stream_.synchronize();
  EXPECT_EQ(timeline_.slices.back(), 9);
}

TEST_F(Pacing, NeitherQueueingNorAStepWaitsForTheDevice) {
  stream_.set_submission_limit(50.5);
  const Tensor result = chain(301);
  EXPECT_FALSE(stream_.step());
  EXPECT_EQ(timeline_.launched, 1);
  EXPECT_EQ(timeline_.finished, 0);
  while (!stream_.step()) timeline_.finish();
  EXPECT_THAT(timeline_.slices, testing::ElementsAre(1, 50, 50, 50, 50, 50, 50));
}

TEST_F(Pacing, AnotherThreadCancelsBetweenTwoKernels) {
  const Tensor early = chain(1);
  const Tensor late = chain(100);
  std::thread canceller;
  timeline_.on_launch = [&] {
    if (timeline_.launched == 3) canceller = std::thread([&] { stream_.cancel(); });
    if (timeline_.launched >= 3) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  };
  EXPECT_THROW(eval(late), CancelledError);
  canceller.join();
  EXPECT_LT(timeline_.launched, 100);
  EXPECT_NO_THROW(eval(early));
  timeline_.on_launch = [] {};
  EXPECT_NO_THROW(eval(chain(2)));
}

}  // namespace
}  // namespace raddle
