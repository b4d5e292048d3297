// Every variant of the quantised product: run on each device, and compiled for NVIDIA's cards.

#include "kernels/quant/packed_product.h"

#include <gmock/gmock.h>

#include "core/arithmetic.h"
#include "every_device.h"
#include "kernels/pending_problem.h"
#include "raddle/quant.h"

#if RADDLE_WITH_CUDA
#include "kernels/nvrtc_backend.h"
#endif

namespace raddle::kernels {
namespace {

using quant::QuantizedTensor;

/// With scales that are powers of two, every product and sum is exact.
QuantizedTensor small_codes(Format format, const Shape& shape, quant::BlockSize block, Device device) {
  const Tensor numbers = small_numbers(shape, float32, Device::cpu(), 3);
  const Tensor codes =
      info(format).block_codes == 1
          ? astype(numbers, info(format).stored)
          : astype(slice(numbers * 17 + 136 + flip(numbers), {Slice{}, Slice{{}, {}, 2}}), uint8);
  const Shape blocks = {ceil_div(shape[0], block[0]), ceil_div(shape[1], block[1])};
  const Tensor scales = maximum(small_numbers(blocks, float32, Device::cpu(), 4), 0.5);
  QuantizedTensor q =
      quant::from_packed(codes, format, {.scales = scales, .block_size = block, .dtype = bfloat16})
          .to_device(device);
  eval(q.data());
  eval(q.scales());
  return q;
}

class PackedProducts : public DeviceTest {
 protected:
  runtime::Backend& backend() const { return runtime::Backend::of(device_); }
  bool is_slow() const { return capabilities().simulated || capabilities().software; }
  bool is_hopper() const { return capabilities().native == runtime::NativeTarget::hopper; }

  void expect_all_variants_give(FunctionRef<Tensor()> product, const Tensor& left, const Tensor& right) {
    const Tensor exact = matmul(astype(left, float32), matrix_transpose(astype(right, float32)));
    eval(exact);
    const Tensor result = product();
    PendingProblem pending(result);
    fusion::Queue& queue = *fusion::Queue::current(device_);
    Launcher launcher(backend(), queue.stream(), queue.allocator());
    const std::vector<float> expected = astype(exact, result.dtype()).to_vector<float>();
    for (const auto& variant : variants_for(pending.problem(), capabilities())) {
      pending.fill_output(0xfe);
      variant->build(pending.problem(), backend());
      variant->launch(pending.problem(), launcher);
      EXPECT_TRUE(pending.output().to_vector<float>() == expected)
          << variant->name() << ", " << left.shape(0);
    }
  }

  /// Only a native product has tilings that need a large result.
  Shape sizes(std::int64_t rows) const {
    if (is_hopper()) return {rows, 8200, 416};
    return is_slow() ? Shape{rows, 5, 64} : Shape{rows, 77, 4128};
  }
  std::vector<std::int64_t> row_counts() const {
    return is_hopper() ? std::vector<std::int64_t>{1, 7, 100, 700} : std::vector<std::int64_t>{1, 12};
  }
};

TEST_P(PackedProducts, WithPlainRows) {
  for (const std::int64_t rows : row_counts()) {
    const Shape size = sizes(rows);
    const Tensor x = small_numbers({rows, size[2]}, bfloat16, device_, 1);
    const QuantizedTensor w = small_codes(Format::uint4, {size[1], size[2]}, {1, 32}, device_);
    expect_all_variants_give([&] { return nn::linear(x, w); }, x, quant::dequantize(w));
  }
}

TEST_P(PackedProducts, OfBytes) {
  for (const std::int64_t rows : is_slow() ? std::vector<std::int64_t>{2} : row_counts()) {
    const Shape size = sizes(rows);
    const QuantizedTensor x = small_codes(Format::float8_e4m3fn, {rows, size[2]}, {1, 128}, device_);
    const QuantizedTensor w = small_codes(Format::float8_e4m3fn, {size[1], size[2]}, {128, 128}, device_);
    expect_all_variants_give([&] { return nn::linear(x, w); }, quant::dequantize(x), quant::dequantize(w));
    // Elsewhere a long integer product is several kernels.
    if (!is_hopper() && rows > 4) continue;
    const Tensor a = small_numbers({rows, size[2]}, int8, device_, 1);
    const Tensor b = small_numbers({size[1], size[2]}, int8, device_, 2);
    expect_all_variants_give([&] { return quant::int8_matmul(a, matrix_transpose(b)); }, a, b);
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, PackedProducts, testing::ValuesIn(DeviceTest::runtimes_and({"baseline"})),
                         DeviceTest::name);

#if RADDLE_WITH_CUDA

TEST(PackedProductsForHopper, CompileWithoutSpills) {
  NvrtcBackend* backend = nullptr;
  try {
    // A backend lives as long as the process.
    static auto* hopper = new NvrtcBackend(90);
    backend = hopper;
  } catch (const DeviceError& error) {
    GTEST_SKIP() << error.what();
  }
  const Workloads turns_tuning_on(*backend);
  const auto input = [&](const Shape& shape, DType dtype) { return empty(shape, dtype, backend->device()); };
  const auto scaled = [&](const Tensor& data, Format format, const Tensor& scales) {
    return quant::from_packed(data, format, {.scales = scales, .dtype = bfloat16});
  };
  const QuantizedTensor int4 = scaled(input({8192, 2048}, uint8), Format::int4, input({8192, 128}, bfloat16));
  for (const std::int64_t rows : {1, 64, 2048})
    eval(nn::silu(nn::linear(input({rows, 4096}, bfloat16), int4)));
  eval(nn::linear(input({2048, 4096}, float16), quant::from_packed(input({512, 3360}, uint8), Format::q6_k)));
  const QuantizedTensor q4_k = quant::from_packed(input({8192, 2304}, uint8), Format::q4_k);
  for (const std::int64_t rows : {1, 7}) eval(nn::linear(input({rows, 4096}, float16), q4_k));
  eval(nn::linear(input({1, 4096}, float32), int4));
  const Tensor bytes = input({4096, 4096}, int8);
  eval(quant::int8_matmul(bytes, matrix_transpose(bytes)));
  eval(nn::linear(scaled(bytes, Format::float8_e4m3fn, input({4096, 32}, float32)),
                  scaled(bytes, Format::float8_e4m3fn, input({32, 32}, float32))));
  EXPECT_THAT(backend->built, testing::IsSupersetOf({"hopper_gemm", "hopper_matvec", "packed_matvec"}));
  EXPECT_EQ(backend->most_spilled_bytes["hopper_gemm"], 0);
  EXPECT_EQ(backend->most_spilled_bytes["hopper_matvec"], 0);
  EXPECT_EQ(backend->most_spilled_bytes["packed_matvec"], 0);
}

#endif

}  // namespace
}  // namespace raddle::kernels
