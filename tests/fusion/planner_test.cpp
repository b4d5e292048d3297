// How many kernels a program takes, and how much memory. Its values are checked in random_programs_test.cpp.

#include <gmock/gmock.h>

#include <functional>

#include "kernels/pending_problem.h"

namespace raddle {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Fusion : public EngineTest, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    if (!RADDLE_WITH_FUSION) GTEST_SKIP() << "This build does not fuse.";
    try {
      device_ = Device(GetParam());
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
  }
  void TearDown() override { set_memory_limit(device_, 0); }

  Tensor numbers(const Shape& shape) const { return small_numbers(shape, float32, device_, 1); }

  /// The program's temporaries are gone by the time that its result is asked for.
  static std::int64_t kernels_of(const std::function<Tensor()>& program) {
    const std::int64_t before = stats().kernels_launched;
    const Tensor result = program();
    synchronize();
    return stats().kernels_launched - before;
  }

  static std::int64_t extra_bytes_of(const std::function<void()>& program) {
    synchronize();
    reset_peak_memory();
    const std::int64_t before = stats().bytes_in_use;
    program();
    synchronize();
    return stats().bytes_peak - before;
  }

  Device device_ = Device::cpu();
};

TEST_P(Fusion, ChainsAndViewsAreOneKernel) {
  const Tensor x = numbers({48, 64});
  EXPECT_EQ(kernels_of([&] { return tanh(x * 2 + 1) * x; }), 1);
  EXPECT_EQ(kernels_of([&] { return flip(matrix_transpose(x + 1)) * 2; }), 1);
  EXPECT_EQ(kernels_of([&] { return reshape(matrix_transpose(x + 1), {-1}) * 2; }), 1);
  EXPECT_EQ(kernels_of([&] { return tril(x) + arange(64, float32, device_); }), 1);
  EXPECT_EQ(kernels_of([&] { return slice(reshape(x, {-1}), {Slice{.step = 2}}); }), 0);
  set_fusion(false);
  EXPECT_EQ(kernels_of([&] { return tanh(x * 2 + 1) * x; }), 4);
}

TEST_P(Fusion, AHeldIntermediateIsASecondOutputAndADroppedResultIsNoWork) {
  const Tensor x = numbers({48, 64});
  Tensor held;
  EXPECT_EQ(kernels_of([&] { return (held = x - x + 1) * 2; }), 1);
  EXPECT_THAT(held.to_vector<float>(), Each(1));
  EXPECT_EQ(kernels_of([&] { return exp(x).defined() ? x : held; }), 0);
}

TEST_P(Fusion, RowsOfReductionsAreOneKernel) {
  const Tensor x = numbers({48, 64});
  const Tensor weight = numbers({64});
  EXPECT_EQ(kernels_of([&] { return sqrt(sum(x * x, -1)); }), 1);
  EXPECT_EQ(kernels_of([&] { return nn::softmax(x * 0.5); }), 1);
  EXPECT_EQ(kernels_of([&] { return nn::softmax(x, 0); }), 1);
  EXPECT_EQ(kernels_of([&] { return nn::rms_norm(x + x, weight); }), 1);
  EXPECT_EQ(kernels_of([&] { return nn::layer_norm(x, weight, weight) + x; }), 1);
}

TEST_P(Fusion, AProductTakesItsEpilogue) {
  const Tensor x = numbers({48, 64});
  const Tensor weight = numbers({64, 64});
  const Tensor bias = numbers({64});
  EXPECT_EQ(kernels_of([&] { return astype(nn::silu(nn::linear(x, weight, bias)) * x, bfloat16); }), 1);
  EXPECT_EQ(kernels_of([&] { return matmul(nn::relu(matmul(x, weight)), weight) + x; }), 2);
}

TEST_P(Fusion, AGeneratedValueIsComputedByOneReaderAndStoredForAnother) {
  Tensor generated = matrix_transpose(reshape(arange(6, int64, device_), {2, 3})) * 2;
  const Tensor whole = generated + 1;
  // No strides describe this window on the transposed positions.
  const Tensor window = slice(reshape(generated, {6}), {Slice{1, 5}}) + 1;
  generated = {};
  EXPECT_THAT(whole.to_vector<int>(), ElementsAre(1, 7, 3, 9, 5, 11));
  EXPECT_THAT(window.to_vector<int>(), ElementsAre(7, 3, 9, 5));
}

