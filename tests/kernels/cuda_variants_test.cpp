// Compiles every kernel variant for NVIDIA cards, with none present.

#if RADDLE_WITH_CUDA

#include <map>

#include "kernels/nvrtc_backend.h"

namespace raddle {
namespace {

class CudaVariants : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    // A backend lives as long as the process.
    static auto* backends = new std::map<int, NvrtcBackend>;
    try {
      backend_ = &backends->try_emplace(GetParam(), GetParam()).first->second;
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  NvrtcBackend* backend_ = nullptr;
};

TEST_P(CudaVariants, Maps) { Workloads(*backend_).maps(); }

TEST_P(CudaVariants, Rows) {
  Workloads(*backend_).rows();
  EXPECT_EQ(backend_->built.count("cluster_row"), GetParam() == 90 ? 1 : 0);
  EXPECT_EQ(backend_->most_spilled_bytes["cluster_row"], 0);
}

TEST_P(CudaVariants, ScansSortsAndScatters) {
  Workloads(*backend_).scans_sorts_and_scatters();
  EXPECT_EQ(backend_->most_spilled_bytes["move_by_digit"], 0);
  EXPECT_EQ(backend_->built.count("hopper_scan"), GetParam() == 90 ? 1 : 0);
  EXPECT_EQ(backend_->most_spilled_bytes["hopper_scan"], 0);
}

TEST_P(CudaVariants, Attention) {
  const Workloads workloads(*backend_);
  workloads.attention();
  if (GetParam() == 90) workloads.attention_options();
  EXPECT_EQ(backend_->built.count("hopper_attention"), GetParam() == 90 ? 1 : 0);
  EXPECT_EQ(backend_->most_spilled_bytes["hopper_attention"], 0);
}
TEST_P(CudaVariants, Layers) { Workloads(*backend_).layers(); }

TEST_P(CudaVariants, Contractions) {
  Workloads(*backend_).contractions();
  EXPECT_EQ(backend_->built.count("hopper_gemm"), GetParam() == 90 ? 1 : 0);
  EXPECT_EQ(backend_->most_spilled_bytes["hopper_gemm"], 0);
}

TEST_P(CudaVariants, GroupedProducts) {
  backend_->built.clear();
  const auto matrices = [&](const Shape& shape) { return empty(shape, bfloat16, backend_->device()); };
  const std::vector<Tensor> products =
      grouped_matmul({matrices({70, 40}), matrices({9, 136})}, {matrices({40, 24}), matrices({136, 80})});
  eval(products[1]);
  EXPECT_THAT(backend_->built, testing::ElementsAre("tensor_core_gemm"));
}

TEST_P(CudaVariants, Convolutions) {
  backend_->built.clear();
  set_autotune(true);
  const auto images = [&](const Shape& shape) {
    return moveaxis(empty(shape, bfloat16, backend_->device()), -1, 1);
  };
  const Tensor x = images({64, 56, 56, 128});
  if (GetParam() == 90) {
    eval(nn::conv1d(contiguous(images({1, 3000, 80})), images({384, 3, 80}), {}, {.stride = {2}}));
    eval(nn::conv3d(images({1, 4, 8, 8, 512}), images({64, 3, 3, 3, 512})));
    eval(nn::conv_weight_gradient(x, {128, 128, 3, 3}, x, {.padding = {1}}));
  }
  eval(nn::relu(nn::conv2d(x, images({128, 3, 3, 128}), {}, {.padding = {1}})));
  eval(nn::conv2d(x, images({128, 3, 3, 1}), {}, {.groups = 128}));
  EXPECT_THAT(backend_->built, testing::IsSupersetOf({"tensor_core_gemm", "direct_convolution"}));
  EXPECT_EQ(backend_->built.count("hopper_gemm"), GetParam() == 90 ? 1 : 0);
  EXPECT_EQ(backend_->most_spilled_bytes["hopper_gemm"], 0);
}

TEST_P(CudaVariants, FourierTransforms) {
  set_autotune(true);
  if (GetParam() == 90) eval(fft::fft(empty({16, 1 << 20}, complex64, backend_->device())));
  eval(fft::rfft(empty({65536, 400}, float32, backend_->device())));
  EXPECT_EQ(backend_->built.count("fft"), 1);
  EXPECT_EQ(backend_->most_spilled_bytes["fft"], 0);
}

INSTANTIATE_TEST_SUITE_P(Architectures, CudaVariants, testing::Values(80, 90));

}  // namespace
}  // namespace raddle

#endif
