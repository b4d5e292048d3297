#include "kernels/contraction/hopper_gemm.h"

#include <gtest/gtest.h>

#include <cstring>
#include <random>
#include <tuple>

#include "core/arithmetic.h"
#include "core/numbers.h"
#include "ir/builder.h"
#include "ir/passes.h"
#include "kernels/hopper/interleave.h"
#include "raddle/error.h"
#include "runtime/cuda/compiler.h"

namespace raddle::kernels {
namespace {

struct Sizes {
  std::int64_t outer, inner, m, n, k;
};

/// Bit 0 of `layout` transposes the left operand, and bit 1 the right. Lines are padded to 16 bytes. The left
/// operand repeats along the inner batch axis, and the right along the outer.
ContractionGeometry geometry_of(DType dtype, const Sizes& sizes, int layout) {
  const std::int64_t m = round_up(sizes.m, 8);
  const std::int64_t n = round_up(sizes.n, 8);
  const std::int64_t k = round_up(sizes.k, 8);
  using Strides = std::array<std::int64_t, 4>;
  return {.dtype = dtype,
          .batches = {sizes.outer, sizes.inner},
          .m = sizes.m,
          .n = sizes.n,
          .k = sizes.k,
          .a_strides = (layout & 1) == 0 ? Strides{m * k, 0, k, 1} : Strides{m * k, 0, 1, m},
          .b_strides = (layout & 2) == 0 ? Strides{0, n * k, 1, k} : Strides{0, n * k, n, 1}};
}

/// Adds the product to a float32 result, so a run that is missed or done twice shows. Its scalars are m and
/// n.
ir::Kernel accumulating_epilogue(int lanes, bool with_branch = false, DType sums = float32) {
  ir::Builder builder("epilogue");
  const ir::Value batch = builder.input({int32});
  const ir::Value row = builder.input({int32});
  const ir::Value column = builder.input({int32});
  const ir::Value values = cast(builder.input({sums, static_cast<std::uint16_t>(lanes)}), float32);
  const ir::Value index = (batch * builder.argument(0, int32) + row) * builder.argument(1, int32) + column;
  const ir::Array result = builder.global(0, float32);
  const auto accumulate = [&] { result.store(index, result.load(index, lanes) + values); };
  if (with_branch) {
    builder.when(row >= 0, accumulate);
  } else {
    accumulate();
  }
  return ir::finalize(builder.take());
}

/// The first Hopper device, or null.
runtime::Backend* find_hopper() {
  static const auto backends = [] {
    try {
      return runtime::discover_cuda();
    } catch (const DeviceError&) {
      return std::vector<std::unique_ptr<runtime::Backend>>();
    }
  }();
  for (const auto& backend : backends) {
    if (backend->capabilities().native == runtime::NativeTarget::hopper) return backend.get();
  }
  return nullptr;
}

class DeviceArray {
 public:
  template <typename T>
  DeviceArray(runtime::Backend& backend, runtime::CommandStream& stream, const std::vector<T>& values)
      : backend_(backend),
        bytes_(std::ssize(values) * sizeof(T)),
        binding_{backend.allocate(bytes_), 0, bytes_} {
    stream.upload(binding_, values.data(), bytes_);
  }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { backend_.free(binding_.memory, bytes_); }

  const runtime::Binding& binding() const { return binding_; }

 private:
  runtime::Backend& backend_;
  std::int64_t bytes_;
  runtime::Binding binding_;
};

/// Small whole numbers, so that every sum is exact in any order.
struct Operand {
  Operand(DType dtype, std::int64_t count, unsigned seed) : bytes(count * size_of(dtype)) {
    std::minstd_rand random(seed);
    for (std::int64_t i = 0; i < count; ++i) {
      values.push_back(static_cast<int>(random() % 9) - 4);
      const std::uint64_t bits = to_bits(values.back(), dtype);
      std::memcpy(&bytes[i * size_of(dtype)], &bits, size_of(dtype));
    }
  }