TEST_P(Fusion, ADeadInputGivesItsMemory) {
  Tensor x = numbers({64, 64});
  EXPECT_EQ(extra_bytes_of([&] { x = x * 0 + 1; }), 0);
  EXPECT_EQ(extra_bytes_of([&] { write_slice(x, {Slice{0, 32}}, 1); }), 0);
  const Tensor held = x;
  EXPECT_EQ(extra_bytes_of([&] { x += 1; }), x.size() * 4);
  EXPECT_THAT(held.to_vector<float>(), Each(1));
  EXPECT_EQ(extra_bytes_of([&] { x = matrix_transpose(x) + 1; }), x.size() * 4);
}

TEST_P(Fusion, ACacheIsNeverCopiedWhileItsReadersAreQueued) {
  constexpr std::int64_t capacity = 4096;
  nn::KeyValueCache cache({1, 1, capacity, 16}, float32, device_);
  Tensor x = ones({1, 1, 1, 16}, float32, device_);
  const std::int64_t extra = extra_bytes_of([&] {
    for (int step = 0; step < 100; ++step) {
      cache.append(x * 2, x);
      x = nn::attention(x, cache.keys(), cache.values()) + max(cache.keys(), 2, keep_dims) * 0;
    }
  });
  EXPECT_LT(extra, capacity * 16 * 4);
  EXPECT_THAT(x.to_vector<float>(), Each(testing::FloatNear(1, 1e-4)));
}

TEST_P(Fusion, ALongChainRunsAsItIsQueued) {
  constexpr int length = 100000;
  Tensor x = zeros({64}, int32, device_);
  const Stats before = stats();
  const std::int64_t extra = extra_bytes_of([&] {
    for (int i = 0; i < length; ++i) x += 1;
    EXPECT_GT(stats().kernels_launched - before.kernels_launched, length / 512);
  });
  EXPECT_THAT(x.to_vector<int>(), Each(length));
  EXPECT_LE(extra, 1024);
  EXPECT_LT(stats().kernels_launched - before.kernels_launched, length / 20);
  EXPECT_LT(stats().kernels_compiled - before.kernels_compiled, 10);
}

TEST_P(Fusion, ABadIndexSpoilsOnlyWhatDependsOnIt) {
  const Tensor x = asarray({1, 2}, device_);
  const Tensor sound = x * 2;
  const Tensor spoiled = take(x, asarray({0, 2}, device_)) + sound;
  EXPECT_THAT(sound.to_vector<int>(), ElementsAre(2, 4));
  const auto names_take = ThrowsMessage<IndexError>(HasSubstr("take"));
  EXPECT_THAT([&] { spoiled.to_vector<int>(); }, names_take);
  EXPECT_THAT([&] { sum(spoiled).item<int>(); }, names_take);
  EXPECT_THAT(take(x, asarray({1, -2}, device_)).to_vector<int>(), ElementsAre(2, 1));
}

TEST_P(Fusion, RunningOutOfMemorySpoilsOnlyWhatDependsOnIt) {
  const Tensor x = asarray({1, 2}, device_);
  set_memory_limit(device_, stats().bytes_in_use + (1 << 20));
  const Tensor large = broadcast_to(x, {1 << 20, 2}) * 3;
  const Tensor sound = x * 2;
  EXPECT_THAT(sound.to_vector<int>(), ElementsAre(2, 4));
  const auto names_multiply = ThrowsMessage<MemoryError>(HasSubstr("multiply"));
  EXPECT_THAT([&] { eval(large); }, names_multiply);

  // These two would share a kernel.
  const Tensor also_sound = x * 5;
  const Tensor spoiled = slice(large, {0}) + also_sound;
  EXPECT_THAT([&] { eval(spoiled); }, names_multiply);
  EXPECT_THAT(also_sound.to_vector<int>(), ElementsAre(5, 10));
}

INSTANTIATE_TEST_SUITE_P(Devices, Fusion, testing::Values("cpu", "cuda", "interpreter"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace raddle
