// Makes a vendor's library run whatever it accepts, and compares with Raddle's own kernels. The stand-ins
// compute on the CPU's memory. RADDLE_TEST_CUTENSOR names a real cuTENSOR for a CUDA device.

#include "kernels/backends/tensor_library.h"

#include <complex>

#include "core/settings.h"
#include "kernels/pending_problem.h"
#include "tune/choice.h"

namespace raddle {
namespace {

using kernels::vendor::TensorLibrary;

class VendorLibrary : public EngineTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (!RADDLE_WITH_FUSION) GTEST_SKIP() << "This build does not fuse.";
    std::string path = text("{}/lib{}_stand_in.so", STAND_IN_FOLDER, GetParam());
    if (is_real()) {
      try {
        device_ = Device("cuda");
      } catch (const Error& error) {
        GTEST_SKIP() << error.what();
      }
      path = environment_variable("RADDLE_TEST_CUTENSOR");
      if (path.empty()) GTEST_SKIP() << "RADDLE_TEST_CUTENSOR is not set.";
    }
    library_.emplace(GetParam() == "hiptensor" ? kernels::vendor::hiptensor : kernels::vendor::cutensor,
                     path);
  }

  void TearDown() override {
    if (library_ && !is_real()) {
      EXPECT_EQ(counter("stand_in_live_objects"), 0);
    }
  }

  static bool is_real() { return GetParam() == "real_cutensor"; }

  int counter(const char* name) const {
    return reinterpret_cast<int (*)()>(runtime::SharedLibrary::open_file(library_->path).find(name))();
  }

  Tensor numbers(const Shape& shape, DType dtype) {
    const DType part = real_dtype_of(dtype);
    Tensor x = small_numbers(shape, part, device_, ++seed_);
    if (is_complex(dtype)) x = make_complex(x, small_numbers(shape, part, device_, ++seed_));
    eval(x);
    return x;
  }

  /// Evaluates `work` on a new stream, and returns how many of its kernels were the library's.
  int run_by_library(const std::function<Tensor()>& work) {
    using Values = std::vector<std::complex<double>>;
    const Tensor own = work();
    const Values expected = own.to_vector<std::complex<double>>();
    const int before = is_real() ? 0 : counter("stand_in_executions");
    int offers = 0;
    const tune::ChooserScope chooser(
        [&](const kernels::Problem& problem, kernels::Variants variants, bool, kernels::Launcher& launcher) {
          if (std::unique_ptr<kernels::Variant> offer = library_->offer(problem)) {
            variants.insert(variants.begin(), std::move(offer));
            ++offers;
          }
          return tune::first_that_builds(problem, std::move(variants), launcher.backend());
        });
    const StreamScope scope((Stream(device_)));
    // A result that takes over this memory starts out as NaN.
    eval(full({std::ssize(expected)}, NAN, own.dtype(), device_));
    const Tensor result = work();
    eval(result);
    EXPECT_EQ(result.to_vector<std::complex<double>>(), expected);
    return is_real() ? offers : counter("stand_in_executions") - before;
  }

  std::vector<DType> dtypes() const { return {float32, float64, complex64, complex128}; }

  Device device_ = Device::cpu();
  std::optional<TensorLibrary> library_;
  int seed_ = 0;
};

TEST_P(VendorLibrary, ContractsPermutedAndConjugatedOperands) {
  for (const DType dtype : dtypes()) {
    const Tensor a = numbers({3, 10, 4, 5}, dtype);
    const Tensor b = slice(numbers({5, 7, 3, 7}, dtype), {ellipsis, Slice{1}});
    const Tensor addend = numbers({10, 4, 7, 6}, dtype);
    EXPECT_EQ(run_by_library([&] {
                return einsum("aXbc,cdaY->XbdY", {is_complex(dtype) ? conj(a) : a, b});
              }),
              1);
    EXPECT_EQ(run_by_library([&] {
                return einsum("aXbc,cdaY->XbdY", {a, b}, {.alpha = 2, .beta = -3, .addend = addend});
              }),
              1);
  }
}

TEST_P(VendorLibrary, MultipliesMatricesBeforeAnyFusedSteps) {
  const Tensor a = numbers({3, 20, 9}, float32);
  const Tensor b = numbers({3, 9, 24}, float32);
  const Tensor weight = numbers({24, 9}, float32);
  EXPECT_EQ(run_by_library([&] { return nn::relu(nn::linear(a, weight) - 1); }), 1);
  EXPECT_EQ(run_by_library([&] { return matmul(a, b); }), library_->make.is_limited ? 0 : 1);
}

TEST_P(VendorLibrary, SumsAndPermutes) {
  for (const DType dtype : dtypes()) {
    const Tensor x = numbers({6, 5, 4, 7}, dtype);
    const int expected = library_->make.is_limited && is_complex(dtype) ? 0 : 1;
    EXPECT_EQ(run_by_library([&] { return sum(x, {0, 2}); }), expected);
    EXPECT_EQ(run_by_library([&] { return sum(x); }), expected);
    EXPECT_EQ(run_by_library([&] { return contiguous(permute_dims(x, {3, 0, 2, 1})); }), expected);
    EXPECT_EQ(run_by_library([&] { return conj(permute_dims(x, {1, 0, 3, 2})); }), expected);
  }
}

TEST_P(VendorLibrary, LeavesTheRestToRaddle) {
  const Tensor x = numbers({12, 12}, float32);
  const Tensor whole = numbers({12, 12}, int32);
  EXPECT_EQ(run_by_library([&] { return matmul(flip(x), x); }), 0);
  EXPECT_EQ(run_by_library([&] { return matmul(whole, whole); }), 0);
  EXPECT_EQ(run_by_library([&] { return max(x, 0); }), 0);
  EXPECT_EQ(run_by_library([&] { return einsum("ij,jk", {x, x}, {.semiring = Semiring::max_plus}); }), 0);
  // The stand-ins refuse 16-bit floats only when they are asked for a plan.
  const Tensor half = numbers({12, 12}, bfloat16);
  EXPECT_EQ(run_by_library([&] { return matmul(half, half) + 1; }), is_real() ? 1 : 0);
}

TEST_P(VendorLibrary, RunsInACapturedStep) {
  const Tensor a = numbers({8, 9}, float32);
  const Tensor b = numbers({8, 9}, float32);
  const int runs = run_by_library([&] {
    const auto step = capture([](const Tensor& x) { return matmul(x, matrix_transpose(x)); });
    for (int i = 0; i < 2; ++i) eval(step(a));
    return step(b);
  });
  if (!is_real()) {
    EXPECT_GE(runs, 3);
  }
}

INSTANTIATE_TEST_SUITE_P(Makes, VendorLibrary, testing::Values("cutensor", "hiptensor", "real_cutensor"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace raddle
