#include <thread>

#include "fusion/engine_testing.h"

namespace raddle {
namespace {

using Capture = EngineTest;

TEST_F(Capture, ReplaysEachKindOfResult) {
  for (const Device device : test_devices()) {
    Tensor total = zeros({2}, int32, device);
    const auto count = capture([&] { total += 1; });
    const auto add = capture([&](const Tensor& a, const Tensor& b) { return a + b + total; });
    const auto both = capture([](const Tensor& x) { return std::vector{x * 2, x}; });
    for (int i = 0; i < 4; ++i) {
      count();
      const std::vector<Tensor> parts = both(full({2}, i, int32, device));
      EXPECT_EQ(add(parts[0], parts[1]).to_vector<int>(), std::vector(2, 4 * i + 1)) << device.name();
    }
    for (const std::int64_t replays : {count.replays(), add.replays(), both.replays()})
      EXPECT_EQ(replays, 3) << device.name();
  }
}

TEST_F(Capture, FollowsAssignButNotAReplacement) {
  Tensor assigned = zeros({1}, int32, Device::cpu());
  Tensor replaced = zeros({1}, int32, Device::cpu());
  const auto assigns = capture([&](const Tensor& x) { assign(assigned, assigned + x); });
  const auto replaces = capture([&](const Tensor& x) { replaced = replaced + x; });
  for (int i = 1; i <= 3; ++i) {
    assigns(full({1}, i, int32, Device::cpu()));
    replaces(full({1}, i, int32, Device::cpu()));
  }
  EXPECT_EQ(assigned.item<int>(), 6);
  EXPECT_EQ(replaced.item<int>(), 6);
  EXPECT_EQ(assigns.replays(), 2);
  EXPECT_EQ(replaces.replays(), 0);
  EXPECT_NE(replaces.obstacle().find("replaces a tensor"), std::string::npos);
  EXPECT_THROW(assign(assigned, zeros({2}, int32, Device::cpu())), ValueError);
}

TEST_F(Capture, AKeptArgumentKeepsItsValues) {
  Tensor kept;
  Tensor x = ones({2}, int32, Device::cpu());
  capture([&](const Tensor& given) { kept = given; })(x);
  write_slice(x, {0}, 5);
  Tensor changed = kept;
  write_slice(changed, {1}, 7);
  EXPECT_EQ(x.to_vector<int>(), (std::vector{5, 1}));
  EXPECT_EQ(kept.to_vector<int>(), (std::vector{1, 1}));
  EXPECT_EQ(changed.to_vector<int>(), (std::vector{1, 7}));
}

TEST_F(Capture, OtherThreadsWorkOnTheStreamMeanwhile) {
  const Tensor w = arange(4, int32, Device::cpu());
  const auto step = capture([&](const Tensor& x) { return sum(x * w) + sum(x); });
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      for (int i = 0; i < 100; ++i) {
        // More shapes than there are recordings, so that some thread is always making one.
        const int rows = i % 20 + 1;
        EXPECT_EQ(step(full({rows, 4}, i, int32, Device::cpu())).item<int>(), 10 * i * rows);
        EXPECT_EQ(sum(w * i).item<int>(), 6 * i);
      }
    });
  }
}

}  // namespace
}  // namespace raddle
