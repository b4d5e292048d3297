// Two products of one left operand, planned as they are for Hopper but with no such card.

#include <gmock/gmock.h>

#include <functional>

#include "kernels/contraction/pair.h"
#include "kernels/pending_problem.h"
#include "ops/matmul_grouped.h"
#if RADDLE_WITH_CUDA
#include "kernels/nvrtc_backend.h"
#endif

namespace raddle {
namespace {

class Pairs : public EngineTest {
 protected:
  void SetUp() override {
    if (!RADDLE_WITH_FUSION) GTEST_SKIP() << "This build does not fuse.";
    hopper_.native = runtime::NativeTarget::hopper;
  }

  Tensor numbers(const Shape& shape, DType dtype = bfloat16) {
    return small_numbers(shape, dtype, Device::cpu(), ++seed_);
  }

  static std::size_t groups_of(const Tensor& result, const runtime::Capabilities& capabilities) {
    const std::vector<fusion::NodeRef> nodes = pending_nodes(result);
    return fusion::Planner(capabilities).plan(nodes, nullptr).size();
  }

  /// Runs the pair's reference, which also serves any that the copy engine cannot read.
  std::vector<float> run_portably(const Tensor& result) const {
    PendingProblem pending(result, hopper_);
    EXPECT_TRUE(kernels::is_pair(pending.problem()));
    fusion::Queue& queue = *fusion::Queue::current(Device::cpu());
    kernels::Launcher launcher(queue.backend(), queue.stream(), queue.allocator());
    const std::unique_ptr<kernels::Variant> reference = kernels::reference_for(pending.problem(), cpu_);
    reference->build(pending.problem(), queue.backend());
    pending.fill_output(0xfe);
    reference->launch(pending.problem(), launcher);
    return pending.output().to_vector<float>();
  }

  const runtime::Capabilities& cpu_ = runtime::Backend::of(Device::cpu()).capabilities();
  runtime::Capabilities hopper_ = cpu_;
  int seed_ = 0;
};

TEST_F(Pairs, ShareAGroupOnlyIfTheyDifferInTheRightOperandAlone) {
  const Tensor x = numbers({24, 16});
  const Tensor packed = numbers({48, 16});
  const Tensor gate = slice(packed, {Slice{0, 24}});
  const Tensor up = slice(packed, {Slice{24}});
  const auto gated = [&](const Tensor& left, const Tensor& right) {
    return tanh(nn::linear(x, gate)) * nn::linear(left, right);
  };
  const auto groups = [&](const std::function<Tensor()>& program) {
    const Tensor result = program();
    return groups_of(result, hopper_);
  };
  EXPECT_EQ(groups([&] { return gated(x, up); }), 1);
  EXPECT_EQ(groups_of(gated(x, up), cpu_), 2);
  const Tensor other = numbers({24, 16});
  EXPECT_EQ(groups([&] { return gated(other, up); }), 2);
  const Tensor columns = matrix_transpose(numbers({16, 24}));
  EXPECT_EQ(groups([&] { return gated(x, columns); }), 2);
  const Tensor misaligned = reshape(slice(numbers({1 + 24 * 16}), {Slice{1}}), {24, 16});
  EXPECT_EQ(groups([&] { return gated(x, misaligned); }), 2);
  EXPECT_EQ(groups([&] { return nn::linear(x, gate) * matrix_transpose(nn::linear(x, up)); }), 2);
  EXPECT_EQ(groups([&] { return gated(x, up) + nn::linear(x, other); }), 2);
  const Tensor wide = numbers({24, 16}, float32);
  EXPECT_EQ(groups([&] { return nn::linear(wide, wide) * nn::linear(wide, wide); }), 2);
}

TEST_F(Pairs, GiveEachSumToItsOwnSteps) {
  const Tensor x = numbers({3, 5, 16});
  const Tensor first = numbers({3, 16, 24});
  const Tensor second = numbers({3, 16, 24});
  const Tensor bias = numbers({24});
  const Tensor result = [&] { return abs(matmul(x, first) + bias) - matmul(x, second); }();
  const std::vector<float> actual = run_portably(result);
  EXPECT_EQ(actual, result.to_vector<float>());
}

TEST_F(Pairs, MayBeRagged) {
  const Tensor x = numbers({9, 16});
  const Tensor first = numbers({3, 16, 8});
  const Tensor second = numbers({3, 16, 8});
  const Tensor starts = asarray(std::vector<std::int32_t>{0, 4, 4, 9}, {4}, Device::cpu());
  const Tensor result = [&] {
    return abs(ops::ragged_product(x, first, starts)) - ops::ragged_product(x, second, starts);
  }();
  const std::vector<float> actual = run_portably(result);
  EXPECT_EQ(actual, result.to_vector<float>());
}

#if RADDLE_WITH_CUDA

TEST_F(Pairs, CompileWithNoSpill) {
  NvrtcBackend* backend = nullptr;
  try {
    // A backend lives as long as the process.
    static auto* const hopper = new NvrtcBackend(90);
    backend = hopper;
  } catch (const DeviceError& error) {
    GTEST_SKIP() << error.what();
  }
  set_autotune(true);
  const auto input = [&](const Shape& shape) { return empty(shape, bfloat16, backend->device()); };
  const Tensor weight = input({4096, 4096});
  for (const std::int64_t rows : {4096, 16}) {
    const Tensor x = input({rows, 4096});
    const Tensor result = [&] { return tanh(nn::linear(x, weight)) * nn::linear(x, weight); }();
    eval(result);
  }
  const Tensor residual = [&] { return matmul(weight, weight) * matmul(weight, weight) + weight; }();
  eval(residual);
  const Tensor experts = matrix_transpose(input({8, 1024, 4096}));
  const Tensor starts = empty({9}, int32, backend->device());
  const Tensor ragged = [&] {
    return tanh(ops::ragged_product(weight, experts, starts)) * ops::ragged_product(weight, experts, starts);
  }();
  eval(ragged);
  EXPECT_THAT(backend->built, testing::ElementsAre("hopper_gemm", "portable_pair"));
  EXPECT_EQ(backend->most_spilled_bytes["hopper_gemm"], 0);
}

#endif

}  // namespace
}  // namespace raddle