  std::vector<int> values;
  std::vector<std::byte> bytes;
};

/// The products, and then `guard` zeros.
std::vector<float> reference(const ContractionGeometry& geometry, const Operand& a, const Operand& b,
                             int guard) {
  std::vector<float> sums;
  for (std::int64_t batch = 0; batch < geometry.batches[0] * geometry.batches[1]; ++batch) {
    const int* left = a.values.data() + batch / geometry.batches[1] * geometry.a_strides[0];
    const int* right = b.values.data() + batch % geometry.batches[1] * geometry.b_strides[1];
    for (std::int64_t i = 0; i < geometry.m * geometry.n; ++i) {
      const int* row = left + i / geometry.n * geometry.a_strides[2];
      const int* column = right + i % geometry.n * geometry.b_strides[3];
      int sum = 0;
      for (std::int64_t k = 0; k < geometry.k; ++k) {
        sum += row[k * geometry.a_strides[3]] * column[k * geometry.b_strides[2]];
      }
      sums.push_back(static_cast<float>(sum));
    }
  }
  sums.resize(sums.size() + guard);
  return sums;
}

/// Those of 16-bit floats, and then those of wide ones.
std::vector<HopperGemmTiling> every_tiling() {
  std::vector<HopperGemmTiling> tilings = all_hopper_gemm_tilings(bfloat16);
  for (const HopperGemmTiling& tiling : all_hopper_gemm_tilings(float64)) tilings.push_back(tiling);
  return tilings;
}

/// Every tiling in every layout. Dtypes, lanes and epilogues take turns.
class HopperGemm : public testing::TestWithParam<std::tuple<int, int>> {
 protected:
  runtime::NativeKernel kernel() const {
    return hopper_gemm_kernel(geometry_of(dtype, {1, 1, 8, 8, 8}, layout), tiling,
                              accumulating_epilogue(lanes, turn % 5 == 4, accumulator_of(dtype)), lanes);
  }

