// Compares our declarations of cuTENSOR's ABI with the real header's.

#include <gtest/gtest.h>

#if __has_include(<cutensor.h>)

#include <cutensor.h>

#include "kernels/backends/tensor_api.h"
#include "signature_sizes.h"

namespace {

namespace own = raddle::kernels::vendor;

TEST(CutensorAbi, FunctionsMatch) {
#define RADDLE_COMPARE(name, signature) \
  EXPECT_EQ(sizes_in(own::Functions().name), sizes_in(decltype (&cutensor##name)())) << #name;
  RADDLE_TENSOR_FUNCTIONS(RADDLE_COMPARE)
#undef RADDLE_COMPARE
}

TEST(CutensorAbi, NumbersMatch) {
  const auto expect_same = [](auto ours, auto theirs) {
    EXPECT_EQ(static_cast<int>(ours), static_cast<int>(theirs));
  };
  expect_same(own::DataType::float16, CUDA_R_16F);
  expect_same(own::DataType::bfloat16, CUDA_R_16BF);
  expect_same(own::DataType::float32, CUDA_R_32F);
  expect_same(own::DataType::float64, CUDA_R_64F);
  expect_same(own::DataType::complex64, CUDA_C_32F);
  expect_same(own::DataType::complex128, CUDA_C_64F);
  expect_same(own::Operator::identity, CUTENSOR_OP_IDENTITY);
  expect_same(own::Operator::add, CUTENSOR_OP_ADD);
  expect_same(own::Operator::conjugate, CUTENSOR_OP_CONJ);
  expect_same(own::Algorithm::heuristic, CUTENSOR_ALGO_DEFAULT);
  expect_same(own::JitMode::none, CUTENSOR_JIT_MODE_NONE);
  expect_same(own::WorkspacePreference::usual, CUTENSOR_WORKSPACE_DEFAULT);
  expect_same(own::PlanAttribute::required_workspace, CUTENSOR_PLAN_REQUIRED_WORKSPACE);
}

}  // namespace

#else

TEST(CutensorAbi, Matches) { GTEST_SKIP() << "cutensor.h was not found."; }

#endif