  const HopperGemmTiling tiling = every_tiling()[std::get<0>(GetParam())];
  const int layout = std::get<1>(GetParam());
  const int turn = std::get<0>(GetParam()) + layout;
  const bool is_wide = std::get<0>(GetParam()) >= std::ssize(all_hopper_gemm_tilings(bfloat16));
  const DType dtype = (is_wide ? std::array{float32, float64} : std::array{float16, bfloat16})[turn % 3 != 0];
  const int lanes = 8 >> (turn % 4);
};

INSTANTIATE_TEST_SUITE_P(Tilings, HopperGemm,
                         testing::Combine(testing::Range<int>(0, std::ssize(every_tiling())),
                                          testing::Range(0, 4)));

TEST_P(HopperGemm, CompilesWithNoSpillOrWarning) {
  std::optional<runtime::CudaCompiler> compiler;
  try {
    compiler.emplace(90);
  } catch (const DeviceError& error) {
    GTEST_SKIP() << error.what();
  }
  EXPECT_LE(kernel().shared_bytes, 227 << 10);
  const std::string log = compiler->compile(kernel()).log;
  EXPECT_NE(log.find(" 0 bytes stack frame, 0 bytes spill stores"), std::string::npos) << log;
  // ptxas reports serialised wgmma and an ignored setmaxnreg as a "Potential Performance Loss".
  EXPECT_EQ(log.find("Performance Loss"), std::string::npos) << log;
  EXPECT_EQ(log.find("warning"), std::string::npos) << log;
}

TEST_P(HopperGemm, IsExactOnOddSizes) {
  runtime::Backend* backend = find_hopper();
  if (backend == nullptr) GTEST_SKIP() << "no Hopper GPU is available.";
  const auto stream = backend->create_stream(false);
  const auto executable = backend->build_native(kernel());
  for (Sizes sizes : {Sizes{1, 1, 1, 1, 1}, Sizes{1, 1, 2, 71, 2001}, Sizes{2, 3, 131, 265, 70},
                      Sizes{1, 1, 2101, 2307, 5}, Sizes{60, 9, 5, 9, 900}}) {
    sizes.n = round_up(sizes.n, lanes);
    const ContractionGeometry geometry = geometry_of(dtype, sizes, layout);
    const Operand a(dtype, sizes.outer * geometry.a_strides[0], 1);
    const Operand b(dtype, sizes.inner * geometry.b_strides[1], 2);
    const std::vector<float> expected = reference(geometry, a, b, 4096);
    std::vector<float> actual(expected.size());
    const DeviceArray left(*backend, *stream, a.bytes);
    const DeviceArray right(*backend, *stream, b.bytes);
    const DeviceArray result(*backend, *stream, actual);
    const std::array scalars = {static_cast<std::uint64_t>(sizes.m), static_cast<std::uint64_t>(sizes.n)};

    ASSERT_TRUE(hopper_gemm_accepts(geometry, left.binding(), right.binding()));
    launch_hopper_gemm(*backend, *stream, *executable, geometry, tiling, left.binding(), right.binding(),
                       {&result.binding(), 1}, scalars);
    stream->download(actual.data(), result.binding(), result.binding().size);
    EXPECT_TRUE(actual == expected) << sizes.m << " x " << sizes.n << " x " << sizes.k;
  }
}

TEST(HopperGemmChoice, RefusesWhatTheCopyEngineCannotRead) {
  alignas(16) std::array<std::byte, 32> memory = {};
  const runtime::Binding aligned = {memory.data()};
  const ContractionGeometry good = geometry_of(bfloat16, {2, 3, 33, 35, 37}, 0);
  EXPECT_TRUE(hopper_gemm_accepts(good, aligned, aligned));
  EXPECT_FALSE(hopper_gemm_accepts(good, aligned, {memory.data(), 2}));
  const auto accepts_after = [&](auto change) {
    ContractionGeometry geometry = good;
    change(geometry);
    return hopper_gemm_accepts(geometry, aligned, aligned);
  };
  EXPECT_FALSE(accepts_after([](auto& geometry) { geometry.dtype = int32; }));
  EXPECT_FALSE(accepts_after([](auto& geometry) { geometry.a_strides[2] = 37; }));
  EXPECT_FALSE(accepts_after([](auto& geometry) { geometry.a_strides[2] = -40; }));
  EXPECT_FALSE(accepts_after([](auto& geometry) { geometry.b_strides[2] = 8; }));
  EXPECT_FALSE(accepts_after([](auto& geometry) { geometry.b_strides[1] += 4; }));
  EXPECT_FALSE(accepts_after([](auto& geometry) { geometry.m = std::int64_t{1} << 31; }));
}

TEST(HopperGemmChoice, FillsTheDevice) {
  const auto first_choice = [](const Sizes& sizes) {
    const std::vector<HopperGemmTiling> tilings = hopper_gemm_tilings(geometry_of(bfloat16, sizes, 0), 132);
    EXPECT_LE(tilings.size(), 4U);
    return tilings.at(0);
  };
  EXPECT_EQ(first_choice({1, 1, 5000, 6000, 7000}).columns, 256);
  EXPECT_EQ(first_choice({1, 1, 500, 500, 500}).columns, 64);
  EXPECT_GT(first_choice({1, 1, 10, 1000, 10000}).cluster_along(along_k), 1);
}

TEST(Interleave, PutsEveryLoadBeforeTheFirstStore) {
  const ir::Kernel epilogue = accumulating_epilogue(8);
  EXPECT_EQ(interleavable_runs(epilogue, 4, 1000), 4);
  EXPECT_EQ(interleavable_runs(epilogue, 4, 40), 2);
  EXPECT_EQ(interleavable_runs(accumulating_epilogue(8, true), 4, 1000), 1);

  const ir::Kernel interleaved = interleave_runs(epilogue, 4);
  EXPECT_NO_THROW(ir::verify(interleaved));
  std::string accesses;
  for (const ir::Instruction& instruction : interleaved.body) {
    if (instruction.op == ir::Op::load) accesses += 'L';
    if (instruction.op == ir::Op::store) accesses += 'S';
  }
  EXPECT_EQ(accesses, "LLLLSSSS");
}

}  // namespace
}  // namespace raddle::kernels
